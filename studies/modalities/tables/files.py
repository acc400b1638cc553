"""CSV and Parquet files, and data frames, as sheets."""

import bz2
import csv
import gzip
import json
import lzma
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from studies.data.read_options import ReadOptions
from studies.data.splits import Indices, subsample
from studies.errors import InputError
from studies.modalities.tables.dtypes import VIEWS, without_views
from studies.modalities.tables.headers import Line
from studies.modalities.tables.layout import HEAD_ROWS, find_table
from studies.modalities.tables.raw_table import (
    MOST_CELLS,
    RawTable,
    Whole,
    check_size,
    most_rows,
    places,
)
from studies.modalities.tables.totals import without_totals
from studies.modalities.tables.workbooks import read_workbook
from studies.modalities.transfer import ReadRequest

MAX_TEXT_BYTES = 10**10
MAX_CELL_LENGTH = 2**24
SEPARATORS = "\t;|,"  # Of equally good ones the first wins, as a comma may be a decimal mark.
PACKINGS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_raw(request: ReadRequest) -> list[RawTable] | None:
    if isinstance(request.data, pd.DataFrame):
        return [without_totals(from_frame(request.data, request.name))]
    reader = READERS.get(request.suffix)
    return [without_totals(reader(request.data, request.reading))] if reader else None


def read_text(path: Path, reading: ReadOptions) -> RawTable:
    check_size(path, MAX_TEXT_BYTES)
    opener = PACKINGS.get(path.suffix.lower(), open)

    def lines() -> Iterator[Line]:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield from _lines(file, separator, path)

    try:
        with opener(path, "rb") as raw:
            # UTF-8, or what a byte-order mark says. Code pages look alike, so none is guessed.
            encoding = reading.encoding or json.detect_encoding(raw.read(4))
        with opener(path, "rt", encoding=encoding, newline="") as file:
            count = size = 0
            while read := file.readlines(2**22):
                count, size = count + len(read), size + 2**22
                check_size(path, MAX_TEXT_BYTES + 2**22, size)
            newline = "\r\n" if "\r\n" in np.atleast_1d(file.newlines) else "\n"
            separator = _separator(file, path)
        sheet = find_table(lines, origin=str(path), unit="line", count=count, header=reading.header)
        dialect = replace(sheet.dialect, separator=separator, encoding=encoding, newline=newline)
        return replace(sheet, dialect=dialect)
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}); pack it again") from error
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 12) : error.end + 12].decode(encoding, "replace")
        raise InputError(
            f"{path} is not {encoding} text, near {near!r}; save it as CSV UTF-8, or give its "
            "code page: Excel in western Europe and the Americas writes --encoding cp1252"
        ) from error


def read_parquet(path: Path, reading: ReadOptions) -> RawTable:
    notes: list[str] = []

    def opened() -> pq.ParquetFile:
        # In nanoseconds, Spark's and Impala's dates before 1677 would wrap around.
        return pq.ParquetFile(
            path, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit="us"
        )

    def batches(size: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        with opened() as file:
            start = 0
            for batch in file.iter_batches(size):
                yield start, batch.cast(schema)
                start += len(batch)

    def sheet(parts: list[pa.RecordBatch], rows: Indices) -> RawTable:
        frame = pa.Table.from_batches(parts, schema).to_pandas(integer_object_nulls=True)
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        frame.index = places(str(path), "row", rows + 1)
        arrow, share = {one.name: one.type for one in given}, min(1, most / max(1, count))
        return RawTable(origin=str(path), frame=frame, typed=True, arrow=arrow, share=share)

    def blocks() -> Iterator[RawTable]:
        return (sheet([batch], start + np.arange(len(batch))) for start, batch in batches(most))

    try:
        with opened() as file:
            given, count = file.schema_arrow, file.metadata.num_rows
        fields = [one.with_type(VIEWS.get(one.type, one.type)) for one in given]
        schema, most = pa.schema(fields, given.metadata), most_rows(len(given), str(path))
        chosen, parts = subsample(count, most, str(path), notes), []
        for start, batch in batches(MOST_CELLS // 8 // len(given)):
            low, high = np.searchsorted(chosen, [start, start + len(batch)])
            parts.append(batch.take(chosen[low:high] - start))
        whole = Whole(count, blocks) if count > most else None
        return replace(sheet(parts, chosen), whole=whole, notes=notes)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}); save it again") from error


def from_frame(frame: pd.DataFrame, origin: str) -> RawTable:
    """Rows are named by their position, from 0. The index is no part of the data."""
    notes: list[str] = []
    chosen = subsample(len(frame), most := most_rows(frame.shape[1], origin), origin, notes)
    frame, arrow = frame.copy(deep=False), {}
    for index, (name, series) in enumerate(frame.items()):
        if isinstance(series.dtype, pd.ArrowDtype):
            arrow[name] = (values := series.array.__arrow_array__()).type
            frame.isetitem(index, pd.arrays.ArrowExtensionArray(without_views(values)))

    def sheet(rows: Indices) -> RawTable:
        return RawTable(
            origin=origin,
            frame=frame.iloc[rows].set_axis(places(origin, "row", rows)),
            typed=True,
            in_memory=True,
            arrow=arrow,
            share=len(chosen) / max(1, len(frame)),
        )

    def blocks() -> Iterator[RawTable]:
        return map(sheet, np.array_split(np.arange(len(frame)), 1 + len(frame) // most))

    whole = Whole(len(frame), blocks) if len(frame) > most else None
    return replace(sheet(chosen), whole=whole, notes=notes)


READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat", *PACKINGS), read_text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
}


def _separator(file: TextIO, path: Path) -> str:
    """The one that gives the most of the first rows the same number of cells, above one."""

    def agreement(separator: str) -> float:
        widths: Counter[int] = Counter()
        try:
            for _, cells in islice(_lines(file, separator, path), HEAD_ROWS):
                widths[len(cells)] += any(cells)
        except InputError:
            pass
        return max((n for width, n in widths.items() if width > 1), default=0) / max(
            1, widths.total()
        )

    shares = {separator: agreement(separator) for separator in SEPARATORS}
    best = max(shares.values())
    if best > 0.5:
        return next(separator for separator, share in shares.items() if share >= 0.9 * best)
    if {".txt", ".dat"} & {*map(str.lower, path.suffixes[-2:])} and agreement(" ") > 0.9:
        return " "
    return max(shares, key=shares.__getitem__) if best > 0.2 else ","


def _lines(file: TextIO, separator: str, path: Path) -> Iterator[Line]:
    file.seek(0)
    if (first := file.read(1_000)).count("\0") > 1 or first.startswith(("PK\3\4", "PAR1\25")):
        raise InputError(f"{path} does not hold text; give it its own suffix, or give --encoding")
    file.seek(0)
    file.read(first.startswith("\ufeff"))
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    start, usual_limit = 1, csv.field_size_limit(MAX_CELL_LENGTH)
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{path}, line {start}: a cell may have {MAX_CELL_LENGTH:,} characters, but this "
                "has more; shorten it, or close its quote"
            ) from error
        raise InputError(
            f"{path}, line {start}: a quote is not closed where its cell ends ({error}); mend it"
        ) from error
    finally:
        csv.field_size_limit(usual_limit)
