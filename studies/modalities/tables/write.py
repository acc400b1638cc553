"""A table's samples as CSV, Parquet or Excel files, written a block at a time."""

import datetime
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from studies.data.schema import Column, Dialect
from studies.modalities.tables.dates import SECOND
from studies.modalities.tables.dtypes import as_arrow
from studies.modalities.tables.formatting import spell, spell_numbers
from studies.modalities.tables.numbers import PLAIN
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.restoring import TEXTUAL, is_number, restore, values_of

MAX_WORKBOOK_ROWS = 1_048_575
FORMULA = re.compile(rf"(?!(?:{PLAIN}|[-+])\Z)(?:\s*[=+@-]|[\t\r])")
ROW_GROUP_CELLS = 2**21
FIRST_WORKBOOK_DAY = datetime.date(1900, 3, 1)  # Spreadsheets count earlier days wrongly, or not.
WORKBOOK_DIGITS = 15


def write_text(
    file: BinaryIO, columns: Sequence[Column], blocks: Iterable[Cells], dialect: Dialect
) -> None:
    """Text that a spreadsheet would run gets a quote before it."""
    separator, start = dialect.separator, 0
    words = [_words(column, separator) for column in columns]
    text = io.TextIOWrapper(file, dialect.encoding, "replace", newline="")
    if dialect.header:
        names = _quoted(pa.array([_harmless(one.name) for one in columns]), separator)
        text.write(separator.join(names.to_pylist()) + dialect.newline)
    for cells in blocks:
        spelt = [
            own.take(values.astype(np.intp))
            if len(own)
            else _spelt(column, values, start, separator)
            for column, own, values in zip(columns, words, cells.T.copy(), strict=True)
        ]
        lines = pc.binary_join_element_wise(*spelt, separator)
        if len(columns) == 1:  # An empty line would be no row.
            lines = pc.replace_substring_regex(lines, "^$", '""')
        text.write(dialect.newline.join([*lines.to_pylist(), ""]))
        start += len(cells)
    text.detach()


def as_fields(column: Column, cells: Cells, separator: str) -> list[str]:
    """Cells of one column, as `write_text` writes them."""
    words = _words(column, separator)
    spelt = words.take(cells.astype(np.intp)) if len(words) else _spelt(column, cells, 0, separator)
    return list(spelt.to_pylist())


def write_parquet(file: BinaryIO, columns: Sequence[Column], blocks: Iterable[Cells]) -> None:
    def typed(table: pa.Table) -> pa.Table:
        if not any(column.arrow for column in columns):
            return table
        return pa.table([*map(as_arrow, columns, table.columns)], table.column_names)

    # Each row group leaves a footer entry in memory, so they are few and long.
    with pyarrow.parquet.ParquetWriter(
        file, typed(_schema(columns).empty_table()).schema
    ) as writer:
        group: list[pa.Table] = []
        for table in map(typed, _tables(columns, blocks)):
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
    # Packed in memory, since a zip file that fails to be written complains again as it is freed.
    book = xlsxwriter.Workbook(packed := io.BytesIO(), options)
    sheet = book.add_worksheet()
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))  # Even {=...}.
    spellings = {"date": "yyyy-mm-dd hh:mm:ss", "duration": "[h]:mm:ss"}
    patterns = [spellings.get(one.kind, "") * (not is_number(one.dtype)) for one in columns]
    formats = [
        book.add_format({"num_format": pattern[: 10 if column.calendar else 20]})
        for column, pattern in zip(columns, patterns, strict=True)
    ]
    sheet.write_row(0, 0, [str(column.name) for column in columns])
    rows = (
        row
        for table in _tables(columns, blocks)
        for row in zip(*table.to_pydict().values(), strict=True)
    )
    for number, row in enumerate(rows, 1):
        for index, cell in enumerate(row):
            sheet.write(number, index, _for_workbook(cell, columns[index]), formats[index])
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    file.write(packed.getbuffer())


def _tables(columns: Sequence[Column], blocks: Iterable[Cells]) -> Iterable[pa.Table]:
    columns = [replace(column, name=str(column.name)) for column in columns]
    schema, start = _schema(columns), 0
    for cells in blocks:
        yield pa.Table.from_pandas(restore(columns, cells, start), schema, False, nthreads=1)
        start += len(cells)


def _schema(columns: Sequence[Column]) -> pa.Schema:
    """From a row in which nothing is missing, as a block may have a column that is all gaps."""
    named = [
        replace(one, name=str(one.name), dtype="text" if _is_fresh_category(one) else one.dtype)
        for one in columns
    ]
    return pa.Schema.from_pandas(restore(named, np.zeros((1, len(named)))), preserve_index=False)


def _is_fresh_category(column: Column) -> bool:
    return column.dtype == "category" and not column.categories


def _for_workbook(cell: Any, column: Column) -> Any:
    """As text, where a spreadsheet's own number would be another."""
    if isinstance(cell, datetime.date):
        day = cell.date() if isinstance(cell, datetime.datetime) else cell
        return str(day if column.calendar else cell) if day < FIRST_WORKBOOK_DAY else cell
    return str(cell) if isinstance(cell, int) and abs(cell) >= 10**WORKBOOK_DIGITS else cell


def _harmless(value: object) -> str:
    return f"'{value}" if FORMULA.match(str(value)) else str(value)


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    needed = pc.match_substring_regex(text, rf'["\r\n{separator}]|^ ')
    if not pc.any(needed).as_py():
        return text
    inner = pc.replace_substring(text, '"', '""')
    return pc.if_else(needed, pc.binary_join_element_wise('"', inner, '"', ""), text)


def _words(column: Column, separator: str) -> pa.Array:
    """Its categories as they are written."""
    case = {"TRUE": str.upper, "true": str.lower}.get(column.spelling.truth, str)
    padded: dict[Any, str] = {word.strip(): word for word in column.spelling.padded}
    names = [
        column.spelling.gap if one is None else case(_harmless(padded.get(one, one)))
        for one in column.categories
    ]
    return _quoted(pa.array(names, pa.string()), separator)


def _spelt(column: Column, cells: Cells, start: int, separator: str) -> pa.Array:
    if column.kind in ("number", "integer"):
        narrow = pa.float64() if column.precision == "float64" else pa.float32()
        text = spell_numbers(column, pa.array(cells, from_pandas=True).cast(narrow, safe=False))
    elif column.spelling.pattern or (column.kind in ("date", "time") and column.dtype in TEXTUAL):
        text = spell(column, cells)
    else:
        text = _plainly(column, values_of(column, cells, start))
    return _quoted(text.fill_null(column.spelling.gap), separator)


def _plainly(column: Column, series: Any) -> pa.Array:
    if column.kind == "duration":
        series = series.astype(str).mask(series.isna())
    values = pa.table({"": series}).column(0).combine_chunks()
    if pa.types.is_timestamp(values.type):
        if column.calendar:
            values = pc.local_timestamp(values).cast(pa.date32())
        elif column.step and column.step % SECOND == 0:
            values = values.cast(pa.timestamp("s", values.type.tz), safe=False)
    if pa.types.is_floating(values.type):  # An identifier, whose digits no exponent may hide.
        values = values.cast(pa.int64(), safe=False)
    return values.cast(pa.string())
