"""What the cells of one column must be, in samples that are drawn under a condition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

COMPARISONS = {"<=": torch.le, ">=": torch.ge, "<": torch.lt, ">": torch.gt}


@dataclass(frozen=True)
class Condition:
    """NaN stands for a missing number."""

    values: tuple[float, ...] | None = None
    """It must be one of these, unless there are none."""
    excluded: tuple[float, ...] = ()
    bounds: tuple[tuple[str, float], ...] = ()
    """Each is one of `COMPARISONS`, and a number."""
    precision: torch.dtype = torch.float64
    """The column's own, in which a float32's 0.1 is 0.1."""

    def meets(self, cells: Tensor) -> Tensor:
        cells = cells.to(self.precision)

        def among(values: tuple[float, ...]) -> Tensor:
            gap = cells.isnan() & any(map(math.isnan, values))
            return torch.isin(cells, cells.new_tensor(values)) | gap

        met = (
            ~among(self.excluded)
            if self.values is None
            else among(self.values) & ~among(self.excluded)
        )
        for comparison, bound in self.bounds:
            met &= COMPARISONS[comparison](cells, cells.new_tensor(bound))
        return met


Conditions = Mapping[int, Condition]
"""By the column's index."""
