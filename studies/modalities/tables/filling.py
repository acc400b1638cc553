"""A data frame or a file with its empty cells filled, and every other cell as it was."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from studies.data.schema import Column, Schema
from studies.errors import InputError
from studies.files import replacing, write
from studies.modalities.tables.files import from_frame
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.raw_table import RawTable, most_rows
from studies.modalities.tables.restoring import values_of
from studies.modalities.tables.samples import read_beside
from studies.modalities.tables.table import find, read_cells
from studies.modalities.tables.totals import without_totals
from studies.modalities.tables.write import as_fields
from studies.modalities.transfer import Filling

BLOCK_ROWS = 4_096
UNFILLED = ("identifier", "text")
TEXT_FILES = (".csv", ".tsv", ".tab", ".txt", ".dat")
Fills = dict[Any, tuple[Column, NDArray[np.intp], Cells]]
"""By the table's own name of a column: the model's column, the rows' positions and their cells."""


def fill(schema: Schema, data: Any, request: Filling) -> pd.DataFrame | None:
    if request.output is None:
        if not isinstance(data, pd.DataFrame):
            raise InputError(f"fill takes a data frame, got {type(data).__name__}")
        return _fill_frame(schema, data, request, "the data frame")
    suffix = data.suffix.lower()
    if not data.is_file():
        raise InputError(f"{data} does not exist; give the table to fill")
    if suffix not in (*TEXT_FILES, ".parquet", ".pq"):
        raise InputError(f"only CSV and Parquet files can be filled; save {data} as one of those")
    if request.output.suffix.lower() != suffix:
        raise InputError(f"the result is a copy of {data}, so -o needs a {suffix} file")
    (_fill_text if suffix in TEXT_FILES else _fill_parquet)(schema, data, request.output, request)
    return None


