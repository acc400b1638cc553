"""One column of a table, as coordinates of a point and back.

A column's cells are float64: numbers with NaN where they are missing, or the indices of categories.
The way back cuts the generator's output where that gives each value its share in the training data,
so the net has only the dependence between columns to learn.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mmd.numerics.distances import thin

MISMATCH = 1.5  # The distance between two categories. A number has a spread of about 1.
HOT = MISMATCH / 2**0.5
FARTHEST = 4.0  # Standard deviations, past which a value is no further out but for its rank.
PROBED_ROWS = 4_096
EVEN_KNOTS = 2_048
TAIL_KNOTS = 32  # At each end, where one stretch would give an outlier many rows' weight.
BALANCING_ROUNDS = 25
CHASM = 4  # A gap between means that is this many times its neighbours holds no mass.
# A pile is a value, among this many, with this share of the rows and this many times the next's.
PILED_VALUES, PILE_SHARE, PILE_RATIO = 8, 0.15, 3


@dataclass(frozen=True)
class ColumnSpec:
    """A column of so many `categories`, or of numbers `step / scale` apart. 0 is no rounding."""

    categories: int = 0
    scale: float = 1.0
    step: float = 0.0
    exact: Tensor | None = None
    """The values that come back exactly, where all others are means of several rows."""


WHOLE = ColumnSpec(step=1.0)


class ColumnTransform(nn.Module, ABC):
    """`layout` has the constructor's arguments, and `size` is the number of coordinates."""

    tag: str
    """Its name in model files."""
    layout: dict[str, Any]
    size: int

    @abstractmethod
    def encode(self, cells: Tensor) -> Tensor:
        """From (N,) to (N, size)."""

    @abstractmethod
    def forward(self, coordinates: Tensor) -> Tensor:
        """From (M, size) to (M,)."""

    @abstractmethod
    def calibrate(self, coordinates: Tensor) -> None:
        """Place the cuts for a generator whose outputs these are."""


class QuantileColumn(ColumnTransform):
    """Numbers, through their quantile function. Results are `step / scale` apart, if `step` is set.

    A value that repeats has two knots, so it comes back exactly, and nothing lies between two such
    neighbours. A value's coordinate is the mean of its normal score, which tames skew, and its
    standard score, which keeps the gaps between modes.
    """

    tag = "Ordered"
    values: Tensor
    ranks: Tensor
    positions: Tensor
    cuts: Tensor

    def __init__(self, knots: int, scale: float = 1.0, step: float = 0.0) -> None:
        super().__init__()
        self.layout, self.size = {"knots": knots, "scale": scale, "step": step}, 1
        for name in ("values", "ranks", "positions", "cuts"):
            self.register_buffer(name, torch.zeros(knots, dtype=torch.float64))

    @classmethod
    def fit(cls, cells: Tensor, kind: ColumnSpec, thinned: bool = False) -> "QuantileColumn":
        """`thinned` allows knots at only some of very many values."""
        values, counts = cells.expand(max(2, len(cells))).unique(return_counts=True)
        upper = counts.cumsum(0).double() / counts.sum()
        lower = upper - counts / counts.sum().double()
        middle = (lower + upper) / 2
        if len(values) <= 2:
            positions = MISMATCH * torch.arange(len(values), dtype=torch.float64)
        else:
            unit = values / values.abs().max()  # Its square cannot overflow.
            centred = unit - unit @ (upper - lower)
            standard = centred / (centred.square() @ (upper - lower)).sqrt()
            positions = (torch.special.ndtri(middle) + standard.clamp(-FARTHEST, FARTHEST)) / 2
        repeats = counts > 1 if kind.exact is None else torch.isin(values, kind.exact)
        used = torch.stack([repeats, ~repeats, repeats], 1)
        ranks = torch.stack([lower, middle, upper], 1)
        if kind.exact is not None and not repeats.all():
            used[~repeats] = _knots_of_means(values[~repeats])
            ranks[repeats] += _spread(values, upper - lower, repeats, used)[:, None]
        if thinned and len(values) > EVEN_KNOTS:
            kept = (upper * EVEN_KNOTS).floor() > (lower * EVEN_KNOTS).floor()
            kept[:TAIL_KNOTS] = kept[-TAIL_KNOTS:] = True
            used &= kept[:, None]
        margin = cls(int(used.sum()), kind.scale, kind.step)
        margin.values.copy_(values.repeat_interleave(used.sum(1)))
        margin.ranks.copy_(ranks[used].cummax(0).values)
        margin.positions.copy_(positions.repeat_interleave(used.sum(1)))
        margin.cuts.copy_(margin.positions)
        return margin

    def encode(self, cells: Tensor) -> Tensor:
        return interpolate(cells, self.values, self.positions)[:, None]

    def forward(self, coordinates: Tensor) -> Tensor:
        return self.rounded(interpolate(coordinates[:, 0].double(), self.cuts, self.values))

    def quantile(self, ranks: Tensor) -> Tensor:
        return self.rounded(interpolate(ranks, self.ranks, self.values))

    def rank(self, values: Tensor) -> Tensor:
        """The share of the column below each, which must not be a value that repeats."""
        ranks = interpolate(values, self.values, self.ranks)
        return ranks.masked_fill(values < self.values[0], 0).masked_fill(
            values > self.values[-1], 1
        )

    def between(self, values: Tensor) -> Tensor:
        """Each moved to halfway between its two neighbours on the column's grid."""
        if not (step := self.layout["step"]):
            return values
        origin = (self.values[:1] * (scale := self.layout["scale"])).round()
        moved: Tensor = (origin + (((values * scale - origin) / step).floor() + 0.5) * step) / scale
        return moved

    def rounded(self, values: Tensor) -> Tensor:
        return self.on_grid(values).clamp(self.values[:1], self.values[-1:])

    def on_grid(self, values: Tensor) -> Tensor:
        if step := self.layout["step"]:
            scale = self.layout["scale"]
            origin = (self.values[:1] * scale).round()
            values = (origin + ((values * scale - origin) / step).round() * step) / scale
        return values

    def calibrate(self, coordinates: Tensor) -> None:
        ordered = coordinates[:, 0].sort().values.double()
        ranks = torch.linspace(0, 1, len(ordered), dtype=torch.float64, device=ordered.device)
        self.cuts.copy_(interpolate(self.ranks, ranks, ordered).cummax(0).values)


