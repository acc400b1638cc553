"""The score of a table's samples, with the measures that are usual for tables."""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from mmd.data_spec import COLUMNS
from mmd.metrics import table_similarity
from mmd.metrics.column_parzen import ColumnParzen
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
CLOSENESS_LIMIT, EXPOSURE_LIMIT = 0.52, 0.53
EXPOSURE_AIM = 0.525  # A search ends at the edge of what it allows, where noise flatters it.
LIMIT_ERRORS, AIM_ERRORS = 3, 2  # Standard errors.
# In so few columns every point is near some row, and all that fits the modes comes out near 0.55.
FEW_COLUMNS, LOOSE_LIMIT = 3, 0.6
ALONE = 0.95  # People for each distinct row, from which on rows count as different people's.


class TableScorer(Scorer):
    """A window on each column, or a joint one. The training rows are of so many `people`."""

    def __init__(
        self,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        people: int,
        joint_window: bool = False,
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
        self.columns = None if joint_window else ColumnParzen(coding, train, points)
        if self.columns:
            self.located = self.columns.locate(validation, self.validation_points)
        self.validation_distances = self.fresh_distances(self.validation_points)

    def context(self, samples: Tensor, held_out: Tensor | None, quick: bool) -> ScoringContext:
        return TableContext(self, samples, held_out, quick)

    def seconds_to_score(self, sample: Callable[[int], Tensor]) -> float:
        """A part would take nearly as long as the whole."""
        return self._timed(sample, SAMPLES)

    def limits(self, result: Score) -> dict[str, float]:
        limit = CLOSENESS_LIMIT if len(self.varied) > FEW_COLUMNS else LOOSE_LIMIT
        fresh = len(self.validation_distances) * self._people / len(self.points)
        return super().limits(result) | {
            "closeness": max(limit, 0.5 + LIMIT_ERRORS * _rank_error(fresh, CLOSENESS_ROWS)),
            "exposure": max(EXPOSURE_LIMIT, 0.5 + LIMIT_ERRORS * self._exposure_error),
        }

    def nearness(self, result: Score) -> float:
        assert result.exposure is not None
        return max(0, result.exposure - max(EXPOSURE_AIM, 0.5 + AIM_ERRORS * self._exposure_error))

    def exposure_sides(self, held_out: Tensor) -> tuple[list[Tensor], list[Tensor] | None]:
        """Some training rows and held-out rows, and how near each comes to other training rows.

        The latter is None where those may be the same person's.
        """
        sides, others = [thin(one, CLOSENESS_ROWS) for one in (self.points, held_out)], self.points
        distinct = self._distinct
        if self.validation_distances.all():  # Then a row with many copies is in training alone.
            sides, others = (
                [one.unique(dim=0) for one in sides],
                others if distinct is None else distinct,
            )
        if self.columns is None or distinct is None or self._people < ALONE * len(distinct):
            return sides, None
        return sides, [exact_neighbours(own, others, 2 - at)[0] for at, own in enumerate(sides)]

    @cached_property
    def validation_sides(self) -> tuple[list[Tensor], list[Tensor] | None]:
        return self.exposure_sides(self.validation_points)

    @property
    def _exposure_error(self) -> float:
        held_out = len(self.validation) * self._people / len(self.points)
        return _rank_error(min(held_out, CLOSENESS_ROWS), min(self._people, CLOSENESS_ROWS))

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
        if columns := self.scorer.columns:
            rows = validation = self.scorer.located
            if self.held_out is not None:
                rows = columns.locate(self.held_out, self.true)
            return columns.log_probability(
                rows, columns.locate(self.samples, self.made), validation
            )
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

        It grows with the number of samples, so there are as many as training rows. Held-out rows
        that happen to be outlying raise it for any model. Their distances to real rows show that
        luck, and it is taken off as a control variate.
        """
        scorer, own = self.scorer, self.held_out is not None
        sides, usual = scorer.exposure_sides(self.true) if own else scorer.validation_sides
        found = [exact_neighbours(one, self.made[: len(scorer.points)])[0] for one in sides]
        exposure = table_similarity.share_below(*found)
        if usual is None:
            return exposure
        ranks = torch.stack([torch.cat(one).argsort().argsort() for one in (found, usual)])
        weight = ranks.double().corrcoef()[0, 1].clamp_min(0).item()
        return min(1, exposure - weight * (table_similarity.share_below(*usual) - 0.5))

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
