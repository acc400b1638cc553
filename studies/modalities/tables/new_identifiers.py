"""New identifiers: none is a real one, and those of two seeds never meet."""

from dataclasses import replace

import numpy as np
import pandas as pd

from studies.data.schema import Column

PREFIX = "synthetic-"
STRIDE = 10**9  # The most samples of one seed.
LEAST_STRIDE = 100
SEEDS = {8: 1, 16: 8, 32: 2_048}  # That an integer type of so many bits has room for.


def prefixed(column: Column, real: pd.Series | None) -> Column:
    prefix = PREFIX
    while real is not None and real.str.startswith(prefix).any():
        prefix = f"new-{prefix}"
    dtype = column.dtype if column.dtype in ("object", "str", "string", "category") else "text"
    return replace(column, dtype=dtype, fresh=prefix, stride=STRIDE)


def numbered(column: Column, largest: int, gaps: bool) -> Column:
    """They count from a round number well above the real ones, since unread rows may go higher."""
    first, dtype = 10 ** len(str(2 * largest)), column.dtype
    if "int" not in dtype.lower():
        dtype = "float64" if "float" in dtype.lower() else "Int64" if gaps else "int64"
    elif (limits := np.iinfo(dtype.lower())).bits in SEEDS:
        if 2 * first > limits.max:
            first = int(str(largest)[0] + "9" * (len(str(largest)) - 1)) + 1
        if (stride := (int(limits.max) - first) // SEEDS[limits.bits]) >= LEAST_STRIDE:
            return replace(column, fresh=first, stride=stride)
        dtype = "int64" if dtype.islower() else "Int64"
    return replace(column, dtype=dtype, fresh=first, stride=STRIDE)


def for_draw(column: Column, count: int, seed: int) -> Column:
    """The column as it counts in these samples. A type that has no room for them is widened."""
    if column.kind != "identifier" or not column.stride:
        return column
    if isinstance(column.fresh, str):
        return replace(column, fresh=column.fresh + f"{seed}-" * bool(seed))
    first, floating = column.fresh + seed * column.stride, "float" in column.dtype
    room = 2**53 if floating else int(np.iinfo(column.dtype.lower()).max)
    if count <= column.stride and first + count <= room:
        return replace(column, fresh=first)
    wide = "int64" if column.dtype.islower() and not floating else "Int64"
    first = first if floating else (10 + seed) * STRIDE
    return replace(column, fresh=first, dtype=wide)
