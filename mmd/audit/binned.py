"""A table's three sets of rows, with each column cut into a few levels."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
from torch import Tensor

from mmd.numerics.distances import thin

MOST_LEVELS, FEWEST_LEVELS = 12, 4
PAIRED_COLUMNS = 300


class Binned:
    """Each set is (N, C) cells. A category is its code, and one that the data lacks is -1.

    Only the columns that have a name are judged. `independent` is the share of real rows that are
    different people's.
    """

    def __init__(
        self,
        samples: Tensor,
        train: Tensor,
        held_out: Tensor,
        names: Mapping[int, str],
        nominal: Sequence[bool],
        independent: float = 1.0,
    ) -> None:
        self.whole = samples, train, held_out
        self.samples, self.train, self.held_out = (one[:, [*names]] for one in self.whole)
        self.places = {column: place for place, column in enumerate(names)}
        """Of each judged column, in those three."""
        self.names, self.nominal = [*names.values()], [nominal[column] for column in names]
        self.independent = independent
        rows = min(len(samples), len(train))
        self.size = min(MOST_LEVELS, max(FEWEST_LEVELS, int((rows / 20) ** 0.5)))
        self.paired: list[int] = thin(torch.arange(len(names)), PAIRED_COLUMNS).tolist()
        """The columns that have levels."""

    @cached_property
    def levels(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of the samples, the training rows and the held-out rows."""
        sets = self.samples, self.train, self.held_out
        every = torch.stack(
            [self._cut(torch.cat([one[:, c] for one in sets]), c) for c in self.paired], 1
        )
        made, real, held = every.split([*map(len, sets)])
        return made, real, held

    @cached_property
    def joints(self) -> list[Tensor]:
        """For each set, the (C, L, C, L) shares of rows that have two levels of two columns."""
        shape = (len(self.paired), self.size) * 2
        hot = map(self.one_hot, self.levels)
        return [(one.T @ one / len(one)).view(shape) for one in hot]

    def one_hot(self, levels: Tensor) -> Tensor:
        hot = torch.zeros(*levels.shape, self.size)
        return hot.scatter_(2, levels[..., None], 1).flatten(1)

    def noise(self, rows: Tensor) -> float:
        """The variance of a share's gap between these rows and the training rows, over p(1 - p)."""
        own = 1 if rows is self.samples else self.independent
        return 1 / (own * len(rows)) + 1 / (self.independent * len(self.train))

    def _cut(self, cells: Tensor, column: int) -> Tensor:
        """The commonest values and the rest, or quantiles and a missing value."""
        real, last = self.train[:, column].nan_to_num(torch.inf), self.size - 1
        values, counts = real.unique(return_counts=True)
        if self.nominal[column]:
            ranks = counts.argsort(descending=True, stable=True).argsort().clamp_max(last)
            places = torch.searchsorted(values, cells).clamp_max(len(values) - 1)
            return torch.where(values[places] == cells, ranks[places], last)
        known = real[real < real.max()] if self.train[:, column].isnan().any() else real
        shares = torch.arange(1, last, dtype=real.dtype) / last
        edges = known.quantile(shares, interpolation="lower").unique() if len(known) else known
        if len(values) <= last:
            edges = values[:-1] / 2 + values[1:] / 2
        return torch.bucketize(cells, edges).masked_fill(cells.isnan(), last)
