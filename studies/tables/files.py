"""CSV, Parquet and Excel files, and data frames, as sheets."""

import csv
import datetime
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import python_calamine

from studies.errors import InputError, suggestion
from studies.reading import Reading
from studies.splits import FEWEST_ROWS, subsample
from studies.tables.layout import HEAD_ROWS, Line, find_table
from studies.tables.sheet import MOST_CELLS, Sheet, most_rows, places

MAX_TEXT_BYTES = 10**10
MAX_WORKBOOK_BYTES = 2 * 10**8
SEPARATORS = "\t;|,"  # Of equally good ones the first wins, as a comma may be a decimal mark.


def read_text(path: Path, reading: Reading) -> Sheet:
    _check_size(path, MAX_TEXT_BYTES)
    with path.open("rb") as raw:
        # UTF-8, or what a byte-order mark says. Code pages look alike, so none is guessed.
        encoding = reading.encoding or json.detect_encoding(raw.read(4))
    try:
        with path.open(encoding=encoding, newline="") as file:
            count, separator = sum(1 for _ in file), _separator(file, path)
            return find_table(
                _lines(file, separator, path),
                origin=str(path),
                unit="line",
                count=count,
                header=reading.header,
                separator=separator,
            )
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 12) : error.end + 12].decode(encoding, "replace")
        raise InputError(
            f"{path} is not {encoding} text, near {near!r}; save it as CSV UTF-8, or give its "
            "code page: Excel in western Europe and the Americas writes --encoding cp1252"
        ) from error


def read_workbook(path: Path, reading: Reading) -> Sheet:
    _check_size(path, MAX_WORKBOOK_BYTES)
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            names = [str(name) for name in book.sheet_names]
            if reading.part and reading.part not in names:
                hint = suggestion(reading.part, names)
                raise InputError(f"{path} has no sheet {reading.part!r}; {hint}")
            grids = {
                name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                for name in ([reading.part] if reading.part else names)
            }
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}); save it again") from error
    if len(tables := [name for name, grid in grids.items() if len(grid) >= FEWEST_ROWS]) > 1:
        raise InputError(f"{path} has several tables ({', '.join(tables)}); choose with --part")
    name = max(grids, key=lambda name: len(grids[name]))
    lines = enumerate(([*map(_as_text, row)] for row in grids[name].to_numpy()), 1)
    origin = f"{path}, sheet {name}" if len(names) > 1 else str(path)
    return find_table(
        lines, origin=origin, unit="row", count=len(grids[name]), header=reading.header
    )


def read_parquet(path: Path, reading: Reading) -> Sheet:
    notes: list[str] = []
    try:
        with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
            width = len(file.schema_arrow)
            chosen = subsample(
                file.metadata.num_rows, most_rows(width, str(path)), str(path), notes
            )
            batches, start = [], 0
            for batch in file.iter_batches(MOST_CELLS // 8 // width):
                low, high = np.searchsorted(chosen, [start, start + len(batch)])
                batches.append(batch.take(chosen[low:high] - start))
                start += len(batch)
            table = pa.Table.from_batches(batches, file.schema_arrow)
        frame = table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}); save it again") from error
    if named := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(named)
    frame.index = places(str(path), "row", chosen + 1)
    return Sheet(origin=str(path), frame=frame, typed=True, notes=notes)


def from_frame(frame: pd.DataFrame, origin: str) -> Sheet:
    """Rows are named by their position, from 0. The index is no part of the data."""
    notes: list[str] = []
    chosen = subsample(len(frame), most_rows(frame.shape[1], origin), origin, notes)
    frame = frame.iloc[chosen].set_axis(places(origin, "row", chosen))
    return Sheet(origin=origin, frame=frame, typed=True, notes=notes)


READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), read_text),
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
    if path.suffix.lower() in (".txt", ".dat") and agreement(" ") > 0.9:
        return " "
    return max(shares, key=shares.__getitem__) if best > 0.2 else ","


def _lines(file: TextIO, separator: str, path: Path) -> Iterator[Line]:
    file.seek(0)
    if (first := file.read(1_000)).count("\0") > 1 or first.startswith(("PK\3\4", "PAR1\25")):
        raise InputError(f"{path} does not hold text; give it its own suffix, or give --encoding")
    file.seek(0)
    file.read(first.startswith("\ufeff"))
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quote is not closed where its cell ends ({error}); mend it"
        ) from error


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    # A workbook keeps 17 digits, of which the last two are the noise of its arithmetic.
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    # With a fourth decimal, a real 1.234 cannot be taken for a thousand.
    return text + "0" * (isinstance(cell, float) and text[-4:-3] == "." and "e" not in text)


def _check_size(path: Path, limit: int) -> None:
    if (size := path.stat().st_size) > limit:
        raise InputError(
            f"a {path.suffix} file may have {limit / 1e6:,.0f} MB, but {path} has "
            f"{size / 1e6:,.0f}; save it as Parquet, which has no limit"
        )
