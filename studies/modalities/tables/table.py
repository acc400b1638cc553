"""Sheets as one table: their columns, recognised together, and whose the rows are."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.data.schema import FEW_VALUES, Cell, Column, Schema
from studies.errors import InputError, suggestion
from studies.modalities.tables import identifiers
from studies.modalities.tables.cleaning import TEXT, repeated_rows
from studies.modalities.tables.columns import read_columns
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.people import People, find_people
from studies.modalities.tables.pooling import loose_name
from studies.modalities.tables.raw_table import RawTable, places

SHOWN = 4
POOLED_EXCESS = 10  # Times the share of a category that is just common enough to be kept.


class Table(NamedTuple):
    columns: list[Column]
    cells: Cells
    people: People | None
    """None where each row is another person's."""


def read_table(sheets: Sequence[RawTable], reading: ReadOptions) -> Table:
    """The rows of all sheets, in turn. The later ones need the first one's columns."""
    first, names = sheets[0], _names(sheets[0])
    kinds = {find(name, names, first.origin): kind for name, kind in reading.columns.items()}
    if reading.label:
        kinds[find(reading.label, names, first.origin)] = "category"
    if reading.names_group:
        kinds.setdefault(group := find(reading.group, names, first.origin), "identifier")
    kept = [name for name in names if kinds.get(name) != "ignore"]
    for sheet in sheets:
        if sheet.frame.empty:
            raise InputError(f"{sheet.origin} has no rows of data; give a table with some")
        if sheet.typed != first.typed:
            raise InputError(f"{sheet.origin} and {first.origin} need the same kind of file")
    frame = pd.concat([_select(sheet, kept) for sheet in sheets])
    # A repeated row must not make a name look like a category.
    firsts = ~repeated_rows(frame)
    if len(kept) == 1 or firsts.sum() <= FEW_VALUES:  # Then rows repeat by nature.
        firsts[:] = True
    columns, cells, findings = read_columns(replace(first, frame=frame), reading, kinds, firsts)
    require_variety(columns, cells, first.origin)

    def whole(name: Any) -> pd.Series:
        """Held-out data need not have a column that is ignored."""
        if name in frame:
            return frame[name].rename(name)
        parts = [one.frame.get(name, pd.Series(None, one.frame.index, object)) for one in sheets]
        return pd.concat(parts).rename(name)

    if reading.group:
        return Table(columns, cells, People.of(whole(group)) if reading.names_group else None)
    candidates = [
        (whole(name), one.personal)
        for name, one in findings.items()
        if one.kind == "identifier" and name not in kinds
    ]
    for name in [name for name, kind in kinds.items() if kind in ("identifier", "ignore")]:
        words = (series := whole(name)).dropna().astype(str).astype(TEXT)
        personal = (found := identifiers.of_words(name, words)) is not None and found.personal
        candidates += [(series, personal)] * int(personal or kinds[name] == "identifier")
    firsts[len(first.frame) :] = False
    traits = [
        (whole(name), False) for name, one in findings.items() if one.kind == identifiers.TRAIT
    ]
    people = find_people(candidates, firsts)
    if people is None and not any(personal for _, personal in candidates):
        people = find_people(traits, firsts)
    return Table(columns, cells, people)


def require_variety(
    columns: Sequence[Column], cells: Cells, origin: str, way_out: str = ""
) -> None:
    if not any(len(pd.unique(own[:100])) > 1 or len(pd.unique(own)) > 1 for own in cells.T):
        found = ", ".join(f"{column.name} ({column.kind})" for column in columns[:SHOWN])
        raise InputError(
            f"{origin} has nothing to learn: its columns are constant, identifiers or free text, "
            f"as {found}; give varied data, or {way_out or 'say with --column what they are'}"
        )


def read_like(sheet: RawTable, dataset: Dataset) -> Cells:
    """The cells of another table, such as one of samples, in this data's codes."""
    pooled = POOLED_EXCESS * dataset.disclosure.least / len(dataset.disclosure.firsts)
    return read_cells(sheet, dataset.schema, pooled)[0]


