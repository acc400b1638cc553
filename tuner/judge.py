"""Validation scores, which steer every choice. The judge is never given the test set."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from torch import Tensor

from mmd import Model, Score, TrainingSet, score
from mmd.descent import DivergedError
from mmd.devices import clock
from mmd.distances import thin
from mmd.neighbours import COPY_TOLERANCE, copy_limit
from mmd.scoring import ESTIMATE_ROWS, SAMPLES, estimate_fidelity, estimate_log_likelihood
from studies.objectives import OBJECTIVES, Values, values_of
from tuner.ranking import COPIES

SEED = 1  # The test score and `sample` draw with seed 0, on which no choice was made.
TIMED_PART = 10
ESTIMATORS = {  # With the number of samples that each needs.
    "log_likelihood": (estimate_log_likelihood, SAMPLES),
    "fidelity": (estimate_fidelity, ESTIMATE_ROWS),
}


@dataclass(frozen=True)
class Verdict:
    score: Score
    copies: bool

    def values(self, objective: str) -> Values:
        return values_of(objective, asdict(self.score))

    def __str__(self) -> str:
        result = self.score
        return (
            f"{result.log_likelihood:.1f} nats, fidelity {result.fidelity:.3f} (recall "
            f"{result.recall:.2f}, variance ratio {result.variance_ratio:.2f})"
        ) + ", but it copies its training data" * self.copies

    def metrics(self) -> dict[str, Any]:
        return asdict(self.score) | {COPIES: self.copies}


class Judge:
    def __init__(self, data: TrainingSet, validation: Tensor) -> None:
        self._train = data.points
        self._validation = validation.flatten(1).to(data.device)

    def estimate(self, model: Model, objective: str) -> Values:
        """The cheap measures of early rungs."""
        estimators = [ESTIMATORS[measure] for measure in OBJECTIVES[objective]]
        samples = _samples(model, max(count for _, count in estimators))
        return [estimate(samples, self._validation) for estimate, _ in estimators]

    def verdict(self, model: Model) -> Verdict:
        result = self._score(_samples(model, SAMPLES), self._train)
        copies = result.copy_rate > COPY_TOLERANCE and result.copy_rate > self._copy_limit
        return Verdict(result, copies)

    def seconds_to_judge(self, model: Model) -> float:
        """What a verdict takes, from the time of a small one."""
        started = clock(self._train.device)
        train = thin(self._train, max(2, len(self._train) // TIMED_PART))
        self._score(model.sample(SAMPLES // TIMED_PART), train)
        return TIMED_PART * (clock(self._train.device) - started)

    def _score(self, samples: Tensor, train: Tensor) -> Score:
        return score(samples, train=train, validation=self._validation, held_out=self._validation)

    @cached_property
    def _copy_limit(self) -> float:
        return copy_limit(self._validation, self._train)


def _samples(model: Model, count: int) -> Tensor:
    samples = model.sample(count, SEED)
    if not samples.sum().isfinite():
        raise DivergedError("the samples were no longer finite")
    return samples
