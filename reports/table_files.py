"""A table's samples as CSV, Parquet or Excel files, written a block at a time."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from studies.forms import Cell, Column
from studies.tables.dates import SECOND
from studies.tables.numbers import PLAIN
from studies.tables.restoring import restore
from studies.tables.spellings import Cells

MAX_WORKBOOK_ROWS = 1_048_575
FORMULA = re.compile(rf"(?!(?:{PLAIN}|[-+])\Z)(?:\s*[=+@-]|[\t\r])")
ROW_GROUP_CELLS = 2**21


def write_text(
    file: BinaryIO, columns: Sequence[Column], blocks: Iterable[Cells], separator: str = ","
) -> None:
    """UTF-8, with ISO dates. Text that a spreadsheet would run gets a quote before it."""
    harmless = [
        replace(
            column,
            name=str(_harmless(column.name)),
            categories=tuple(map(_harmless, column.categories)),
            dtype="text" if column.categories else column.dtype,
        )
        for column in columns
    ]
    for index, table in enumerate(_tables(harmless, blocks)):
        spelt = [_spelt(column, values) for column, values in zip(columns, table, strict=True)]
        options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=separator)
        pyarrow.csv.write_csv(pa.table(spelt, table.column_names), file, options)


def write_parquet(file: BinaryIO, columns: Sequence[Column], blocks: Iterable[Cells]) -> None:
    # Each row group leaves a footer entry in memory, so they are few and long.
    with pyarrow.parquet.ParquetWriter(file, _schema(columns)) as writer:
        group: list[pa.Table] = []
        for table in _tables(columns, blocks):
            group.append(table)
            if sum(map(len, group)) * len(columns) >= ROW_GROUP_CELLS:
                writer.write_table(pa.concat_tables(group))
                group.clear()
        if group:
            writer.write_table(pa.concat_tables(group))


def write_workbook(file: BinaryIO, columns: Sequence[Column], blocks: Iterable[Cells]) -> None:
    import xlsxwriter

    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "remove_timezone": True,
    }
    with xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Even {=...}.
        spellings = {"date": "yyyy-mm-dd hh:mm:ss", "duration": "[h]:mm:ss"}
        formats = [
            book.add_format(
                {"num_format": spellings.get(one.kind, "")[: 10 if one.calendar else 20]}
            )
            for one in columns
        ]
        sheet.write_row(0, 0, [str(column.name) for column in columns])
        rows = (
            row
            for table in _tables(columns, blocks)
            for row in zip(*table.to_pydict().values(), strict=True)
        )
        for number, row in enumerate(rows, 1):
            for index, cell in enumerate(row):
                sheet.write(number, index, cell, formats[index])


def _tables(columns: Sequence[Column], blocks: Iterable[Cells]) -> Iterable[pa.Table]:
    columns = [replace(column, name=str(column.name)) for column in columns]
    schema, start = _schema(columns), 0
    for cells in blocks:
        yield pa.Table.from_pandas(restore(columns, cells, start), schema, False, nthreads=1)
        start += len(cells)


def _schema(columns: Sequence[Column]) -> pa.Schema:
    """From a row in which nothing is missing, as a block may have a column that is all gaps."""
    named = [replace(column, name=str(column.name)) for column in columns]
    return pa.Schema.from_pandas(restore(named, np.zeros((1, len(named)))), preserve_index=False)


def _harmless(value: Cell) -> Cell:
    if value is None:
        return None
    return f"'{value}" if FORMULA.match(str(value)) else str(value)


def _spelt(column: Column, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(values.type):
        if column.calendar:
            return pc.local_timestamp(values).cast(pa.date32())
        if column.step and column.step % SECOND == 0:
            return values.cast(pa.timestamp("s", values.type.tz), safe=False)
    if pa.types.is_duration(values.type):
        return pa.array(values.to_pandas().astype(str).mask(values.is_null().to_numpy()))
    if pa.types.is_floating(values.type) and column.scale == 1 and column.step:
        # Arrow would drop the .0, and the column would be read back as integers.
        return pc.replace_substring_regex(values.cast(pa.string()), r"^(-?\d+)$", r"\1.0")
    return values
