"""A table's samples as a data frame or a file, and another generator's as cells."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.data.schema import Column, Dialect, Schema
from studies.errors import InputError
from studies.files import refuse_above, replacing, require_room
from studies.modalities.tables import write
from studies.modalities.tables.dtypes import as_given
from studies.modalities.tables.files import READERS
from studies.modalities.tables.new_identifiers import for_draw
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.raw_table import RawTable
from studies.modalities.tables.restoring import restore
from studies.modalities.tables.table import read_like
from studies.modalities.tables.totals import without_totals
from studies.modalities.transfer import Output, require_enough, spread_over


def as_frame(schema: Schema, cells: Cells, seed: int) -> pd.DataFrame:
    frame = restore(columns := _columns(schema, len(cells), seed), cells)
    for column in filter(lambda column: column.holder, columns):
        frame[column.name] = as_given(column, frame[column.name])
    return frame


def write_table(schema: Schema, output: Output) -> None:
    count, path, suffix, blocks = output.count, output.path, output.suffix, output.blocks
    columns, dialect = _columns(schema, count, output.seed), schema.dialect
    if output.plain:
        columns, dialect = [column.plain() for column in columns], Dialect()
    if suffix == ".xlsx":
        refuse_above(write.MAX_WORKBOOK_ROWS, count, suffix, ".csv")
    require_room(count, len(columns), path)
    with replacing(path) as file:
        if suffix == ".parquet":
            write.write_parquet(file, columns, blocks)
        elif suffix == ".xlsx":
            write.write_workbook(file, columns, blocks)
        else:
            separator = "\t" if suffix == ".tsv" else dialect.separator.strip(" ") or ","
            write.write_text(file, columns, blocks, replace(dialect, separator=separator))


def read_samples(path: Path, dataset: Dataset) -> Cells:
    sheet = read_beside(path, dataset.schema)
    require_enough(path, len((sheet := without_totals(sheet)).frame))
    return np.array(read_like(sheet, dataset)[spread_over(len(sheet.frame))])


def read_beside(path: Path, schema: Schema) -> RawTable:
    """A file of the same table as the schema's."""
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(f"the data is a table, but {path} is not; give samples of that data")
    try:
        return reader(path, ReadOptions())
    except InputError:  # It may be in the data's code page, as our own samples are.
        if schema.dialect.encoding.startswith("utf"):
            raise
        return reader(path, ReadOptions(encoding=schema.dialect.encoding))


def _columns(schema: Schema, count: int, seed: int) -> list[Column]:
    """With new identifiers that no other seed gives."""
    return [for_draw(column, count, seed) for column in schema.columns]
