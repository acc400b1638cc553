"""A column as a few levels, and the way back from a level to a value.

Level 0 is a missing number, and level 1 a pile such as of zeros. The ordinary levels follow: the
categories, or rising ranges of numbers, of which a common value fills one by itself. All is read
off the column's transform, so the levels hold nothing that the rule of disclosure forbids.
"""

import bisect
import math
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from mmd.transforms.columns import (
    ColumnTransform,
    OneHotColumn,
    OrdinalColumn,
    PointMassColumn,
    QuantileColumn,
    interpolate,
)
from mmd.transforms.conditions import Condition

GAP, PILE, APART = 0, 1, 2
FINEST = 2**15 - APART  # So many fit in 16 bits.
EVEN_SHARE = 0.25  # Of the levels, that are spaced by position and not by rank. Tails need them.
RARE_VALUE = 1e-3  # Of its level, the share that a value counts for if it has none of its own.


class Options(NamedTuple):
    """Parts of levels, of which a draw picks one."""

    levels: Tensor
    weights: Tensor
    """The share of its level that each is."""
    starts: Tensor
    """Where in its level each begins, from 0 to 1."""
    values: Tensor | None = None
    """If each is a single value."""


class Levels(nn.Module):
    """Its sizes follow from the transform's layout, so some levels may stay without a share."""

    shares: Tensor
    cuts: Tensor
    """Between the ordinary levels of numbers, as values."""
    ranks: Tensor
    """Where each of those begins and ends, among the ordinary values."""

    def __init__(self, column: ColumnTransform, most: int) -> None:
        super().__init__()
        apart = []
        while isinstance(column, PointMassColumn):
            apart.append(column)
            column = column.rest
        self._parts = column, apart  # As a tuple, so that a model file does not hold them twice.
        self.numeric = isinstance(column, QuantileColumn)
        self.pile = next((one.value for one in apart if not math.isnan(one.value)), None)
        self.variety: float = (
            column.layout["knots"] / 2
            if self.numeric
            else column.layout.get("categories", column.size)
        )
        """About how many values it has."""
        self.count = int(min(most, 2 * self.variety) if self.numeric else self.variety)
        """Of the ordinary levels."""
        sizes = {"shares": APART + self.count, "cuts": self.count - 1, "ranks": self.count + 1}
        for name, size in sizes.items():
            self.register_buffer(name, torch.zeros(size, dtype=torch.float64))

    @classmethod
    def finest(cls, column: ColumnTransform) -> "Levels":
        """With every cut that any others of this column can have."""
        return cls(column, FINEST).fit()

    @property
    def line(self) -> QuantileColumn:
        return cast(QuantileColumn, self._parts[0])

    def fit(self) -> "Levels":
        """To the transform, once that is fitted."""
        column, apart = self._parts
        if self.numeric:
            cuts, ranks = _cuts(self.line, self.count)
            self.cuts.fill_(math.inf)[: len(cuts)] = cuts
            self.ranks[1:].fill_(1)[: len(cuts)] = ranks
        left = 1.0
        for one in apart:
            share = left * (1 - float(one.flag.rank(one.flag.values.new_tensor([0.5]))))
            self.shares[GAP if math.isnan(one.value) else PILE], left = share, left - share
        self.shares[APART:] = left * (self.ranks.diff() if self.numeric else _shares(column))
        return self

    def encode(self, cells: Tensor) -> Tensor:
        if not self.numeric:
            return APART + cells.long()
        levels = (APART + torch.bucketize(cells.contiguous(), self.cuts)).masked_fill(
            cells.isnan(), GAP
        )
        return levels if self.pile is None else levels.masked_fill(cells == self.pile, PILE)

    def of_finest(self, finest: "Levels") -> Tensor:
        """The level in which each of those lies."""
        levels = torch.arange(len(finest.shares), device=self.cuts.device)
        if self.numeric:
            ordinary = torch.bucketize(finest.cuts, self.cuts, right=True)
            levels[APART + 1 :] = APART + ordinary
        return levels

    def decode(self, levels: Tensor, within: Tensor) -> Tensor:
        """`within` says where in its level each value lies, from 0 to 1."""
        if not self.numeric:
            return levels.double() - APART
        own, within = (levels - APART).clamp_min(0), within.double().clamp(1e-6, 1 - 1e-6)
        values = self.line.quantile(torch.lerp(self.ranks[own], self.ranks[own + 1], within))
        values = values.masked_fill(levels == GAP, math.nan)
        return values if self.pile is None else values.masked_fill(levels == PILE, self.pile)

    def middles(self) -> Tensor:
        """A value of each level."""
        return self.decode(
            torch.arange(len(self.shares), device=self.cuts.device), self.shares.new_tensor(0.5)
        )

    def positions(self) -> Tensor:
        """Of the ordinary levels of numbers, on the line on which a kernel compares them."""
        return interpolate(
            self.ranks[:-1].lerp(self.ranks[1:], 0.5), self.line.ranks, self.line.positions
        )

    def exact_shares(self) -> Tensor:
        """Of the column, the share that each level's middle value has."""
        if not self.numeric:
            return self.shares
        values, middles = self.line.values, self.middles()[APART:]
        first = torch.searchsorted(values, middles).clamp_max(len(values) - 1)
        last = torch.searchsorted(values, middles, right=True).clamp_min(1) - 1
        own = (self.line.ranks[last] - self.line.ranks[first]).clamp_min(0) * self.shares[
            APART:
        ].sum()
        return torch.cat([self.shares[:APART], own.minimum(self.shares[APART:])])

    def options(self, condition: Condition) -> Options:
        """What is left of the levels under a condition."""
        if condition.values is not None:
            return self._exactly(self.shares.new_tensor(condition.values), condition)
        every = torch.arange(len(self.shares), device=self.cuts.device)
        starts, weights = torch.zeros_like(self.shares), condition.meets(self.middles()).double()
        if self.numeric:
            low, high = starts.new_zeros(1), starts.new_ones(1)
            for comparison, bound in condition.bounds:
                rank = self._rank(low.new_tensor([bound]), past=comparison in ("<=", ">"))
                low, high = (
                    (low, high.minimum(rank)) if "<" in comparison else (low.maximum(rank), high)
                )
            begin, end = (
                ((one - self.ranks[:-1]) / self.ranks.diff()).nan_to_num().clamp(0, 1)
                for one in (low, high)
            )
            single = self.exact_shares()[APART:] > 0.999 * self.shares[APART:]
            starts[APART:], weights[APART:] = (
                begin,
                (end - begin).clamp_min(0).where(~single, weights[APART:]),
            )
        kept = weights * self.shares > 0
        return Options(every[kept], weights[kept], starts[kept])

    def _exactly(self, values: Tensor, condition: Condition) -> Options:
        values = values[condition.meets(values)]
        levels, weights = self.encode(values), torch.ones_like(values)
        if self.numeric:
            known = self.line.rounded(values).to(condition.precision) == values.to(
                condition.precision
            )
            share = self._rank(values, past=True) - self._rank(values, past=False)
            own = (
                (share / self.ranks.diff()[(levels - APART).clamp_min(0)])
                .nan_to_num()
                .clamp(RARE_VALUE, 1)
            )
            weights = torch.where(levels < APART, 1, own * known)
        kept = weights * self.shares[levels] > 0
        return Options(levels[kept], weights[kept], weights[kept] * 0, values[kept])

    def _rank(self, values: Tensor, past: bool) -> Tensor:
        """The share of the ordinary values below each or, if `past`, up to it."""
        step = self.line.layout["step"] / self.line.layout["scale"]
        nudge = 0.01 * step if step else 1e-12 * values.abs() + 1e-300
        return self.line.rank(self.line.between(values + nudge if past else values - nudge))


