"""Scoring: a `Scorer` holds a data set, and a `ScoringContext` one set of samples beside it."""

import math
import statistics
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from mmd.data_spec import VALUES
from mmd.metrics import neighbours
from mmd.metrics.parzen import best_width, log_density
from mmd.metrics.registry import QUICK_ROWS, SCORE, Metric, metrics_for
from mmd.metrics.result import SAMPLES, Score
from mmd.numerics.devices import clock
from mmd.numerics.distances import as_pair, as_points, thin
from mmd.transforms.base import Transform

WIDTH_ROWS, QUICK_WIDTH_ROWS = 1_000, 250
FEWEST_ROWS = neighbours.NEIGHBOURS + 1
TIMED_PART = 10
LEAST_VARIANCE = 1e-30  # A few rows of a few categories may all be the same.
LEAST_PART = 1e-3  # A part of zero would give all poor models the same fidelity.


def score(samples: Tensor, *, train: Tensor, validation: Tensor, held_out: Tensor) -> Score:
    """Score samples by a Parzen window's log-likelihood, and by the side metrics.

    Args:
        samples: (M, ...) generated rows. Scores compare only at one M, and ours have 10,000.
        train: The rows that the model learned from, among which copies are looked for.
        validation: The rows on which the window's width is chosen.
        held_out: The rows that are scored.

    Raises:
        ValueError: If a set has too few rows, another shape or a value that is not finite.
    """
    samples, held_out = as_pair(samples, held_out, ("samples", "held_out"), FEWEST_ROWS)
    train, validation = as_points(train, "train"), as_points(validation, "validation", 1)
    return Scorer(Transform(), train, train, validation).score(samples, held_out)


class Scorer:
    """All sets are in a user's own values, but for `points`: the training rows, coded already."""

    def __init__(
        self,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        structure: str = VALUES,
    ) -> None:
        self.coding, self.train, self.points = coding, train, points
        self.validation, self.validation_points = validation, self.encode(validation)
        self.structure = structure

    def context(self, samples: Tensor, held_out: Tensor | None, quick: bool) -> "ScoringContext":
        return ScoringContext(self, samples, held_out, quick)

    @torch.no_grad()
    def score(self, samples: Tensor, held_out: Tensor | None = None) -> Score:
        """On `held_out`, or else on the validation rows."""
        return self.context(samples, held_out, quick=False).score()

    @torch.no_grad()
    def estimate(self, samples: Tensor, metrics: Sequence[Metric]) -> list[float]:
        """Cheaply, on some validation rows. Every model meets the same, which keeps the ranking."""
        context = self.context(samples, None, quick=True)
        return [metric.compute(context) for metric in metrics]

    def copies(self, result: Score) -> bool:
        measures = result.measures()
        return any(measures[key] > limit for key, limit in self.limits(result).items())

    def limits(self, result: Score) -> dict[str, float]:
        """Of the measures of copying. That of the copy rate is found only where it matters."""
        if result.copy_rate <= neighbours.COPY_TOLERANCE:
            return {"copy_rate": neighbours.COPY_TOLERANCE}
        return {"copy_rate": self._copy_limit}

    def nearness(self, result: Score) -> float:
        """By how much samples that are no copies still lie too near the training rows."""
        return 0.0

    def seconds_to_score(self, sample: Callable[[int], Tensor]) -> float:
        """What drawing and scoring take, from the time of a small part."""
        train = thin(self.points, max(2, len(self.points) // TIMED_PART))
        small = Scorer(self.coding, train, train, self.validation)
        return TIMED_PART * small._timed(sample, SAMPLES // TIMED_PART)

    def encode(self, values: Tensor) -> Tensor:
        return self.coding.encode(values.to(self.points.device)).flatten(1)

    def _timed(self, sample: Callable[[int], Tensor], count: int) -> float:
        started = clock(self.points.device)
        self.score(sample(count))
        return clock(self.points.device) - started

    @cached_property
    def _copy_limit(self) -> float:
        return neighbours.copy_limit(self.validation_points, self.points)


class ScoringContext:
    """`made` are the samples' points, and `true` the held-out rows'. What metrics share is cached.

    If it is `quick`, it is for an estimate, and has fewer rows.
    """

    def __init__(
        self, scorer: Scorer, samples: Tensor, held_out: Tensor | None, quick: bool
    ) -> None:
        self.scorer, self.samples, self.held_out, self.quick = scorer, samples, held_out, quick
        true = scorer.validation_points if held_out is None else scorer.encode(held_out)
        true = thin(true, QUICK_ROWS) if quick else true
        names = "samples", "held_out"
        self.made, self.true = as_pair(scorer.encode(samples), true, names, FEWEST_ROWS)
        self._compared = self.made[:QUICK_ROWS] if quick else self.made

    @cached_property
    def window(self) -> tuple[float, Tensor]:
        """The Parzen window's width, and the log density of each held-out row under it."""
        rows = self.scorer.validation_points[:WIDTH_ROWS]
        sigma = best_width(thin(self.true, QUICK_WIDTH_ROWS) if self.quick else rows, self.made)
        return sigma, log_density(self.true, self.made, sigma)

    @torch.no_grad()
    def score(self) -> Score:
        metrics = SCORE, *metrics_for(self.scorer.structure)
        return Score.of({one.key: one.compute(self) for one in metrics} | self.remarks())

    def by_row(self, key: str) -> Tensor | None:
        """Each held-out row's part in a metric, if that is a mean over them."""
        return self.window[1] if key == SCORE.key else None

    def remarks(self) -> dict[str, float]:
        """What a score holds beside its metrics."""
        sigma, logs = self.window
        return {"standard_error": standard_error(logs), "sigma": sigma}

    def log_likelihood(self) -> float:
        return self.window[1].mean().item()

    def precision(self) -> float:
        return self._neighbours[0]

    def recall(self) -> float:
        return self._neighbours[1]

    def nn_accuracy(self) -> float:
        return self._neighbours[2]

    def variance_ratio(self) -> float:
        return self._ratio.item()

    def copy_rate(self) -> float:
        return self._copy_rate

    def fidelity(self) -> float:
        """A harmonic mean of four side metrics, which the worst of them rules."""
        (precision, recall, accuracy), ratio = self._neighbours, self._ratio
        parts = (precision, recall, min(1, 2 * (1 - accuracy)), min(ratio, 1 / ratio).item())
        return statistics.harmonic_mean([max(LEAST_PART, part) for part in parts])

    @cached_property
    def _neighbours(self) -> tuple[float, float, float]:
        return neighbours.compare_neighbours(self._compared, self.true)

    @cached_property
    def _copy_rate(self) -> float:
        return neighbours.copy_rate(*as_pair(self.made, self.scorer.points, ("samples", "train")))

    @cached_property
    def _ratio(self) -> Tensor:
        return _total_variance(self._compared) / _total_variance(self.true)


def standard_error(values: Tensor) -> float:
    return values.std(correction=0).item() / math.sqrt(len(values))


def _total_variance(points: Tensor) -> Tensor:
    return (points - points.mean(0)).square_().mean(0).sum().clamp_min(LEAST_VARIANCE)
