"""The score of samples in a user's own values, for arrays and for tables."""

import math
from functools import cached_property

import torch
from torch import Tensor

from mmd import resemblance
from mmd.codings import Coding, Columns
from mmd.distances import thin
from mmd.grid import Grid
from mmd.margins import OneHot, Seriated
from mmd.neighbours import COPY_TOLERANCE, copy_limit, copy_rate, exact_distances
from mmd.scoring import (
    ESTIMATE_ROWS,
    Score,
    estimate_fidelity,
    estimate_log_likelihood,
    likeness,
    score,
)

WIDTH_ROWS = 400
CLOSENESS_ROWS = 2_000
CLOSENESS_LIMIT = 0.51  # Fresh rows have 0.5, give or take the rest.


class Scorer:
    """A Gaussian window on the coded values. `points` are the training rows, coded already."""

    def __init__(self, coding: Coding, train: Tensor, points: Tensor, validation: Tensor) -> None:
        self._coding, self._train, self._points = coding, train, points
        self._validation, self._validation_points = validation, self._encode(validation)

    @staticmethod
    def of(coding: Coding, train: Tensor, points: Tensor, validation: Tensor) -> "Scorer":
        kind = TableScorer if isinstance(coding, Columns) else Scorer
        return kind(coding, train, points, validation)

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

    @cached_property
    def _copy_limit(self) -> float:
        return copy_limit(self._validation_points, self._points)

    def _encode(self, values: Tensor) -> Tensor:
        return self._coding.encode(values.to(self._points.device)).flatten(1)


class TableScorer(Scorer):
    """A window on the columns' grid, and the measures that are usual for tables."""

    def __init__(self, coding: Coding, train: Tensor, points: Tensor, validation: Tensor) -> None:
        super().__init__(coding, train, points, validation)
        assert isinstance(coding, Columns)
        self._grid = Grid(points, coding.sizes)
        # An identifier or a constant would count as a column that is matched perfectly.
        self._varied = [index for index, shares in enumerate(self._grid.shares) if len(shares) > 1]
        self._categorical = [isinstance(coding.margins[i], OneHot | Seriated) for i in self._varied]
        self._width_rows = self._grid.levels(thin(self._validation_points, WIDTH_ROWS))

    @torch.no_grad()
    def score(self, samples: Tensor, held_out: Tensor | None = None) -> Score:
        real = self._validation if held_out is None else held_out
        samples, real = samples.to(self._points.device), real.to(self._points.device)
        made, true = self._encode(samples), self._encode(real)
        made_levels, true_levels = self._grid.levels(made), self._grid.levels(true)
        sigma = self._grid.best_width(self._width_rows, made_levels)
        logs = self._grid.log_probability(true_levels, made_levels, sigma)
        distances = self._to_training(made[:CLOSENESS_ROWS])
        usual = self._validation_distances if held_out is None else self._fresh_distances(true)
        return Score(
            log_likelihood=logs.mean().item(),
            standard_error=logs.std(correction=0).item() / math.sqrt(len(logs)),
            sigma=sigma,
            **likeness(made, true),
            copy_rate=copy_rate(made, self._points),
            column_shapes=resemblance.column_shapes(
                samples[:, self._varied], real[:, self._varied], self._categorical
            ),
            pair_trends=resemblance.pair_trends(self._bins(made_levels), self._bins(true_levels)),
            classifier_auc=resemblance.classifier_auc(samples.cpu(), self._train.cpu(), real),
            closeness=resemblance.share_below(distances, usual),
            sample_distance=distances.median().item(),
            held_out_distance=usual.median().item(),
        )

    @torch.no_grad()
    def log_likelihood(self, samples: Tensor) -> float:
        made = self._grid.levels(self._encode(samples))
        rows = self._grid.levels(thin(self._validation_points, ESTIMATE_ROWS))
        width = self._grid.best_width(self._width_rows, made)
        return self._grid.log_probability(rows, made, width).mean().item()

    def copies(self, result: Score) -> bool:
        assert result.closeness is not None
        return result.closeness > CLOSENESS_LIMIT or super().copies(result)

    def _bins(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            levels[i] if nominal else resemblance.deciles(self._grid.shares[i])[levels[i]]
            for i, nominal in zip(self._varied, self._categorical, strict=True)
        ]

    @cached_property
    def _validation_distances(self) -> Tensor:
        return self._fresh_distances(self._validation_points)

    def _fresh_distances(self, held_out: Tensor) -> Tensor:
        """How near real rows come to the training rows.

        A few held-out rows say that only roughly. Where rows do not repeat by nature, each training
        row's distance to the others says the same.
        """
        distances = self._to_training(thin(held_out, CLOSENESS_ROWS))
        if len(self._points) > 10 * CLOSENESS_ROWS or not distances.all():
            return distances
        distinct = self._points.unique(dim=0)
        return torch.cat([distances, exact_distances(thin(distinct, CLOSENESS_ROWS), distinct, 2)])

    def _to_training(self, points: Tensor) -> Tensor:
        return exact_distances(points, self._points, 1)
