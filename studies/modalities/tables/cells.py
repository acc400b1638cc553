"""A value as a user gives it, as a cell of a column."""

import math
from typing import Any

from studies.data.schema import GAPS, Column, index_of
from studies.errors import InputError
from studies.modalities.tables.table import read_value


def cell_of(column: Column, value: Any) -> float:
    if column.categories:
        return index_of(value, column.categories, f"{column.name} is never")
    if str(value) in GAPS:
        return math.nan
    if column.kind not in ("number", "integer", "date", "time"):
        raise InputError(
            f"--where cannot ask for the {column.kind} {column.name}; choose another column"
        )
    try:
        return read_value(column, value)
    except ValueError:
        example = {"date": "2024-12-31", "time": "14:30"}.get(column.kind, "2.5")
        raise InputError(f"{column.name} needs a value such as {example}, got {value!r}") from None
