"""How long training will take, from the measured time of a few steps."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class StepTimes:
    """Measured seconds: a step of the MMD net, one of the first stage, and the start of a leg."""

    net: float
    stage: float
    leg: float


@dataclass(frozen=True, kw_only=True)
class TimeEstimate:
    """For a trainer as it stood. It is only numbers, so it can be asked on another machine."""

    step_times: StepTimes
    iterations: int
    stage_steps: int
    stage_steps_per_iteration: int
    most_stage_steps: int

    def seconds_to(self, iterations: int) -> float:
        return sum(self.stage_and_net(iterations))

    def stage_and_net(self, iterations: int) -> tuple[float, float]:
        steps = min(self.stage_steps_per_iteration * iterations, self.most_stage_steps)
        return (
            self.step_times.stage * max(0, steps - self.stage_steps),
            self.step_times.net * max(0, iterations - self.iterations) + self.step_times.leg,
        )
