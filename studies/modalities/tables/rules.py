"""Rules as people write them. They are parsed against the columns' names, and never evaluated."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mmd.transforms.rules import Rule
from studies.data.schema import Column
from studies.errors import InputError
from studies.modalities.tables.cells import cell_of
from studies.modalities.tables.dates import DAY
from studies.modalities.tables.restoring import values_of

EXAMPLES = "a <= b, c = a + b, c = a - b, c = a * b, a determines b, or a is empty when b = VALUE"
# Each form, with the kind of its rule and the order of its names among that rule's columns.
FORMS: tuple[tuple[tuple[str, ...], Any, tuple[int, ...]], ...] = (
    ((r"\s+is empty when\s+", "==?"), "empty", (0, 1)),
    ((r"\s+determines\s+",), "determines", (0, 1)),
    (("<=|≤",), "at_most", (0, 1)),
    ((">=|≥",), "at_most", (1, 0)),
    (("==?", r"\+"), "sum", (1, 2, 0)),
    (("==?", "-|−"), "sum", (0, 2, 1)),
    (("==?", r"\*|×"), "product", (1, 2, 0)),
)
UNITS = {
    "number": "number",
    "integer": "number",
    "date": "date",
    "time": "time",
    "duration": "duration",
}
SUMS = {
    ("number",) * 3,
    ("duration",) * 3,
    ("date", "duration", "date"),
    ("duration", "date", "date"),
}


def spell_rule(rule: Rule, columns: Sequence[Column]) -> str:
    a, b, *c = (columns[index].name for index in rule.columns)
    if rule.kind == "empty":
        value = _spell_value(columns[rule.columns[1]], rule.values[0])
        return f"{a} is empty when {b} = {value}".strip()
    if c:
        return f"{c[0]} = {a} {'+' if rule.kind == 'sum' else '*'} {b}"
    return f"{a} {'<=' if rule.kind == 'at_most' else 'determines'} {b}"


def listed(rules: Sequence[Rule], columns: Sequence[Column]) -> list[str]:
    lines = [f"  {spell_rule(rule, columns)}" for rule in rules]
    return lines and ["Every sample keeps these rules; --drop-rule takes one away:", *lines]


def parse_rule(text: str, columns: Sequence[Column]) -> Rule:
    """One that `determines` has no values yet."""
    names = {str(one.name).strip().casefold(): index for index, one in enumerate(columns)}
    for separators, kind, order in FORMS:
        for parts in _cut(text, separators):
            found = [names.get(parts[at].strip().casefold(), -1) for at in order]
            if -1 in found or len({*found}) < len(found):
                continue
            if kind == "empty":
                value = cell_of(columns[found[1]], parts[2].strip())
                return empty_rule(columns, found[0], found[1], value)
            if kind != "determines" and not suits(kind, [columns[index] for index in found]):
                raise InputError(f"the rule {text!r} needs numbers, or dates and times of one kind")
            return numeric_rule(kind, found, columns)
    raise InputError(
        f"{text!r} is no rule of this table; write its columns' names, as in {EXAMPLES}"
    )


def suits(kind: str, columns: Sequence[Column]) -> bool:
    units = tuple(UNITS.get(column.kind, "") for column in columns)
    months = {column.calendar == "month" for column in columns}  # They are cut to the month last.
    if kind == "at_most":
        return units[0] == units[1] != "" and len(months) == 1
    if True in months:
        return False
    return units in SUMS if kind == "sum" else units == ("number",) * 3


def numeric_rule(kind: Any, indices: Sequence[int], columns: Sequence[Column]) -> Rule:
    scales = tuple(columns[index].scale * bool(columns[index].step) for index in indices)
    steps = tuple(float(DAY if columns[index].calendar else 1) for index in indices)
    return Rule(kind, tuple(indices), scales, steps)


def empty_rule(columns: Sequence[Column], empty: int, cause: int, value: float) -> Rule:
    if columns[empty].categories and columns[empty].gap is None:
        raise InputError(f"{columns[empty].name} is never empty, so no rule can say when it is")
    return Rule("empty", (empty, cause), keys=(columns[empty].gap,), values=(stored(value),))


def stored(cell: float) -> float | None:
    return None if math.isnan(cell) else float(cell)


def _cut(text: str, separators: Sequence[str]) -> Iterator[list[str]]:
    """Every way to cut it, since a name may hold a separator too."""
    if not separators:
        yield [text]
        return
    for match in re.finditer(separators[0], text, re.IGNORECASE):
        for rest in _cut(text[match.end() :], separators[1:]):
            yield [text[: match.start()], *rest]


def _spell_value(column: Column, cell: float | None) -> str:
    value = values_of(column, np.array([math.nan if cell is None else cell])).iloc[0]
    return "" if pd.isna(value) else str(value)
