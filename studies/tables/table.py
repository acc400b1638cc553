"""Sheets as one table: their columns, recognised together, with words for what was found."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from studies.errors import InputError, suggestion
from studies.forms import Column
from studies.reading import Reading
from studies.tables.columns import read_columns
from studies.tables.restoring import PLACEHOLDER, values_of
from studies.tables.sheet import Sheet
from studies.tables.spellings import Cells

SHOWN = 4


def read_table(sheets: Sequence[Sheet], reading: Reading) -> tuple[list[Column], Cells]:
    """The rows of all sheets, in turn. The later ones need the first one's columns."""
    first, names = sheets[0], _names(sheets[0])
    kinds = {find(name, names, first.origin): kind for name, kind in reading.columns.items()}
    if reading.label:
        kinds[find(reading.label, names, first.origin)] = "category"
    kept = [name for name in names if kinds.get(name) != "ignore"]
    for sheet in sheets:
        if sheet.frame.empty:
            raise InputError(f"{sheet.origin} has no rows of data; give a table with some")
        if sheet.typed != first.typed:
            raise InputError(f"{sheet.origin} and {first.origin} need the same kind of file")
    frame = pd.concat([_select(sheet, kept) for sheet in sheets])
    columns, cells = read_columns(replace(first, frame=frame), reading, kinds)
    if not any(len(pd.unique(own[:100])) > 1 or len(pd.unique(own)) > 1 for own in cells.T):
        found = ", ".join(f"{column.name} ({column.kind})" for column in columns[:SHOWN])
        raise InputError(
            f"{first.origin} has nothing to learn: its columns are constant, identifiers or free "
            f"text, as {found}; give varied data, or say in a study file what they are"
        )
    pairs = zip(columns, cells.T, strict=True)
    return [replace(column, about=_describe(column, own)) for column, own in pairs], cells


def read_like(sheet: Sheet, columns: Sequence[Column]) -> Cells:
    """The cells of another table, such as one of samples, in these columns' codes."""
    kinds = {column.name: column.kind.replace("integer", "number") for column in columns}
    sheet = replace(sheet, frame=_select(sheet, [*kinds]))
    found, cells = read_columns(sheet, Reading(), kinds)
    for index, (column, own) in enumerate(zip(columns, found, strict=True)):
        if column.categories:
            codes = {str(name): code for code, name in enumerate(column.categories)}
            used = [str(own.categories[code]) for code in np.unique(cells[:, index]).astype(int)]
            if unknown := [name for name in used if name not in codes]:
                raise InputError(
                    f"{sheet.origin} has {unknown[0]!r} in column {column.name!r}, which the data "
                    "has not; give samples of that data"
                )
            recoded = np.array([codes.get(str(name), 0) for name in own.categories])
            cells[:, index] = recoded[cells[:, index].astype(int)]
    return cells


def find(wanted: object, names: Iterable[Any], origin: str) -> Any:
    """The name that is meant, in whatever letter case."""
    names = list(names)
    for spell in (str, lambda name: unicodedata.normalize("NFC", str(name)).strip().casefold()):
        if len(found := [name for name in names if spell(name) == spell(wanted)]) == 1:
            return found[0]
    raise InputError(f"{origin} has no column {wanted!r}; {suggestion(wanted, names)}")


def _names(sheet: Sheet) -> list[Any]:
    names = sheet.frame.columns
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"{sheet.origin} has two columns called {twice!r}; rename one")
    if odd := [name for name in names.tolist() if not isinstance(name, str | int)]:
        raise InputError(f"{sheet.origin} has a column called {odd[0]!r}; name it with text")
    return list(names.tolist())


def _select(sheet: Sheet, names: list[Any]) -> pd.DataFrame:
    own = _names(sheet)
    if own == names:
        return sheet.frame
    return sheet.frame[[find(name, own, sheet.origin) for name in names]].set_axis(names, axis=1)


def _describe(column: Column, cells: Cells) -> str:
    missing = np.isnan(cells)
    if column.categories[-1:] == (None,):
        missing = cells == len(column.categories) - 1
    if missing.all():
        return "empty"
    ends = np.array([cells[~missing].min(), cells[~missing].max()])
    if column.kind == "identifier":
        words = f"not learned; samples count from {values_of(column, np.zeros(1))[0]}"
    elif column.kind == "text":
        words = f"not learned; samples have {PLACEHOLDER}"
    elif ends[0] == ends[1]:
        words = f"constant, {_show(column, ends)[0]}"
    elif column.categories:
        counts = np.bincount(cells[~missing].astype(np.intp))
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        listed = ", ".join(_show(column, common[:SHOWN])) + ", ..." * (len(common) > SHOWN)
        words = f"{len(common):,} values: {listed}"
    else:
        words = " to ".join(_show(column, ends))
        if column.kind in ("number", "integer") and column.step and column.step != column.scale:
            words += f", in steps of {column.step / column.scale:.15g}"
    gaps = f"{max(missing.mean(), 0.001):.1%} missing" if missing.any() else ""
    return "; ".join(part for part in (words, column.about, gaps) if part)


def _show(column: Column, cells: np.ndarray) -> list[str]:
    if column.kind in ("number", "integer"):
        return [f"{cell:.7g}" if column.kind == "number" else f"{cell:.0f}" for cell in cells]
    shown = replace(column, dtype="text") if column.kind == "date" else column
    return [str(value)[:30] for value in values_of(shown, cells)]