def _cuts(line: QuantileColumn, count: int) -> tuple[Tensor, Tensor]:
    """Up to `count - 1` values that no cell has, and their ranks."""
    distinct = line.values.unique()
    cuts = line.between(distinct[:-1] / 2 + distinct[1:] / 2).unique()
    cuts = cuts[(cuts > distinct[0]) & (cuts < distinct[-1])]
    ranks = line.rank(cuts)
    if len(cuts) < count:
        return cuts, ranks
    places = torch.cat([line.positions[:1], line.encode(cuts)[:, 0], line.positions[-1:]])
    weights = ranks.diff(prepend=ranks.new_zeros(1), append=ranks.new_ones(1))
    weights = weights.lerp(places.diff() / (places[-1] - places[0]), EVEN_SHARE)

    def chosen(scale: float) -> Tensor:
        parts = (scale * weights).clamp_max(1)
        return (parts.cumsum(0).floor().diff(prepend=parts.new_zeros(1)) > 0)[:-1] | (
            parts[1:] == 1
        )

    fitting = bisect.bisect_left(
        range(8 * count), True, key=lambda s: int(chosen(s).sum()) >= count
    )
    return cuts[kept := chosen(fitting - 1)], ranks[kept]


def _shares(column: ColumnTransform) -> Tensor:
    if isinstance(column, OneHotColumn):
        return column.shares.double()
    assert isinstance(column, OrdinalColumn)
    places = column.places.double()
    return column.line.rank(places + 0.5) - column.line.rank(places - 0.5)
