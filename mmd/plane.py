"""Two coordinates in which rows can be seen: a table's two numbers, or else two principal axes."""

import torch
from torch import Tensor

from mmd.baselines import leading_axes
from mmd.codings import Coding, Columns
from mmd.distances import thin

ROWS = 5_000
CELLS = 40
OUTLYING = 0.002  # The share of rows that may lie beyond each edge.
BORDER = 0.08


class Plane:
    """Of the real rows it keeps only their `counts`, on a grid from `low` to `high`."""

    def __init__(self, coding: Coding, train: Tensor) -> None:
        self._coding, train = coding, thin(train, ROWS)
        self.columns: list[int] = []
        """Those of a table that are its coordinates, if any are."""
        if isinstance(coding, Columns):
            varied = varied_columns(train)
            if len(varied) == 2 and not any(coding.categorical[index] for index in varied):
                self.columns = varied
        self._mean, factor = leading_axes(coding.encode(train).flatten(1), 2)
        self._axes = torch.nn.functional.normalize(factor, dim=0)[:, [0, -1]]
        places = self.places(train)
        places = places[places.isfinite().all(1)] if places.isfinite().all(1).any() else places * 0
        ends = torch.tensor([OUTLYING, 1 - OUTLYING], dtype=torch.float64)
        low, high = places.nan_to_num().quantile(ends, 0)
        border = torch.where(high > low, BORDER * (high - low), 0.5)
        self.low, self.high = low - border, high + border
        cells = self.cells(train, CELLS)
        self.counts = (cells[:, 1] * CELLS + cells[:, 0]).bincount(None, CELLS**2).view(CELLS, -1)

    def places(self, rows: Tensor) -> Tensor:
        """(N, 2), with NaN for a missing number."""
        if self.columns:
            return rows[:, self.columns].double()
        places: Tensor = (self._coding.encode(rows).flatten(1) - self._mean) @ self._axes
        return places.double()

    def cells(self, rows: Tensor, side: int) -> Tensor:
        """The column and row, in a grid of this side, of those that lie on it."""
        cells = ((self.places(rows) - self.low) / (self.high - self.low) * side).floor()
        inside: Tensor = cells[((cells >= 0) & (cells < side)).all(1)]
        return inside.long()


def varied_columns(cells: Tensor) -> list[int]:
    """Those with two different numbers, which no identifier or free text has."""
    low, high = cells.nan_to_num(torch.inf).amin(0), cells.nan_to_num(-torch.inf).amax(0)
    return (low < high).nonzero().flatten().tolist()