class PointMassColumn(ColumnTransform):
    """Numbers with one value apart: a pile, such as of zeros, or None for those that are missing.

    A last coordinate says whether a cell has that value, so a cluster can be all of it or none.
    """

    tag = "Flagged"

    def __init__(self, value: float | None, flag_knots: int, rest: list[Any]) -> None:
        super().__init__()
        self.rest, self.flag = build_column(rest), QuantileColumn(flag_knots, step=1.0)
        self.layout = {"value": value, "flag_knots": flag_knots, "rest": rest}
        self.value, self.size = math.nan if value is None else value, self.rest.size + 1

    @classmethod
    def fit(cls, cells: Tensor, value: float | None, kind: ColumnSpec) -> "PointMassColumn":
        apart = cells.isnan() if value is None else cells == value
        rest = fit_numbers(cells.nan_to_num() if apart.all() else cells[~apart], kind, value)
        flag = QuantileColumn.fit(apart.double(), WHOLE)
        margin = cls(value, flag.layout["knots"], describe_column(rest))
        margin.rest, margin.flag = rest, flag
        return margin

    def encode(self, cells: Tensor) -> Tensor:
        apart = cells.isnan() if math.isnan(self.value) else cells == self.value
        rest = self.rest.encode(cells).masked_fill(apart[:, None], 0)
        return torch.cat([rest, self.flag.encode(apart.double())], 1)

    def forward(self, coordinates: Tensor) -> Tensor:
        apart = self.flag(coordinates[:, -1:]) > 0
        return torch.where(apart, self.value, self.rest(coordinates[:, :-1]))

    def calibrate(self, coordinates: Tensor) -> None:
        self.flag.calibrate(coordinates[:, -1:])
        if len(others := coordinates[self.flag(coordinates[:, -1:]) == 0, :-1]) > 1:
            self.rest.calibrate(others)


class OneHotColumn(ColumnTransform):
    """A few categories, with a coordinate each. The highest, after its bias, is the one meant."""

    tag = "OneHot"
    shares: Tensor
    biases: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.layout, self.size = {"size": size}, size
        self.register_buffer("shares", torch.zeros(size))
        self.register_buffer("biases", torch.zeros(size))

    @classmethod
    def fit(cls, cells: Tensor, categories: int) -> "OneHotColumn":
        margin = cls(categories)
        margin.shares.copy_(cells.long().bincount(minlength=categories) / len(cells))
        margin.biases.masked_fill_(margin.shares == 0, -math.inf)
        return margin

    def encode(self, cells: Tensor) -> Tensor:
        return (cells[:, None] == torch.arange(self.size, device=cells.device)) * HOT

    def forward(self, coordinates: Tensor) -> Tensor:
        return (coordinates + self.biases).max(1).indices.double()

    def calibrate(self, coordinates: Tensor) -> None:
        coordinates, wanted = coordinates.contiguous(), self.shares * len(coordinates)
        self.biases.masked_fill_(self.shares > 0, 0)
        steps, last = torch.full_like(wanted, 0.2), torch.zeros_like(wanted)
        tried = []
        for _ in range(BALANCING_ROUNDS):
            counts = self(coordinates).long().bincount(minlength=self.size)
            tried.append((((counts - wanted).square() / (wanted + 1)).sum(), self.biases.clone()))
            errors = ((wanted + 1) / (counts + 1)).log().clamp(-1, 1)
            steps *= torch.where(errors * last < 0, 0.5, 1.2)
            self.biases += steps * errors
            last = errors
        # A step can tip a whole cluster over, so the last try need not be the best.
        self.biases.copy_(min(tried, key=lambda pair: pair[0].item())[1])


