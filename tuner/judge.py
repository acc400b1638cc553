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
from mmd.scoring import SAMPLES, estimate_log_likelihood
from tuner.records import COPIES, merit

SEED = 1  # The test score and `sample` draw with seed 0, on which no choice was made.
TIMED_PART = 10


@dataclass(frozen=True)
class Verdict:
    score: Score
    copies: bool

    @property
    def merit(self) -> tuple[bool, float]:
        return merit(self.score.log_likelihood, self.copies)

    def __str__(self) -> str:
        result = self.score
        return (
            f"{result.log_likelihood:.1f} nats (recall {result.recall:.2f}, 1-NN accuracy "
            f"{result.nn_accuracy:.2f}, variance ratio {result.variance_ratio:.2f})"
            + ", but it copies its training data"
            * self.copies
        )

    def side_metrics(self) -> dict[str, Any]:
        metrics = asdict(self.score)
        del metrics["log_likelihood"]
        return metrics | {COPIES: self.copies}


class Judge:
    def __init__(self, data: TrainingSet, validation: Tensor) -> None:
        self._train = data.points
        self._validation = validation.flatten(1).to(data.device)

    def estimate(self, model: Model) -> float:
        """The cheap score of early rungs."""
        return estimate_log_likelihood(_samples(model), self._validation)

    def verdict(self, model: Model) -> Verdict:
        result = self._score(_samples(model), self._train)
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


def _samples(model: Model) -> Tensor:
    samples = model.sample(SAMPLES, SEED)
    if not samples.sum().isfinite():
        raise DivergedError("the samples were no longer finite")
    return samples
