"""Training an MMD net: Algorithm 1 of Dziugaite, Roy and Ghahramani (2015) and its variants."""

import copy
import math
import statistics
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor

from mmd.descent import DivergedError, Learner, Stream
from mmd.devices import TF32_EPS, clock
from mmd.distances import FEW_DIMENSIONS
from mmd.estimators import cost_gradient, mmd2
from mmd.forecast import Forecast, Pace
from mmd.model import Model
from mmd.parts import OURS, Parts
from mmd.recipes import Recipe
from mmd.spaces import FEW_IMAGES, SPACES
from mmd.training_set import TrainingSet

CURVE_GROWTH = 1.1  # Curve points are this far apart in ratio, so a million iterations leave 100.
CURVE_GAP = 50
PROBE_STEPS = 20
PROBE_SECONDS = 1.0
DECAY = 700  # Of weights, over the rows. Without it, a long run learns a few rows by heart.
LONG_RUN = 200_000  # Iterations that earn back the time to compile a step.


class Matcher(Learner):
    """The generator, descending the MMD cost against target points."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        self._model = model
        self._recipe = recipe = model.recipe
        few_codes = recipe.space == "code" and len(data.points) < FEW_IMAGES
        restrained = few_codes or recipe.space == "table"
        super().__init__(
            model.generator,
            data,
            seed,
            learning_rate=recipe.learning_rate,
            optimiser=recipe.optimiser,
            schedule=recipe.schedule,
            weight_decay=DECAY / len(data.points) if restrained else 0.0,
        )
        self._parts = self._divide() if recipe.batches == "fixed" else None
        self._part = torch.zeros(1, dtype=torch.long, device=data.device)
        self.curve: list[tuple[int, float]] = []
        """(iteration, unbiased MMD² of that iteration's minibatch)."""

    def aim(self, targets: Tensor, median: float) -> None:
        self._targets, self._median = targets, median
        self._centre = self.data.mean if targets is self.data.points else targets.mean(0)
        if classes := self._model.classes:
            self._centre = torch.cat([self._centre, self._centre.new_zeros(classes.count)])
        self.kernel = self._recipe.kernel_for(median, self._model.parts)
        # In few dimensions the distances cost little, and neighbours lie too close for TF32.
        rough = self.data.precision != torch.float32 and targets.shape[1] > FEW_DIMENSIONS
        self.tf32 = rough and targets.is_cuda

    def prepare(self, step: int) -> None:
        self.draw(Stream.NOISE, step // self._recipe.noise_period)
        if self._parts is None:
            self.draw(Stream.BATCHES, step)
        else:
            self._part.fill_(step % len(self._parts))

    def noise(self) -> Tensor:
        shape = (self._recipe.batch_size, self._model.noise_size)
        return torch.randn(shape, generator=self.random[Stream.NOISE], device=self.data.device)

    def rows(self) -> Tensor:
        """The indices of the minibatch."""
        if self._parts is not None:
            return self._parts.index_select(0, self._part)[0]
        random, shape = self.random[Stream.BATCHES], (self._recipe.batch_size,)
        return torch.randint(len(self.data.points), shape, generator=random, device=random.device)

    def draws(self) -> tuple[Tensor, Tensor]:
        return self.noise(), self.rows()

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        with self.autocast:
            samples = self._model.generate(noise)
        pair, eps = self._compared(samples.detach(), noise, rows), TF32_EPS if self.tf32 else 0.0
        slopes = cost_gradient(*pair, self.kernel, centre=self._centre, eps=eps)
        return samples, slopes[:, : samples.shape[1]]

    def _compared(self, samples: Tensor, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Samples and data as the kernel sees them. Labels join both, and set the classes apart."""
        batch = self._targets.index_select(0, rows)
        if self._recipe.space != "code":
            samples = self._model.coding.snap(samples)
        if (classes := self._model.classes) is None or self.data.labels is None:
            return samples, batch
        made, true = classes(noise), self.data.labels.index_select(0, rows)
        return (
            torch.cat([samples, self._median * classes.one_hot(made)], 1),
            torch.cat([batch, self._median * classes.one_hot(true)], 1),
        )

    def observe(self) -> None:
        last = self.curve[-1][0] if self.curve else -CURVE_GAP
        if self.steps >= max(last + CURVE_GAP, last * CURVE_GROWTH):
            samples, *draws = self.latest
            if not samples.isfinite().all():
                raise DivergedError(f"the samples were no longer finite at step {self.steps:,}")
            self.curve.append((self.steps, mmd2(*self._compared(samples, *draws), self.kernel)))

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"curve": torch.tensor(self.curve, dtype=torch.float64)}

    def load(self, state: Mapping[str, Tensor]) -> None:
        super().load(state)
        self.curve = [(int(step), value) for step, value in state["curve"].tolist()]

    def _divide(self) -> Tensor:
        """Equal minibatches that cover the data. The last is filled up from the first."""
        count, random = len(self.data.points), self.draw(Stream.BATCHES, 0)
        order = torch.randperm(count, generator=random, device=random.device)
        parts = max(1, count // self._recipe.batch_size)
        return torch.cat([order, order[: -count % parts]]).view(parts, -1)


class Trainer:
    """One model in training. `advance` it, score `model`, and `advance` it further."""

    def __init__(
        self, data: TrainingSet, recipe: Recipe, seed: int = 0, parts: Parts = OURS
    ) -> None:
        self.data = data
        coding, classes = copy.deepcopy((data.coding, data.classes))
        self._model = Model(recipe, data.shape, seed, coding, classes, parts).to(data.device)
        self.space = SPACES[recipe.space](self._model, data, seed)
        self.matcher = Matcher(self._model, data, seed)
        self._learners = {"generator": self.matcher, **self.space.learners}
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
        return self.matcher.steps

    def expect(self, iterations: int) -> None:
        """Say how far the training is meant to go, over all of its legs."""
        self.matcher.compiles = iterations >= LONG_RUN

    def advance(self, iterations: int, seconds: float = math.inf) -> None:
        """Train until `iterations` in all, or as far as `seconds` allow."""
        self.expect(iterations if seconds == math.inf else 0)
        for _ in self.leg(iterations, seconds):
            pass

    def leg(self, iterations: int, seconds: float = math.inf) -> Iterator[None]:
        """The same, yielding after every step. There the caller may save `state()`, or stop."""
        started, space_seconds = clock(self.data.device), math.inf
        if seconds < math.inf:
            space, net = self.forecast().space_and_net(iterations)
            space_seconds = seconds * space / (space + net) if space else math.inf
        yield from self.space.learn(iterations, space_seconds)
        self.matcher.aim(*self.space.targets())
        left = seconds - (clock(self.data.device) - started)
        yield from self.matcher.leg(iterations, max(left, 1e-3))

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

    def forecast(self) -> Forecast:
        return Forecast(
            pace=self._pace(),
            iterations=self.iterations,
            space_steps=sum(learner.steps for learner in self.space.learners.values()),
            space_steps_per_iteration=self.space.steps_for(1),
            most_space_steps=self.space.steps_for(sys.maxsize),
        )

    def _pace(self) -> Pace:
        """Timed on a few steps of a twin, which learns too slowly to diverge."""
        recipe = replace(self._model.recipe, learning_rate=1e-9)
        if (key := (recipe, torch.get_num_threads())) not in self.data.paces:
            twin = Trainer(self.data, recipe, parts=self._model.parts)
            space = sum(map(_step_seconds, twin.space.learners.values()))
            started = clock(self.data.device)
            twin.matcher.aim(*twin.space.targets())
            leg = clock(self.data.device) - started
            self.data.paces[key] = Pace(net=_step_seconds(twin.matcher), space=space, leg=leg)
        return self.data.paces[key]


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
