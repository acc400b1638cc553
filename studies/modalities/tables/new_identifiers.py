"""New identifiers. None comes from a real one, and keys of two seeds never meet."""

from dataclasses import replace

import numpy as np
import pandas as pd

from studies.data.schema import Column
from studies.modalities.tables import stand_ins
from studies.modalities.tables.stand_ins import STRIDE

PREFIX = "synthetic-"
LEAST_STRIDE = 100
SEEDS = {8: 1, 16: 8, 32: 2_048}  # That an integer type of so many bits has room for.


def as_text(column: Column, real: pd.Series | None) -> Column:
    """Stand-ins of the real ones' shape, or else a prefix and a count."""
    dtype = column.dtype if column.dtype in ("object", "str", "string", "category") else "text"
    column, prefix = replace(column, dtype=dtype, stride=STRIDE), PREFIX
    real = pd.Series(dtype="string") if real is None else real.dropna()
    if column.kind == "identifier" and len(real):
        if kind := stand_ins.kind_of(column.name, real):
            return replace(column, fresh=0, stand_in=kind)
        if key := stand_ins.key_parts(real):
            return replace(column, fresh=_above(key[1]), stand_in=stand_ins.KEY + key[0])
    while real.str.startswith(prefix).any():
        prefix = f"new-{prefix}"
    return replace(column, fresh=prefix)


def _above(largest: int) -> int:
    """A round number well above the real ones, since unread rows may go higher."""
    return int(10 ** len(str(2 * largest)))


def numbered(column: Column, largest: int, gaps: bool) -> Column:
    first, dtype = _above(largest), column.dtype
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
    if column.stand_in:
        return replace(column, fresh=first)
    room = 2**53 if floating else int(np.iinfo(column.dtype.lower()).max)
    if count <= column.stride and first + count <= room:
        return replace(column, fresh=first)
    wide = "int64" if column.dtype.islower() and not floating else "Int64"
    first = first if floating else (10 + seed) * STRIDE
    return replace(column, fresh=first, dtype=wide)
