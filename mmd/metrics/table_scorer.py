"""The score of a table's samples, with the measures that are usual for tables."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from mmd.data_spec import COLUMNS
from mmd.metrics import table_similarity
from mmd.metrics.discrete_parzen import DiscreteParzen
from mmd.metrics.neighbours import copy_limit, exact_neighbours
from mmd.metrics.result import SAMPLES, Score
from mmd.metrics.scorer import Scorer, ScoringContext
from mmd.numerics.distances import thin
from mmd.transforms.base import Transform
from mmd.transforms.table import TableTransform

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
        super().__init__(coding, train, points, validation, COLUMNS)
        self._people = people
        self._distinct = points.unique(dim=0) if len(points) <= 10 * CLOSENESS_ROWS else None
        assert isinstance(coding, TableTransform)
        self.grid = DiscreteParzen(points, coding.sizes)
        # An identifier or a constant would count as a column that is matched perfectly.
        self.varied = [index for index, shares in enumerate(self.grid.shares) if len(shares) > 1]
        self.categorical = [coding.categorical[index] for index in self.varied]
        self.width_rows = self.grid.levels(thin(self.validation_points, WIDTH_ROWS))
        self.validation_distances = self.fresh_distances(self.validation_points)

    def context(self, samples: Tensor, held_out: Tensor | None, quick: bool) -> ScoringContext:
        return TableContext(self, samples, held_out, quick)

    def seconds_to_score(self, sample: Callable[[int], Tensor]) -> float:
        """A part would take nearly as long as the whole."""
        return self._timed(sample, SAMPLES)

    def copies(self, result: Score) -> bool:
        assert result.closeness is not None
        assert result.exposure is not None
        limit = CLOSENESS_LIMIT if len(self.varied) > FEW_COLUMNS else LOOSE_LIMIT
        held_out = len(self.validation) * self._people / len(self.points)
        fresh = len(self.validation_distances) * self._people / len(self.points)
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
        applies = len(self.varied) > FEW_COLUMNS and self.validation_distances.all()
        return max(0, result.closeness - CLOSENESS_AIM) if applies else 0.0

    @cached_property
    def _copy_limit(self) -> float:
        """In a table's few dimensions fresh rows have a copy rate, which a handful may not show."""
        return copy_limit(self.validation_points, self.points, 1 / (len(self.validation) + 1))

    def fresh_distances(self, held_out: Tensor) -> Tensor:
        """How near real rows come to the training rows.

        A few held-out rows say that only roughly. Where rows do not repeat by nature and each is
        another person's, each training row's distance to the others says the same.
        """
        distances = exact_neighbours(thin(held_out, CLOSENESS_ROWS), self.points)[0]
        distinct = self._distinct
        if distinct is None or not distances.all() or self._people < ALONE * len(distinct):
            return distances
        others, _ = exact_neighbours(thin(distinct, CLOSENESS_ROWS), distinct, 2)
        return torch.cat([distances, others])


class TableContext(ScoringContext):
    scorer: TableScorer

    @cached_property
    def window(self) -> tuple[float, Tensor]:
        grid, (made, true) = self.scorer.grid, self._levels
        sigma = grid.best_width(self.scorer.width_rows, made)
        return sigma, grid.log_probability(true, made, sigma)

    def column_shapes(self) -> float:
        made, true = (cells[:, self.scorer.varied] for cells in self._cells)
        return table_similarity.column_shapes(made, true, self.scorer.categorical)

    def pair_trends(self) -> float:
        return table_similarity.pair_trends(*map(self._bins, self._levels))

    def classifier_auc(self) -> float:
        made, true = self._cells
        return table_similarity.classifier_auc(made.cpu(), self.scorer.train.cpu(), true)

    def sample_distance(self) -> float:
        return self._distances[0].median().item()

    def held_out_distance(self) -> float:
        return self._distances[1].median().item()

    def closeness(self) -> float:
        return table_similarity.share_below(*self._distances)

    def exposure(self) -> float:
        """The chance that a training row lies nearer to the samples than a held-out row does.

        It grows with the number of samples, so there are as many as training rows.
        """
        train = self.scorer.points
        sides = [thin(points, CLOSENESS_ROWS) for points in (train, self.true)]
        if self.scorer.validation_distances.all():  # A row with many copies is in training alone.
            sides = [points.unique(dim=0) for points in sides]
        seen, unseen = (exact_neighbours(own, self.made[: len(train)])[0] for own in sides)
        return table_similarity.share_below(seen, unseen)

    @property
    def _cells(self) -> list[Tensor]:
        real = self.scorer.validation if self.held_out is None else self.held_out
        return [cells.to(self.made.device) for cells in (self.samples, real)]

    @cached_property
    def _levels(self) -> list[list[Tensor]]:
        return [self.scorer.grid.levels(points) for points in (self.made, self.true)]

    @cached_property
    def _distances(self) -> tuple[Tensor, Tensor]:
        """To the training rows, from samples and from real rows."""
        scorer, own = self.scorer, self.held_out is not None
        usual = scorer.fresh_distances(self.true) if own else scorer.validation_distances
        return exact_neighbours(self.made[:CLOSENESS_ROWS], scorer.points)[0], usual

    def _bins(self, levels: list[Tensor]) -> list[Tensor]:
        return [
            levels[i]
            if nominal
            else table_similarity.deciles(self.scorer.grid.shares[i])[levels[i]]
            for i, nominal in zip(self.scorer.varied, self.scorer.categorical, strict=True)
        ]


def _rank_error(first: float, second: float) -> float:
    """The standard error of `share_below` between so many values of one distribution."""
    return math.sqrt((1 / first + 1 / second) / 12)
