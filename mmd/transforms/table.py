"""A table's cells as points, and back: one transform for each column."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

import torch
from torch import Tensor, nn

from mmd.transforms.base import Transform
from mmd.transforms.columns import (
    HOT,
    ColumnSpec,
    ColumnTransform,
    OneHotColumn,
    OrdinalColumn,
    describe_column,
    fit_numbers,
)

MOST_ONE_HOT = 60  # Categories. A column with more has one coordinate.
MOST_COORDINATES = 512  # Past this, so have the columns with the most categories.


class TableTransform(Transform):
    """A table's (N, C) float64 cells, with one `ColumnTransform` a column."""

    calibrates = True
    block_rows = 16_000  # Each column is decoded apart, which only long blocks repay.
    groups: Tensor
    free: Tensor

    def __init__(self, margins: Sequence[ColumnTransform]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(margins)
        self.sizes = [margin.size for margin in margins]
        self.categorical = [isinstance(margin, OneHotColumn | OrdinalColumn) for margin in margins]
        spans = zip(margins, torch.arange(sum(self.sizes)).split(self.sizes), strict=True)
        one_hot = [span for margin, span in spans if isinstance(margin, OneHotColumn)]
        # The coordinates of each one-hot column, padded with its last.
        groups = torch.zeros(len(one_hot), max(map(len, one_hot), default=0), dtype=torch.long)
        for row, span in zip(groups, one_hot, strict=True):
            row.fill_(span[-1])[: len(span)] = span
        free = torch.ones(sum(self.sizes)).index_fill_(0, groups.flatten(), 0)
        self.register_buffer("groups", groups, persistent=False)
        self.register_buffer("free", free, persistent=False)

    @property
    def margins(self) -> list[ColumnTransform]:
        return cast(list[ColumnTransform], list(self.parts))

    @classmethod
    def fit(cls, cells: Tensor, kinds: Sequence[ColumnSpec]) -> "TableTransform":
        margins: dict[int, ColumnTransform] = {}
        room = MOST_COORDINATES - len(kinds)
        for index, kind in sorted(enumerate(kinds), key=lambda pair: pair[1].categories):
            column = cells[:, index].contiguous()
            if not kind.categories:
                margins[index] = fit_numbers(column, kind)
            elif 2 < kind.categories <= min(MOST_ONE_HOT, room):
                margins[index] = OneHotColumn.fit(column, kind.categories)
                room -= kind.categories - 1
            else:
                others = None
                if margins and kind.categories > 2:
                    others = cls([*margins.values()]).encode(cells[:, [*margins]])
                margins[index] = OrdinalColumn.fit(column, kind.categories, others)
        return cls([margins[index] for index in range(len(kinds))])

    def layout(self) -> dict[str, Any]:
        margins = [describe_column(margin) for margin in self.margins]
        return {"margins": margins, "rules": [*map(asdict, self.rules.rules)]}

    def encode(self, values: Tensor) -> Tensor:
        pairs = zip(self.margins, values.unbind(1), strict=True)
        # A column that no training row left empty has no place for a gap, but its middle.
        return torch.cat([margin.encode(cells).float() for margin, cells in pairs], 1).nan_to_num_()

    def forward(self, points: Tensor) -> Tensor:
        pairs = zip(self.margins, points.split(self.sizes, 1), strict=True)
        cells = torch.stack([margin(coordinates) for margin, coordinates in pairs], 1)
        # What has diverged must not pass for a row with missing values.
        return torch.where(points.sum(1, keepdim=True).isfinite(), cells, math.inf)

    def snap(self, points: Tensor) -> Tensor:
        """Each one-hot column at its nearest category. The gradient passes straight through."""
        if not len(self.groups):
            return points
        grouped = points.index_select(1, self.groups.flatten()).unflatten(1, self.groups.shape)
        winners = torch.minimum(self.groups[:, 0] + grouped.max(2).indices, self.groups[:, -1])
        return (points * self.free).scatter_(1, winners, HOT)

    def calibrate(self, points: Tensor) -> None:
        for margin, coordinates in zip(self.margins, points.split(self.sizes, 1), strict=True):
            margin.calibrate(coordinates)

    def is_valid(self, values: Tensor) -> bool:
        return not values.isinf().any()  # NaN is a missing value.

    def conform(self, drawn: Tensor, points: Tensor) -> Tensor:
        """Calibrated as a model's would be, which makes of a Gaussian a Gaussian copula."""
        (fitted := copy.deepcopy(self)).calibrate(drawn)
        return fitted.forward(drawn)

    def own_axes(self, values: Tensor) -> list[int]:
        """Those with two different numbers count, which no identifier or free text has."""
        low, high = values.nan_to_num(torch.inf).amin(0), values.nan_to_num(-torch.inf).amax(0)
        varied: list[int] = (low < high).nonzero().flatten().tolist()
        return varied if len(varied) == 2 and not any(self.categorical[i] for i in varied) else []
