"""From a model's cells back to a data frame with the columns and types of the user's table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from studies.data.schema import Column
from studies.modalities.tables import stand_ins
from studies.modalities.tables.formatting import spell
from studies.modalities.tables.parsing import Cells

PLACEHOLDER = "[text]"
TEXTUAL = ("text", "object", "str", "string")


def restore(columns: Sequence[Column], cells: Cells, start: int = 0) -> pd.DataFrame:
    """`start` is the number of the first row, from which identifiers and the index count."""
    by_column = np.ascontiguousarray(cells.T)
    pairs = zip(columns, by_column, strict=True)
    frame = pd.DataFrame({column.name: values_of(column, own, start) for column, own in pairs})
    return frame.set_axis(pd.RangeIndex(start, start + len(frame)))


def values_of(column: Column, cells: Cells, start: int = 0) -> pd.Series:
    if column.categories:
        return _categories(column).take(cells.astype(np.intp)).reset_index(drop=True)
    missing, kind, dtype = np.isnan(cells), column.kind, column.dtype
    numbers = pd.Series(np.arange(start + 1, start + 1 + len(cells)))
    if kind == "text":
        values = pd.Series(PLACEHOLDER, numbers.index)
    elif kind == "identifier" and isinstance(column.fresh, int):
        numbers += column.fresh
        values = (
            stand_ins.make(column.stand_in, numbers.to_numpy())
            if column.stand_in
            else numbers.astype(dtype)
        )
    elif kind == "identifier":
        values = column.fresh + numbers.astype(str)
    elif dtype in TEXTUAL:
        values = spell(column, cells).to_pandas()
    elif kind == "date" and is_number(dtype):
        return spell(column, cells).cast("int64").to_pandas().astype(dtype)
    elif kind in ("date", "duration"):
        values = _moments(column, np.nan_to_num(cells).round().astype(np.int64))
    else:
        return pd.Series(cells).astype(dtype)
    values = values.mask(missing) if missing.any() else values
    return _as_text(values, dtype) if dtype in (*TEXTUAL, "category") else values


def is_number(dtype: str) -> bool:
    return dtype.lower().startswith(("int", "uint", "float"))


def _categories(column: Column) -> pd.Series:
    names = list(column.categories)
    if column.dtype == "category":
        dtype = pd.CategoricalDtype([name for name in names if name is not None], column.ordered)
        return pd.Series(names, dtype=dtype)
    series = pd.Series(names, dtype=object)
    return (
        _as_text(series, column.dtype) if column.dtype in TEXTUAL else series.astype(column.dtype)
    )


def _as_text(values: pd.Series, dtype: str) -> pd.Series:
    return values.infer_objects() if dtype in ("text", "str") else values.astype(dtype)


def _moments(column: Column, ticks: np.ndarray) -> pd.Series:
    if column.kind == "duration":
        return pd.Series(ticks.view("timedelta64[us]")).astype(column.dtype)
    moments = ticks.view("datetime64[us]")
    if column.calendar == "month":
        moments = moments.astype("datetime64[M]").astype(moments.dtype)
    values = pd.Series(moments)
    if column.dtype == "date":
        return values.dt.date
    if zone := getattr(pd.api.types.pandas_dtype(column.dtype), "tz", None):
        summer = np.zeros(len(values), bool)
        values = values.dt.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    return values.astype(column.dtype)
