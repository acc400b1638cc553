"""A table as it was read, which can still say where each of its rows came from."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from studies.data.schema import Dialect
from studies.data.splits import MOST_ROWS
from studies.errors import InputError
from studies.modalities.transfer import Raw

MAX_COLUMNS = 1_000
MOST_CELLS = 5_000_000  # Of a longer table, a random part is held as it was read.


class Whole(NamedTuple):
    """A source of about so many `rows`, which `blocks` reads again, a block at a time."""

    rows: int
    blocks: Callable[[], Iterator["RawTable"]]


class CellError(InputError):
    number: int
    """Of the cell's line or row."""


@dataclass(frozen=True, kw_only=True)
class RawTable(Raw):
    noun = "a table"
    frame: pd.DataFrame
    """Indexed by `places`."""
    typed: bool
    """Whether the source has types. If not, all cells are text."""
    in_memory: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    arrow: dict[Any, pa.DataType] = field(default_factory=dict)
    """The columns' Arrow types, where the source has them."""
    positions: dict[Any, int] = field(default_factory=dict)
    """Of each column among the cells of a line."""
    padded: dict[Any, dict[str, str]] = field(default_factory=dict)
    """In each column, the words that always had spaces after them, and how they were written."""
    share: float = 1.0
    """Of the source's rows, that were read."""
    whole: Whole | None = None
    """Where those are not all."""


def places(origin: str, unit: str, numbers: object) -> pd.MultiIndex:
    return pd.MultiIndex.from_product([[f"{origin}, {unit}"], numbers])


def cell_error(cells: pd.Series, position: int, problem: str) -> InputError:
    where, number = cells.index[position]
    value = str(cells.iloc[position])[:60]
    error = CellError(f"{where} {number}, column {cells.name!r}: {value!r} {problem}")
    error.number = number
    return error


def column_option(name: object, kind: str) -> str:
    """As it is typed in a shell."""
    return f"--column {shlex.quote(f'{name}={kind}')}"


def most_rows(columns: int, origin: str) -> int:
    if not 0 < columns <= MAX_COLUMNS:
        raise InputError(
            f"a table may have from 1 to {MAX_COLUMNS:,} columns, but {origin} has {columns:,}"
            + "; leave some out, or save numbers as a .npy array" * bool(columns)
        )
    return min(MOST_ROWS, MOST_CELLS // columns)


def check_size(path: Path, limit: int, size: int = 0) -> None:
    """`size` is what has been unpacked of it so far."""
    if (size := max(size, path.stat().st_size)) > limit:
        raise InputError(
            f"a {path.suffix} file may hold {limit / 1e6:,.0f} MB, but {path} holds "
            f"{size / 1e6:,.0f} or more; save it as Parquet, which has no limit"
        )