class OrdinalColumn(ColumnTransform):
    """Many categories on one coordinate, in an order that puts like ones side by side."""

    tag = "Seriated"
    places: Tensor

    def __init__(self, categories: int, knots: int) -> None:
        super().__init__()
        self.layout, self.size = {"categories": categories, "knots": knots}, 1
        self.line = QuantileColumn(knots, step=1.0)
        self.register_buffer("places", torch.zeros(categories, dtype=torch.long))

    @classmethod
    def fit(cls, cells: Tensor, categories: int, others: Tensor | None) -> "OrdinalColumn":
        """`others` are the rows' coordinates in other columns, by which categories are alike."""
        codes = cells.long()
        counts = codes.bincount(minlength=categories)
        keys = torch.arange(categories, dtype=torch.float32)
        if others is not None and categories > 2:
            sums = others.new_zeros(categories, others.shape[1]).index_add_(0, codes, others)
            means = (sums - counts[:, None] * others.mean(0)) / counts.clamp_min(1)[:, None]
            axis = torch.linalg.eigh((means.T * counts) @ means).eigenvectors[:, -1]
            keys = means @ axis * axis[axis.abs().argmax()].sign()
        # Those that no training row has come last, beyond the reach of the line.
        places = keys.masked_fill(counts == 0, math.inf).argsort(stable=True).argsort()
        line = QuantileColumn.fit(places[codes].double(), WHOLE)
        margin = cls(categories, line.layout["knots"])
        margin.line, margin.places = line, places
        return margin

    def encode(self, cells: Tensor) -> Tensor:
        return self.line.encode(self.places[cells.long()].double())

    def forward(self, coordinates: Tensor) -> Tensor:
        return self.places.argsort()[self.line(coordinates).nan_to_num().long()].double()

    def calibrate(self, coordinates: Tensor) -> None:
        self.line.calibrate(coordinates)


def fit_numbers(cells: Tensor, kind: ColumnSpec, pile: float | None = None) -> ColumnTransform:
    """`pile` is one that has been set apart already."""
    if cells.isnan().any():
        return PointMassColumn.fit(cells, None, kind)
    values, counts = thin(cells, PROBED_ROWS).unique(return_counts=True)
    if pile is None and len(values) > PILED_VALUES:
        (first, second), (index, _) = counts.topk(2)
        if first > PILE_SHARE * counts.sum() and first > PILE_RATIO * second:
            return PointMassColumn.fit(cells, values[index].item(), kind)
    return QuantileColumn.fit(cells, kind, thinned=True)


def _knots_of_means(means: Tensor) -> Tensor:
    """Which of its lower, middle and upper rank each has. Its mass spreads to its neighbours."""
    gaps = nn.functional.pad(means.diff(), (1, 1), value=math.inf)
    chasms = nn.functional.pad(
        gaps[1:-1] > CHASM * torch.maximum(gaps[:-2], gaps[2:]), (1, 1), value=True
    )
    return torch.stack([chasms[:-1], torch.ones_like(chasms[1:]), chasms[1:]], 1)


def _spread(values: Tensor, shares: Tensor, exact: Tensor, used: Tensor) -> Tensor:
    """By how much each exact value's rank moves, as the mass of the means spreads past it."""
    passed, own, used = (shares * ~exact).cumsum(0), shares[~exact, None], used[~exact]
    ranks = passed[~exact, None] - own * own.new_tensor([1, 0.5, 0])
    knots = values[~exact].repeat_interleave(used.sum(1))
    return interpolate(values[exact], knots, ranks[used]) - passed[exact]


def describe_column(margin: ColumnTransform) -> list[Any]:
    return [margin.tag, margin.layout]


def build_column(description: list[Any]) -> ColumnTransform:
    """An unfitted one, which can take the state of the one described."""
    name, layout = description
    kinds = {
        kind.tag: kind for kind in (QuantileColumn, PointMassColumn, OneHotColumn, OrdinalColumn)
    }
    margin: ColumnTransform = kinds[name](**layout)
    return margin


def interpolate(x: Tensor, knots: Tensor, values: Tensor) -> Tensor:
    """Piecewise linear between rising knots, which may repeat, and constant beyond them."""
    right = torch.searchsorted(knots, x.contiguous()).clamp(1, knots.shape[0] - 1)
    low, high = knots[right - 1], knots[right]
    share = ((x - low) / (high - low).clamp_min(torch.finfo(x.dtype).tiny)).clamp(0, 1)
    return torch.lerp(values[right - 1], values[right], share)
