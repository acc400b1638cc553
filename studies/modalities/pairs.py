"""Two data sets as points of one space. Nothing in their coding knows which set a row is from."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.transforms.base import RangeTransform, TableTransform
from mmd.transforms.columns import ColumnSpec
from studies.data.read_options import ReadOptions
from studies.data.schema import Column
from studies.data.splits import subsample
from studies.errors import InputError
from studies.modalities.array_files import RawArray, holds_pictures, picture_axes, refuse
from studies.modalities.assembly import NARROW, as_cells, as_pixels
from studies.modalities.protection import protect_table
from studies.modalities.tables.describing import show
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.pooling import OTHER
from studies.modalities.tables.raw_table import RawTable
from studies.modalities.tables.restoring import values_of
from studies.modalities.tables.table import Table, find, read_table

MOST_ROWS = 10_000  # A side. The test's time grows with the square of the rows.
MOST_VALUES = 2**24
UNCOMPARED = ("identifier", "text")
NUMBERS = ("number", "integer")

Raw = RawTable | list[RawArray]


@dataclass(frozen=True, kw_only=True)
class Side:
    points: Tensor
    describe: Callable[[int], dict[str, Any]]
    """A point's `place` in its source and, in a table, its `values`."""


def pair(
    sources: Sequence[Raw], readings: Sequence[ReadOptions], notes: list[str]
) -> tuple[Side, Side]:
    a, b = sources
    if isinstance(a, RawTable) and isinstance(b, RawTable):
        first, second = _tables([a, b], readings, notes)
    elif isinstance(a, RawTable) or isinstance(b, RawTable):
        table, other = sorted(sources, key=lambda source: not isinstance(source, RawTable))
        raise InputError(
            f"{_origin(table)} is a table, but {_origin(other)} is not; give data of one kind"
        )
    else:
        first, second = _arrays([_joined(a), _joined(b)], notes)
    return first, second


def _tables(
    sheets: list[RawTable], readings: Sequence[ReadOptions], notes: list[str]
) -> list[Side]:
    """Each is read by itself, so the two may differ in their kind of file and their spellings."""
    notes += [note for sheet in sheets for note in sheet.notes]
    tables = [read_table([sheet], one) for sheet, one in zip(sheets, readings, strict=True)]
    (ours, a, _), (theirs, b, _) = tables
    rows = [_rows(len(cells), 1, s.origin, notes) for cells, s in zip((a, b), sheets, strict=True)]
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
    points = _encoded(np.stack(cells, 1), kinds).split([*map(len, rows)])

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


def _arrays(blocks: list[RawArray], notes: list[str]) -> list[Side]:
    notes += [note for block in blocks for note in block.notes]
    pictures = all(map(holds_pictures, blocks))
    values = [block.values for block in blocks]
    if pictures:  # Channels may come first in one and last in the other.
        values = [
            v.transpose(0, *(1 + a for a in picture_axes(v.shape[1:]) or (0, 1))) for v in values
        ]
    shapes = [[side for side in one.shape[1:] if side > 1] or [1] for one in values]
    width = math.prod(shapes[0])
    if shapes[0] != shapes[1] and not (width == math.prod(shapes[1]) and 1 in map(len, shapes)):
        raise InputError(
            f"the rows of {blocks[0].origin} have shape {values[0].shape[1:]}, but those of "
            f"{blocks[1].origin} {values[1].shape[1:]}; give data of one kind"
        )
    rows = [_rows(len(block.values), width, block.origin, notes) for block in blocks]
    values = [one[own].reshape(len(own), -1) for one, own in zip(values, rows, strict=True)]
    in_unit = all(one.dtype == np.uint8 or 0 <= one.min() <= one.max() <= 1 for one in values)
    if pictures or (in_unit and any(map(holds_pictures, blocks))):
        points = torch.from_numpy(np.concatenate([*map(as_pixels, values)]))
    elif width <= NARROW:
        cells = [as_cells(replace(b, values=v)) for b, v in zip(blocks, values, strict=True)]
        points = _encoded(np.concatenate(cells).astype(float), [ColumnSpec()] * width)
    else:
        for block, one, own in zip(blocks, values, rows, strict=True):
            refuse(np.isnan(one), "no number", block.origin, own)
        pool = torch.from_numpy(np.concatenate(values).astype(float))
        points = RangeTransform.fit(pool, whole=False).encode(pool)

    def side(block: RawArray, chosen: Any, points: Tensor) -> Side:
        def describe(index: int) -> dict[str, Any]:
            name = block.names[chosen[index]] if len(block.names) else chosen[index]
            return {"place": str(name) if isinstance(name, Path) else f"{block.origin}, row {name}"}

        return Side(points=points, describe=describe)

    return [*map(side, blocks, rows, points.split([*map(len, rows)]))]


def _joined(blocks: list[RawArray]) -> RawArray:
    """All splits of one source."""
    if len(blocks) == 1:
        return blocks[0]
    values = np.concatenate([block.values for block in blocks])
    return replace(blocks[0], values=values, names=[n for block in blocks for n in block.names])


def _rows(count: int, width: int, origin: str, notes: list[str]) -> Any:
    if count < 2:
        raise InputError(f"two rows are needed, but {origin} has {count}; give more data")
    return subsample(count, min(MOST_ROWS, MOST_VALUES // width), origin, notes)


def _encoded(cells: Cells, kinds: Sequence[ColumnSpec]) -> Tensor:
    pool = torch.from_numpy(cells)
    return TableTransform.fit(pool, kinds).encode(pool)


def _origin(source: Raw) -> str:
    return source.origin if isinstance(source, RawTable) else source[0].origin
