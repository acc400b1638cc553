"""What `--where` asks for: a class, and the cells that other columns must have."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studies.data.schema import Cell, Column, Schema
from studies.errors import InputError, suggestion

GAPS = ("", "None", "nan", "<NA>", "NaT")  # What Python, NumPy and pandas print for one.


def parse_where(schema: Schema, words: Sequence[str]) -> dict[str, str]:
    """Each is NAME=VALUE, where both may hold a `=`. The longest name that the form has counts."""
    known, where = {name.strip().casefold() for name in _names(schema)}, {}
    for word in words:
        cuts = [index for index, letter in enumerate(word) if letter == "="]
        cut = max((at for at in cuts if word[:at].strip().casefold() in known), default=cuts[0])
        if word[:cut] in where:
            raise InputError("--where names a column twice; give it one value")
        where[word[:cut]] = word[cut + 1 :]
    return where


def conditions(schema: Schema, where: Mapping[Any, Any]) -> tuple[int | None, dict[int, float]]:
    """The class that is asked for, and the cell that each other column must have."""
    label, cells = None, {}
    if not (known := _names(schema)) and where:
        raise InputError("this model knows no classes, so --where has none; train with --label")
    for wanted, value in where.items():
        index = _index(wanted, known, "--where names no column or label")
        if known[index] == schema.label:
            label = _index(value, schema.classes, f"{schema.label} is never")
        else:
            cells[index] = _cell(schema.columns[index], value)
    return label, cells


def meets(column: Column, cells: NDArray[Any], wanted: float) -> NDArray[np.bool_]:
    """In the column's own precision, where a float32's 0.1 is 0.1."""
    if math.isnan(wanted):
        return np.asarray(np.isnan(cells))
    own = np.dtype(column.precision).type
    return np.asarray(cells.astype(own) == own(wanted))


def _names(schema: Schema) -> list[str]:
    names = [str(column.name) for column in schema.columns]
    return [*dict.fromkeys(names + [schema.label] * bool(schema.label))]


def _cell(column: Column, value: Any) -> float:
    if column.categories:
        return _index(value, column.categories, f"{column.name} is never")
    if str(value) in GAPS:
        return math.nan
    if column.kind not in ("number", "integer", "date", "time"):
        raise InputError(
            f"--where cannot ask for the {column.kind} {column.name}; choose another column"
        )
    from studies.modalities.tables.table import read_value  # It loads pandas.

    try:
        return read_value(column, value)
    except ValueError:
        example = {"date": "2024-12-31", "time": "14:30"}.get(column.kind, "2.5")
        raise InputError(f"{column.name} needs a value such as {example}, got {value!r}") from None


def _index(value: object, choices: Sequence[Cell], complaint: str) -> int:
    """In any letter case. A missing value is spelt as nothing."""
    wanted, *spelt = ("" if one is None else str(one) for one in (value, *choices))
    if not isinstance(value, str) and wanted in GAPS:
        wanted = ""
    for spell in (str, lambda text: text.strip().casefold().removesuffix(".0")):
        if spell(wanted) in (known := [*map(spell, spelt)]):
            return known.index(spell(wanted))
    raise InputError(f"{complaint} {wanted!r}; {suggestion(wanted, spelt)}")
