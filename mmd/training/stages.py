"""The two parts of a model's training: a first stage, and then the generator's own steps."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from mmd.data_spec import FEW_ROWS
from mmd.discrepancy.estimators import Terms
from mmd.training.loop import Learner
from mmd.training.training_set import Key, TrainingSet

CURVE_GROWTH = 1.1  # Curve points are this far apart in ratio, so a million iterations leave 100.
CURVE_GAP = 50
DECODER_BATCH = 256
MAX_EPOCHS = 200  # Later epochs only memorise.
MIN_STEPS_AT_LIMIT = 2_000
MIN_STEPS_ON_FEW = 300


class Stage:
    """What learns before the generator in each leg, and gives it its targets. Here nothing does."""

    def __init__(self, data: TrainingSet, learners: Mapping[str, Learner] | None = None) -> None:
        self.data = data
        self.learners = learners or {}
        """By their names in checkpoints."""

    def steps_for(self, iterations: int) -> int:
        """The steps of its own learning that go with this many iterations of the MMD net."""
        return 0

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        """Take those steps, yielding after each."""
        yield from ()

    def targets(self) -> tuple[Tensor, float]:
        """The points that the MMD net must match, and their median distance."""
        return self.data.points, self.data.median


class DecoderStage(Stage):
    """A learner that rebuilds rows takes some steps for each iteration, up to `MAX_EPOCHS`.

    Trials with the same `key` and seed share what it learns.
    """

    def __init__(
        self, name: str, learner: Learner, key: Hashable, steps_per_iteration: int
    ) -> None:
        super().__init__(learner.data, {name: learner})
        self._learner, self._steps_per_iteration = learner, steps_per_iteration
        self._history: Key = (key, learner.seed, 0)

    def steps_for(self, iterations: int) -> int:
        rows = len(self.data.points)
        least = MIN_STEPS_ON_FEW if rows < FEW_ROWS else MIN_STEPS_AT_LIMIT
        limit = max(least, MAX_EPOCHS * rows // DECODER_BATCH)
        return min(self._steps_per_iteration * iterations, limit)

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        learner, stop = self._learner, self.steps_for(iterations)
        if stop <= learner.leg_start:
            return
        # Equal settings and equal legs give equal weights, so another trial's will do. One that
        # was loaded or is short of time has no such known history.
        shareable = self._history[-1] == learner.steps and seconds == float("inf")
        key = (*self._history, stop)
        if shareable and key in self.data.shared:
            learner.load(self.data.shared[key])
        else:
            yield from learner.leg(stop, seconds)
        if shareable:
            self._history = key
            self.data.shared[key] = learner.state()


class GeneratorStep(Learner):
    """The learner whose steps are a model's iterations. It keeps the learning curve."""

    compilable = True

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.curve: list[tuple[int, float]] = []
        """(iteration, unbiased MMD² of that iteration's minibatch)."""
        self.terms: list[tuple[int, float, float]] = []
        """(iteration, and the attraction and entropy of which that MMD² is made)."""

    @abstractmethod
    def aim(self, targets: Tensor, median: float) -> None:
        """Take the first stage's targets, before a leg."""

    @abstractmethod
    def latest_terms(self) -> Terms:
        """Of the last step's minibatch."""

    def observe(self) -> None:
        last = self.curve[-1][0] if self.curve else -CURVE_GAP
        if self.steps >= max(last + CURVE_GAP, last * CURVE_GROWTH):
            terms = self.latest_terms()
            self.curve.append((self.steps, terms.mmd2))
            self.terms.append((self.steps, terms.attraction, terms.entropy))

    def state(self) -> dict[str, Tensor]:
        curves = {"curve": self.curve, "terms": self.terms}
        return super().state() | {
            name: torch.tensor(rows, dtype=torch.float64) for name, rows in curves.items()
        }

    def load(self, state: Mapping[str, Tensor]) -> None:
        super().load(state)
        self.curve = [(int(step), value) for step, value in state["curve"].tolist()]
        terms = state["terms"].tolist() if "terms" in state else []
        self.terms = [(int(step), attraction, entropy) for step, attraction, entropy in terms]
