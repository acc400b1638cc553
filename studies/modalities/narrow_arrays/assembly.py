"""From narrow arrays to a data set, by way of a table."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from studies.data.dataset import Dataset
from studies.data.read_options import NO_GROUP, ReadOptions
from studies.data.splits import subsample
from studies.modalities.arrays.assembly import gather
from studies.modalities.arrays.read import RawArray, as_cells
from studies.modalities.tables.assembly import finish_table
from studies.modalities.tables.files import from_frame
from studies.modalities.tables.raw_table import most_rows
from studies.modalities.tables.table import read_table


def assemble_narrow(blocks: Sequence[RawArray], reading: ReadOptions) -> Dataset:
    rows = gather(blocks, reading, "array", as_cells)
    (count, width), origin = rows.values.shape, rows.origin
    chosen = subsample(count, most_rows(width, origin), origin, rows.notes)
    numbers = ReadOptions(columns={str(index): "number" for index in range(width)}, group=NO_GROUP)
    columns, rows.values, _ = read_table(
        [from_frame(pd.DataFrame(rows.values[chosen]), origin)], numbers
    )
    rows.schema, rows.given = replace(rows.schema, columns=tuple(columns)), rows.given[chosen]
    rows.labels = None if rows.labels is None else rows.labels[chosen]
    rows.split(repeats=True)
    return finish_table(rows)