def read_cells(
    sheet: RawTable, schema: Schema, pooled: float = 1.0
) -> tuple[Cells, np.ndarray, list[Column]]:
    """The same, which are empty, and the sheet's own columns.

    A category that is not known is -1. If the column has pooled rare ones, it counts among those
    while it fills no more than the share `pooled` of the rows.
    """
    kinds = {column.name: column.kind.replace("integer", "number") for column in schema.columns}
    sheet = replace(sheet, frame=_select(sheet, [*kinds]))
    usual: Mapping[Any, str] = {}
    if sheet.dialect.separator == schema.dialect.separator:
        usual = {column.name: column.spelling.convention for column in schema.columns}
    every = np.ones(len(sheet.frame), bool)
    found, cells, _ = read_columns(sheet, ReadOptions(), kinds, every, usual)
    empty = np.isnan(cells)
    for index, (column, own) in enumerate(zip(schema.columns, found, strict=True)):
        if column.categories:
            own_codes = cells[:, index].astype(int)
            rare = np.bincount(own_codes, minlength=len(own.categories)) <= pooled * len(cells)
            recoded = _recoded(own.categories, column)
            recoded[(recoded < 0) & rare] = column.pooled
            empty[:, index], cells[:, index] = own_codes == own.gap, recoded[own_codes]
        elif own.categories:  # A column with no value at all is read as one missing category.
            empty[:, index], cells[:, index] = True, np.nan
    return cells, empty, found


def read_value(column: Column, value: Any) -> float:
    """One number, date or time as this column's cell. Text is spelt plainly, or as its file was."""
    if column.kind == "date" and getattr(value, "tzinfo", None):
        zone = (
            getattr(pd.api.types.pandas_dtype(column.dtype), "tz", None)
            if "[" in column.dtype
            else None
        )
        value = pd.Timestamp(value).tz_convert(zone).tz_localize(None)
    if column.kind in ("number", "integer"):
        with suppress(TypeError, ValueError):
            return float(value)
    origin, kind = "--where", column.kind.replace("integer", "number")
    text = pd.DataFrame({column.name: [str(value)]}, places(origin, "value", [1]), dtype=TEXT)
    sheet, usual = RawTable(origin=origin, frame=text, typed=False), column.spelling.convention
    found = read_columns(
        sheet, ReadOptions(), {column.name: kind}, np.ones(1, bool), {column.name: usual}
    )
    return float(found[1][0, 0])


def find(wanted: object, names: Iterable[Any], origin: str) -> Any:
    """The name that is meant, in whatever letter case."""
    names = list(names)

    def loosely(name: object) -> str:
        return unicodedata.normalize("NFC", str(name)).strip().casefold().removeprefix("# ")

    for spell in (str, loosely):
        if len(found := [name for name in names if spell(name) == spell(wanted)]) == 1:
            return found[0]
    raise InputError(f"{origin} has no column {wanted!r}; {suggestion(wanted, names)}")


def _recoded(names: Sequence[Cell], column: Column) -> np.ndarray:
    """Each name's code in the column. Failing its own spelling, a `TEAM` is a `team`."""
    known, wanted = (
        [str(one).removesuffix(".0") for one in side] for side in (column.categories, names)
    )
    codes = {name: code for code, name in enumerate(known)}
    loose = {loose_name(name): code for name, code in codes.items() if code != column.gap}
    return np.array([codes.get(name, loose.get(loose_name(name), -1)) for name in wanted])


def _names(sheet: RawTable) -> list[Any]:
    names = sheet.frame.columns
    if names.has_duplicates:
        twice = names[names.duplicated()][0]
        raise InputError(f"{sheet.origin} has two columns called {twice!r}; rename one")
    if odd := [name for name in names.tolist() if not isinstance(name, str | int)]:
        raise InputError(f"{sheet.origin} has a column called {odd[0]!r}; name it with text")
    return list(names.tolist())


def _select(sheet: RawTable, names: list[Any]) -> pd.DataFrame:
    own = _names(sheet)
    if own == names:
        return sheet.frame
    return sheet.frame[[find(name, own, sheet.origin) for name in names]].set_axis(names, axis=1)
