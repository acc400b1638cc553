"""Types that hold ordinary values in another way: Python objects, and Arrow's own."""

import base64
from decimal import Decimal

import pandas as pd
import pyarrow as pa
from pandas.api import types

from studies.data.schema import Column

VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def without_views(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Arrow can neither take rows of these, nor match them."""
    return values.cast(VIEWS[values.type]) if values.type in VIEWS else values


def holder_of(series: pd.Series) -> str:
    """For `Column.holder`."""
    if isinstance(series.dtype, pd.ArrowDtype):
        return "arrow"
    if isinstance(series.dtype, pd.StringDtype) and str(series.dtype) == "string":
        return f"string[{series.dtype.storage}]"
    if isinstance(series.dtype, pd.PeriodDtype):
        return str(series.dtype)
    if isinstance(series.dtype, pd.SparseDtype):
        return f"Sparse[{series.dtype.subtype}]"
    if series.dtype == object:
        return "decimal" if types.infer_dtype(series) == "decimal" else "object"
    return ""


def pack(arrow: pa.DataType) -> str:
    """For `Column.arrow`, as Arrow's own form of a schema."""
    return base64.b64encode(pa.schema([("", arrow)]).serialize()).decode()


def as_arrow(column: Column, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """In the data's own Arrow type, if it had one. New identifiers may need a wider one."""
    if not column.arrow:
        return values
    wanted = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(column.arrow))).types[0]
    if column.kind in ("identifier", "text") and not _holds(wanted, values.type):
        return values
    if pa.types.is_time(wanted):
        values = pa.array(pd.to_timedelta(values.to_pandas())).cast(pa.duration("us"))
        values = values.cast(pa.int64()).cast(pa.time64("us"))
    return values.cast(wanted, safe=False)


def _holds(wanted: pa.DataType, made: pa.DataType) -> bool:
    if pa.types.is_integer(made) or pa.types.is_floating(made):
        return bool(wanted == made or (pa.types.is_integer(wanted) and wanted.bit_width == 64))
    return "string" in str(wanted) and not pa.types.is_dictionary(wanted)


def as_given(column: Column, series: pd.Series) -> pd.Series:
    """In the dtype of the data frame's column."""
    if column.holder == "arrow":
        values = as_arrow(column, pa.array(series, from_pandas=True))
        return pd.Series(pd.arrays.ArrowExtensionArray(values), series.index)
    if column.holder == "decimal":
        series = series.map(lambda value: Decimal(repr(float(value))), na_action="ignore")
    if column.holder in ("object", "decimal"):
        return series.astype(object).where(series.notna(), None)
    return series.astype(column.holder) if column.holder else series