def _fills(schema: Schema, sheet: RawTable, request: Filling) -> Fills:
    names = [column.name for column in schema.columns]
    asked = (
        names
        if request.columns is None
        else [find(one, names, "the model") for one in request.columns]
    )
    for column in schema.columns if request.columns is not None else ():
        if column.name in asked and column.kind in UNFILLED:
            raise InputError(f"nothing is learned of the {column.kind} {column.name}; leave it out")
    cells, empty, found = read_cells(sheet, schema)
    columns = schema.columns if sheet.typed else _as_spelt(schema.columns, found, np.all(empty, 0))
    wanted = empty & [one.name in asked and one.kind not in UNFILLED for one in schema.columns]
    unknown = (cells < 0) & [bool(column.categories) for column in schema.columns]
    gaps = np.array([np.nan if one.gap is None else one.gap for one in schema.columns])
    known = ~(
        wanted
        | unknown
        | (empty & np.isnan(gaps) & [bool(one.categories) for one in schema.columns])
    )
    cells = np.where(empty, gaps, np.where(unknown, np.nan, cells))
    rows = np.flatnonzero(wanted.any(1))
    for block in np.array_split(rows, 1 + len(rows) // BLOCK_ROWS):
        cells[block] = request.fill(cells[block], known[block], wanted[block], gaps)
    wanted &= ~(np.isnan(cells) | (cells == gaps))  # A rule may leave a cell empty.
    return {
        find(column.name, sheet.frame.columns, sheet.origin): (column, rows, cells[rows, index])
        for index, column in enumerate(columns)
        if len(rows := np.flatnonzero(wanted[:, index]))
    }


def _as_spelt(
    columns: Sequence[Column], found: Sequence[Column], blank: NDArray[np.bool_]
) -> list[Column]:
    """The model's columns, with numbers, dates and truth written as the file to fill has them."""

    def has_decimals(own: Column) -> bool:
        return own.kind == "number" and (own.scale > 1 or not own.step)

    marks = {
        own.spelling.mark
        for own, none in zip(found, blank, strict=True)
        if has_decimals(own) and not none
    }
    spelt = []
    for column, own, none in zip(columns, found, blank, strict=True):
        spelling = column.spelling if none else own.spelling
        if column.categories:
            spelling = replace(column.spelling, truth=spelling.truth)
        elif len(marks) == 1 and spelling.mark not in marks:
            spelling = replace(spelling, mark=min(marks), grouping="")
        if not column.step or 10**spelling.decimals < column.scale:  # No digit is cut off.
            spelling = replace(spelling, decimals=0)
        spelt.append(replace(column, spelling=spelling))
    return spelt


def _fill_frame(schema: Schema, frame: pd.DataFrame, request: Filling, origin: str) -> pd.DataFrame:
    parts: dict[Any, list[tuple[Column, NDArray[np.intp], Cells]]] = {}
    most = most_rows(frame.shape[1], origin)
    for start in range(0, len(frame), most):
        sheet = from_frame(frame.iloc[start : start + most], origin)
        for name, (column, rows, cells) in _fills(schema, sheet, request).items():
            parts.setdefault(name, []).append((column, start + rows, cells))
    filled = frame.copy()
    for name, own in parts.items():
        rows, cells = (
            np.concatenate([one[1] for one in own]),
            np.concatenate([one[2] for one in own]),
        )
        filled[name] = _merged(frame[name], own[0][0], rows, cells)
    return filled


def _merged(series: pd.Series, column: Column, rows: NDArray[np.intp], cells: Cells) -> pd.Series:
    """In the series' own dtype, unless it has no value at all to say which that is."""
    values, dtype = values_of(column, cells).astype(object).to_numpy(), series.dtype
    if (
        pd.api.types.infer_dtype(series) == "string"
        and series.notna().any()
        and not isinstance(values[0], str)
    ):
        values = np.array([row[0] for row in csv.reader(as_fields(column, cells, ","))], object)
    merged = series.astype(object).to_numpy(copy=True)
    merged[rows] = values
    result = pd.Series(merged, series.index)
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = pd.CategoricalDtype([*dict.fromkeys([*dtype.categories, *values])], dtype.ordered)
    elif series.isna().all():
        return result.infer_objects()
    try:
        return result.astype(dtype)
    except (TypeError, ValueError):  # Such as 2.5, where all other cells happen to be whole.
        return result.infer_objects()


def _fill_parquet(schema: Schema, path: Path, output: Path, request: Filling) -> None:
    try:
        table = pq.read_table(path)
    except pa.ArrowException as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}); save it again") from error
    frame = table.to_pandas(integer_object_nulls=True, ignore_metadata=True)
    filled = _fill_frame(schema, frame, request, str(path))
    for index, name in enumerate(table.column_names):
        if filled[name].count() > frame[name].count():
            values = pa.array(filled[name], from_pandas=True)
            with suppress(pa.ArrowException):  # Else its own type cannot hold them.
                values = values.cast(table.field(index).type)
            table = table.set_column(index, table.field(index).with_type(values.type), values)
    with replacing(output) as file:
        pq.write_table(table, file)


def _fill_text(schema: Schema, path: Path, output: Path, request: Filling) -> None:
    """Only the empty fields are written anew, so titles, quotes and spaces stay."""
    sheet = without_totals(read_beside(path, schema))
    if sheet.share < 1:
        raise InputError(
            f"a text file to fill may have {most_rows(sheet.frame.shape[1], str(path)):,} rows of "
            f"so many columns, but {path} has more; split it, or save it as Parquet"
        )
    separator, numbers = sheet.dialect.separator, sheet.frame.index.get_level_values(1).to_numpy()
    by_line: dict[int, dict[int, str]] = {}
    for name, (column, rows, cells) in _fills(schema, sheet, request).items():
        for number, text in zip(
            numbers[rows].tolist(), as_fields(column, cells, separator), strict=True
        ):
            by_line.setdefault(number, {})[sheet.positions[name]] = text
    with path.open(encoding=sheet.dialect.encoding, newline="") as file:
        lines = file.readlines()
    text, starts = "".join(lines), [0, *accumulate(map(len, lines))]
    field = re.compile(rf'( *)("(?:[^"]|"")*")?[^{re.escape(separator)}\r\n]*')
    pieces, done = [], 0
    for number, new in sorted(by_line.items()):
        at = starts[number - 1]
        for position in range(max(new) + 1):
            match = field.match(text, at + bool(position))
            assert match is not None
            if position in new:
                pieces += [text[done : match.end(1)], new[position]]
                done = match.end()
            at = match.end()
    write(output, "".join([*pieces, text[done:]]).encode(sheet.dialect.encoding, "replace"))
