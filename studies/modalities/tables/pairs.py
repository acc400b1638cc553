"""Two tables as points of one space, for `compare`."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.transforms.columns import ColumnSpec
from studies.data.read_options import ReadOptions
from studies.data.schema import Column
from studies.errors import InputError
from studies.modalities.sides import Side, as_columns, choose_rows
from studies.modalities.tables.describing import show
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.pooling import OTHER
from studies.modalities.tables.protection import protect_table
from studies.modalities.tables.raw_table import RawTable
from studies.modalities.tables.restoring import values_of
from studies.modalities.tables.table import Table, find, read_table

UNCOMPARED = ("identifier", "text")
NUMBERS = ("number", "integer")


def pair_tables(
    sheets: list[RawTable], readings: Sequence[ReadOptions], notes: list[str]
) -> list[Side]:
    """Each is read by itself, so the two may differ in their kind of file and their spellings."""
    notes += [note for sheet in sheets for note in sheet.notes]
    tables = [read_table([sheet], one) for sheet, one in zip(sheets, readings, strict=True)]
    (ours, a, _), (theirs, b, _) = tables
    rows = [
        choose_rows(len(cells), 1, s.origin, notes) for cells, s in zip((a, b), sheets, strict=True)
    ]
    names, matched = [column.name for column in theirs], set()
    cells, kinds, left_out = [], [], []
    compared: list[tuple[int, int]] = []
    for index, column in enumerate(ours):
        try:
            other = names.index(find(column.name, names, ""))
        except InputError:
            left_out.append(column.name)
            continue
        matched.add(other)
        if column.kind in UNCOMPARED or theirs[other].kind in UNCOMPARED:
            left_out.append(column.name)
            continue
        own = (column, a[rows[0], index]), (theirs[other], b[rows[1], other])
        pooled, kind = _pooled(own, [sheet.origin for sheet in sheets])
        cells.append(pooled)
        kinds.append(kind)
        compared.append((index, other))
    if not cells:
        raise InputError(
            f"{sheets[0].origin} and {sheets[1].origin} share no column of numbers, dates or "
            "categories; give tables with the same names in their headers"
        )
    if left_out := left_out + [name for i, name in enumerate(names) if i not in matched]:
        listed = ", ".join(map(str, left_out))
        notes.append(f"Left out, as identifiers, free text or in one table only: {listed}.")
    points = as_columns(np.stack(cells, 1), kinds).split([*map(len, rows)])

    shown = zip(*compared, strict=True)
    return [*map(_table_side, sheets, tables, readings, rows, shown, points)]


def _table_side(
    sheet: RawTable,
    table: Table,
    reading: ReadOptions,
    rows: Any,
    shown: Sequence[int],
    points: Tensor,
) -> Side:
    """Its rows are described by the `shown` columns, and there by what enough people share."""
    cells, every = table.cells[rows][:, shown], np.arange(len(rows))
    disclosure = Disclosure(table.people.codes[rows] if table.people else every, reading.min_people)
    given = [table.columns[index] for index in shown]
    columns, _, pooled, _ = protect_table(given, cells, disclosure, every >= 0, every)

    def describe(index: int) -> dict[str, Any]:
        row, values = sheet.frame.iloc[rows[index]], {}
        for before, after, real, cell in zip(
            given, columns, cells[index], pooled[index], strict=True
        ):
            text = "" if pd.isna(row[before.name]) else str(row[before.name])
            if before.categories and before.categories[int(real)] not in after.categories:
                text = OTHER
            elif not before.categories and not np.isnan(real) and real != cell:
                text = OTHER if np.isnan(cell) else f"~{show(after, np.array([cell]))[0]}"
            values[str(before.name)] = text
        return {"place": "{} {}".format(*row.name), "values": values}

    return Side(points=points, describe=describe)


def _pooled(sides: Sequence[tuple[Column, Cells]], origins: list[str]) -> tuple[Cells, ColumnSpec]:
    kinds = [column.kind for column, _ in sides]
    if any(column.categories for column, _ in sides):
        words = pd.concat([_words(column, cells) for column, cells in sides])
        codes, names = pd.factorize(words, sort=True)
        return codes.astype(float), ColumnSpec(len(names))
    filled = {
        kind for kind, (_, cells) in zip(kinds, sides, strict=True) if not np.isnan(cells).all()
    }
    if len(filled) > 1 and not filled <= {*NUMBERS}:
        raise InputError(
            f"column {sides[0][0].name!r} is of the kind {kinds[0]} in {origins[0]}, but "
            f"{kinds[1]} in {origins[1]}; write it alike in both"
        )
    return np.concatenate([cells for _, cells in sides]), ColumnSpec()


def _words(column: Column, cells: Cells) -> pd.Series:
    def spell(value: Any) -> str:
        if pd.isna(value):
            return ""
        word = f"{value:.15g}" if isinstance(value, float) else str(value)
        return unicodedata.normalize("NFC", word).strip().casefold()

    return values_of(column, cells).astype(object).map(spell)
