"""A model in training: its family's first stage learns, and then its generator."""

import copy
import math
import statistics
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from mmd.families.recipe import Recipe
from mmd.model import Model
from mmd.nets.parts import OURS, Parts
from mmd.numerics.devices import clock
from mmd.training.loop import Learner
from mmd.training.timing import StepTimes, TimeEstimate
from mmd.training.training_set import TrainingSet

PROBE_STEPS = 20
PROBE_SECONDS = 1.0
LONG_RUN = 200_000  # Iterations that earn back the time to compile a step.


class Trainer:
    """One model in training. `advance` it, score `model`, and `advance` it further.

    Args:
        seed: Decides the first weights and every draw.
        parts: A kernel or a generator of your own.
    """

    def __init__(
        self, data: TrainingSet, recipe: Recipe, seed: int = 0, parts: Parts = OURS
    ) -> None:
        self.data = data
        coding, classes = copy.deepcopy((data.coding, data.classes))
        self._model = Model(recipe, data.shape, seed, coding, classes, parts).to(data.device)
        self.stage, self.generator_step = self._model.nets.stages(data, seed)
        self._learners = {"generator": self.generator_step, **self.stage.learners}
        self._calibrated: list[int] | None = None

    @property
    def model(self) -> Model:
        """As it stands, ready to sample from."""
        if (steps := [learner.steps for learner in self._learners.values()]) != self._calibrated:
            self._model.calibrate()
            self._calibrated = steps
        return self._model

    @property
    def iterations(self) -> int:
        return self.generator_step.steps

    def expect(self, iterations: int) -> None:
        """Say how far the training is meant to go, over all of its legs."""
        self.generator_step.compiles = iterations >= LONG_RUN and self.generator_step.compilable

    def advance(self, iterations: int, seconds: float = math.inf) -> None:
        """Train until `iterations` in all, or as far as `seconds` allow.

        Each call is one leg, in which the learning rate warms up and by default falls to zero.

        Raises:
            ArithmeticError: If the weights are no longer finite.
        """
        self.expect(iterations if seconds == math.inf else 0)
        for _ in self.leg(iterations, seconds):
            pass

    def leg(self, iterations: int, seconds: float = math.inf) -> Iterator[None]:
        """The same, yielding after every step. There the caller may save `state()`, or stop."""
        started, stage_seconds = clock(self.data.device), math.inf
        if seconds < math.inf:
            stage, net = self.forecast().stage_and_net(iterations)
            stage_seconds = seconds * stage / (stage + net) if stage else math.inf
        yield from self.stage.learn(iterations, stage_seconds)
        self.generator_step.aim(*self.stage.targets())
        left = seconds - (clock(self.data.device) - started)
        yield from self.generator_step.leg(iterations, max(left, 1e-3))

    def state(self) -> dict[str, Tensor]:
        return {
            f"{prefix}/{name}": tensor
            for prefix, learner in self._learners.items()
            for name, tensor in learner.state().items()
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        self._calibrated = None
        for prefix, learner in self._learners.items():
            own = {key.removeprefix(f"{prefix}/"): tensor for key, tensor in state.items()}
            learner.load(own)

    def forecast(self) -> TimeEstimate:
        return TimeEstimate(
            step_times=self._step_times(),
            iterations=self.iterations,
            stage_steps=sum(learner.steps for learner in self.stage.learners.values()),
            stage_steps_per_iteration=self.stage.steps_for(1),
            most_stage_steps=self.stage.steps_for(sys.maxsize),
        )

    def _step_times(self) -> StepTimes:
        """Timed on a few steps of a twin, which learns too slowly to diverge."""
        recipe = replace(self._model.recipe, learning_rate=1e-9, critic_rate=1e-9)
        if (key := (recipe, torch.get_num_threads())) not in self.data.step_times:
            twin = Trainer(self.data, recipe, parts=self._model.parts)
            stage = sum(map(_step_seconds, twin.stage.learners.values()))
            started = clock(self.data.device)
            twin.generator_step.aim(*twin.stage.targets())
            leg = clock(self.data.device) - started
            self.data.step_times[key] = StepTimes(
                net=_step_seconds(twin.generator_step), stage=stage, leg=leg
            )
        return self.data.step_times[key]


def _step_seconds(learner: Learner) -> float:
    # A GPU is timed over many steps, as it takes one while the next is queued.
    device = learner.data.device
    group = PROBE_STEPS if device.type == "cuda" else 1
    times: list[float] = []
    for _ in learner.leg(group * PROBE_STEPS):
        if learner.steps % group == 0:
            times.append(clock(device))
            if times[-1] - times[0] > PROBE_SECONDS:
                break
    return statistics.median(later - earlier for earlier, later in pairwise(times)) / group
