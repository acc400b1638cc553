"""Codings: between a user's values and the points, of about unit scale, on which nets train."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

from mmd.transforms.columns import (
    HOT,
    ColumnSpec,
    ColumnTransform,
    OneHotColumn,
    OrdinalColumn,
    build_column,
    describe_column,
    fit_numbers,
)

MOST_ONE_HOT = 60  # Categories. A column with more has one coordinate.
MOST_COORDINATES = 512  # Past this, so have the columns with the most categories.


class Transform(nn.Module):
    """The coding of values that are points already, such as pixels in [0, 1]."""

    def layout(self) -> dict[str, Any]:
        """What `build_transform` needs to make one that takes this one's state."""
        return {}

    def encode(self, values: Tensor) -> Tensor:
        return values

    def forward(self, points: Tensor) -> Tensor:
        return points

    def snap(self, points: Tensor) -> Tensor:
        """A generator's outputs, as the kernel should see them."""
        return points


class RangeTransform(Transform):
    """An array of any scale, as points in [0, 1]. Whole numbers come back whole."""

    low: Tensor
    span: Tensor

    def __init__(self, ranges: int, whole: bool) -> None:
        super().__init__()
        self.whole = whole
        self.register_buffer("low", torch.zeros(ranges, dtype=torch.float64))
        self.register_buffer("span", torch.ones(ranges, dtype=torch.float64))

    @classmethod
    def fit(cls, values: Tensor, whole: bool) -> "RangeTransform":
        """The columns of a matrix have a range each. The cells of a field share one."""
        low, high = values.aminmax(dim=0) if values.ndim == 2 else values.aminmax()
        coding = cls(low.numel(), whole)
        coding.low.copy_(low)
        coding.span.copy_(torch.where(high > low, high.double() - low.double(), 1))
        return coding

    def layout(self) -> dict[str, Any]:
        return {"ranges": len(self.low), "whole": self.whole}

    def encode(self, values: Tensor) -> Tensor:
        return torch.cat([((part - self.low) / self.span).float() for part in values.split(1_024)])

    def forward(self, points: Tensor) -> Tensor:
        values = self.low + points * self.span
        return values.round() if self.whole else values


class TableTransform(Transform):
    """A table's (N, C) float64 cells, with one `ColumnTransform` a column."""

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
        return {"margins": [describe_column(margin) for margin in self.margins]}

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


def build_transform(layout: Mapping[str, Any]) -> Transform:
    if "margins" in layout:
        return TableTransform([build_column(description) for description in layout["margins"]])
    return RangeTransform(**layout) if layout else Transform()
