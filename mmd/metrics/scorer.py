"""The score of samples in a user's own values."""

from functools import cached_property

from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.metrics.neighbours import COPY_TOLERANCE, copy_limit
from mmd.metrics.result import (
    Score,
    estimate_fidelity,
    estimate_log_likelihood,
    score,
)
from mmd.transforms.base import TableTransform, Transform


class Scorer:
    """A Gaussian window on the coded values. `points` are the training rows, coded already."""

    def __init__(
        self, coding: Transform, train: Tensor, points: Tensor, validation: Tensor
    ) -> None:
        self._coding, self._train, self._points = coding, train, points
        self._validation, self._validation_points = validation, self._encode(validation)

    @staticmethod
    def of(
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        disclosure: Disclosure | None = None,
    ) -> "Scorer":
        if not isinstance(coding, TableTransform):
            return Scorer(coding, train, points, validation)
        from mmd.metrics.table_scorer import TableScorer  # It loads scikit-learn, which is slow.

        people = len(disclosure.firsts) if disclosure else len(train)
        return TableScorer(coding, train, points, validation, people)

    def score(self, samples: Tensor, held_out: Tensor | None = None) -> Score:
        """On `held_out`, or else on the validation rows."""
        validation = self._validation_points
        real = validation if held_out is None else self._encode(held_out)
        return score(
            self._encode(samples), train=self._points, validation=validation, held_out=real
        )

    def log_likelihood(self, samples: Tensor) -> float:
        """A cheap estimate on the validation rows."""
        return estimate_log_likelihood(self._encode(samples), self._validation_points)

    def fidelity(self, samples: Tensor) -> float:
        return estimate_fidelity(self._encode(samples), self._validation_points)

    def copies(self, result: Score) -> bool:
        return result.copy_rate > COPY_TOLERANCE and result.copy_rate > self._copy_limit

    def nearness(self, result: Score) -> float:
        """By how much samples that are no copies still lie too near the training rows."""
        return 0.0

    @cached_property
    def _copy_limit(self) -> float:
        return copy_limit(self._validation_points, self._points)

    def _encode(self, values: Tensor) -> Tensor:
        return self._coding.encode(values.to(self._points.device)).flatten(1)
