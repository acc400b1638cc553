"""Two coordinates in which rows can be seen: a table's two numbers, or else two principal axes."""

import numpy as np
import torch
from torch import Tensor

from mmd.disclosure import Disclosure, Indices
from mmd.metrics.baselines import leading_axes
from mmd.nets.clusters import thin_people
from mmd.transforms.base import Transform

ROWS = 5_000
CELLS = 40
SQUARES = (1, 2, 4, 8, 20, 40)  # Their sides, in cells.
OUTLYING = 0.002  # The share of rows that may lie beyond each edge.
BORDER = 0.08


class Projection2D:
    """Of the real rows it keeps only their `counts`, on a grid from `low` to `high`.

    The rows of a cell that too few people are in are spread over a larger square around it.
    """

    def __init__(self, coding: Transform, train: Tensor, disclosure: Disclosure) -> None:
        self._coding = coding
        train, disclosure = thin_people(train, disclosure, ROWS)
        self.columns = coding.own_axes(train)
        """Those of a table that are its coordinates, if any are."""
        self._mean, factor = leading_axes(coding.encode(train).flatten(1), 2)
        self._axes = torch.nn.functional.normalize(factor, dim=0)[:, [0, -1]]
        places = self.places(train)
        known = places.isfinite().all(1)
        outlying = max(disclosure.least, round(2 * OUTLYING * len(train)))
        low = high = torch.zeros(2, dtype=torch.float64)
        if len((placed := disclosure.of(known.numpy())).firsts) >= disclosure.least:
            ends = Disclosure(placed.people, outlying).ends(places[known].numpy())
            low, high = map(torch.from_numpy, ends)
        border = torch.where(high > low, BORDER * (high - low), 0.5)
        self.low, self.high = low - border, high + border
        cells, inside = self._locate(train, CELLS)
        self.counts = _counts(cells[inside].long().numpy(), disclosure.of(inside.numpy()))

    def places(self, rows: Tensor) -> Tensor:
        """(N, 2), with NaN for a missing number."""
        if self.columns:
            return rows[:, self.columns].double()
        places: Tensor = (self._coding.encode(rows).flatten(1) - self._mean) @ self._axes
        return places.double()

    def cells(self, rows: Tensor, side: int) -> Tensor:
        """The column and row, in a grid of this side, of those that lie on it."""
        cells, inside = self._locate(rows, side)
        return cells[inside].long()

    def _locate(self, rows: Tensor, side: int) -> tuple[Tensor, Tensor]:
        cells = ((self.places(rows) - self.low) / (self.high - self.low) * side).floor()
        return cells, ((cells >= 0) & (cells < side)).all(1)


def _counts(cells: Indices, disclosure: Disclosure) -> Tensor:
    counts = np.zeros((CELLS, CELLS))
    for width in SQUARES:
        side = CELLS // width
        squares = cells[:, 1] // width * side + cells[:, 0] // width
        shown = disclosure.shared(squares, side**2)[squares]
        own = np.bincount(squares[shown], minlength=side**2).reshape(side, side)
        counts += own.repeat(width, 0).repeat(width, 1) / width**2
        cells, disclosure = cells[~shown], disclosure.of(~shown)
    return torch.from_numpy(counts)
