"""The score of a table's samples, with the measures that are usual for tables."""

import math
from functools import cached_property

import torch
from torch import Tensor

from mmd.metrics import table_similarity
from mmd.metrics.discrete_parzen import DiscreteParzen
from mmd.metrics.neighbours import copy_limit, copy_rate, exact_neighbours
from mmd.metrics.result import ESTIMATE_ROWS, Score, likeness
from mmd.metrics.scorer import Scorer
from mmd.numerics.distances import thin
from mmd.transforms.base import TableTransform, Transform

WIDTH_ROWS = 400
CLOSENESS_ROWS = 2_000
# Fresh rows have 0.5 by both measures. In few rows, chance sets a higher limit than these.
CLOSENESS_LIMIT, EXPOSURE_LIMIT = 0.51, 0.53
CLOSENESS_ERRORS, EXPOSURE_ERRORS = 2, 3  # Standard errors.
CLOSENESS_AIM = 0.48  # A search ends at the edge of what it allows, where noise flatters it.
# In so few columns every point is near some row, and all that fits the modes comes out near 0.55.
FEW_COLUMNS, LOOSE_LIMIT = 3, 0.6
ALONE = 0.95  # People for each distinct row, from which on rows count as different people's.


class TableScorer(Scorer):
    """A window on the columns' grid. The training rows are of so many `people`."""

    def __init__(
        self, coding: Transform, train: Tensor, points: Tensor, validation: Tensor, people: int
    ) -> None:
        super().__init__(coding, train, points, validation)
        self._people = people
        self._distinct = points.unique(dim=0) if len(points) <= 10 * CLOSENESS_ROWS else None
        assert isinstance(coding, TableTransform)
        self._grid = DiscreteParzen(points, coding.sizes)
        # An identifier or a constant would count as a column that is matched perfectly.
        self._varied = [index for index, shares in enumerate(self._grid.shares) if len(shares) > 1]
        self._categorical = [coding.categorical[index] for index in self._varied]
        self._width_rows = self._grid.levels(thin(self._validation_points, WIDTH_ROWS))
        self._validation_distances = self._fresh_distances(self._validation_points)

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
            column_shapes=table_similarity.column_shapes(
                samples[:, self._varied], real[:, self._varied], self._categorical
            ),
            pair_trends=table_similarity.pair_trends(
                self._bins(made_levels), self._bins(true_levels)
            ),
            classifier_auc=table_similarity.classifier_auc(samples.cpu(), self._train.cpu(), real),
            closeness=table_similarity.share_below(distances, usual),
            exposure=self._exposure(made, true),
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
        assert result.exposure is not None
        limit = CLOSENESS_LIMIT if len(self._varied) > FEW_COLUMNS else LOOSE_LIMIT
        held_out = len(self._validation) * self._people / len(self._points)
        fresh = len(self._validation_distances) * self._people / len(self._points)
        by_chance = 0.5 + CLOSENESS_ERRORS * _rank_error(fresh, CLOSENESS_ROWS)
        error = _rank_error(min(held_out, CLOSENESS_ROWS), min(self._people, CLOSENESS_ROWS))
        return (
            result.closeness > max(limit, by_chance)
            or result.exposure > max(EXPOSURE_LIMIT, 0.5 + EXPOSURE_ERRORS * error)
            or super().copies(result)
        )

    def nearness(self, result: Score) -> float:
        """Where rows repeat by nature, or in few columns, no good model keeps such a margin."""
        assert result.closeness is not None
        applies = len(self._varied) > FEW_COLUMNS and self._validation_distances.all()
        return max(0, result.closeness - CLOSENESS_AIM) if applies else 0.0

    @cached_property
    def _copy_limit(self) -> float:
        """In a table's few dimensions fresh rows have a copy rate, which a handful may not show."""
        return copy_limit(self._validation_points, self._points, 1 / (len(self._validation) + 1))

    def _bins(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            levels[i] if nominal else table_similarity.deciles(self._grid.shares[i])[levels[i]]
            for i, nominal in zip(self._varied, self._categorical, strict=True)
        ]

    def _exposure(self, made: Tensor, held_out: Tensor) -> float:
        """The chance that a training row lies nearer to the samples than a held-out row does.

        It grows with the number of samples, so there are as many as training rows.
        """
        sides = [thin(points, CLOSENESS_ROWS) for points in (self._points, held_out)]
        if self._validation_distances.all():  # Then a row with many copies is in training alone.
            sides = [points.unique(dim=0) for points in sides]
        seen, unseen = (exact_neighbours(own, made[: len(self._points)])[0] for own in sides)
        return table_similarity.share_below(seen, unseen)

    def _fresh_distances(self, held_out: Tensor) -> Tensor:
        """How near real rows come to the training rows.

        A few held-out rows say that only roughly. Where rows do not repeat by nature and each is
        another person's, each training row's distance to the others says the same.
        """
        distances = self._to_training(thin(held_out, CLOSENESS_ROWS))
        distinct = self._distinct
        if distinct is None or not distances.all() or self._people < ALONE * len(distinct):
            return distances
        others, _ = exact_neighbours(thin(distinct, CLOSENESS_ROWS), distinct, 2)
        return torch.cat([distances, others])

    def _to_training(self, points: Tensor) -> Tensor:
        return exact_neighbours(points, self._points)[0]


def _rank_error(first: float, second: float) -> float:
    """The standard error of `share_below` between so many values of one distribution."""
    return math.sqrt((1 / first + 1 / second) / 12)
