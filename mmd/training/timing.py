"""How long training will take, from the measured time of a few steps."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class StepTimes:
    """Measured seconds: a step of the MMD net, a step of its space, and the start of a leg."""

    net: float
    space: float
    leg: float


@dataclass(frozen=True, kw_only=True)
class TimeEstimate:
    """For a trainer as it stood. It is only numbers, so it can be asked on another machine."""

    pace: StepTimes
    iterations: int
    space_steps: int
    space_steps_per_iteration: int
    most_space_steps: int

    def seconds_to(self, iterations: int) -> float:
        return sum(self.space_and_net(iterations))

    def space_and_net(self, iterations: int) -> tuple[float, float]:
        steps = min(self.space_steps_per_iteration * iterations, self.most_space_steps)
        return (
            self.pace.space * max(0, steps - self.space_steps),
            self.pace.net * max(0, iterations - self.iterations) + self.pace.leg,
        )
