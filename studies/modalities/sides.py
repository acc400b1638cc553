"""One of two data sets that are compared. Nothing in their coding knows which set a row is from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform
from studies.data.splits import subsample
from studies.errors import InputError

MOST_ROWS = 10_000  # A side. The test's time grows with the square of the rows.
MOST_VALUES = 2**24


@dataclass(frozen=True, kw_only=True)
class Side:
    points: Tensor
    describe: Callable[[int], dict[str, Any]]
    """A point's `place` in its source and, in a table, its `values`."""


def choose_rows(count: int, width: int, origin: str, notes: list[str]) -> Any:
    if count < 2:
        raise InputError(f"two rows are needed, but {origin} has {count}; give more data")
    return subsample(count, min(MOST_ROWS, MOST_VALUES // width), origin, notes)


def as_columns(cells: NDArray[Any], kinds: Sequence[ColumnSpec]) -> Tensor:
    pool = torch.from_numpy(cells)
    return TableTransform.fit(pool, kinds).encode(pool)
