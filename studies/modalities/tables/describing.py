"""A column in a few words, for the list that a run prints."""

from dataclasses import replace

import numpy as np

from studies.data.schema import Column
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.raw_table import column_option
from studies.modalities.tables.restoring import PLACEHOLDER, values_of

SHOWN = 4


def describe(column: Column, cells: Cells) -> Column:
    """`cells` have been pooled. What the column says of itself already goes after the rest."""
    missing = np.isnan(cells)
    if column.categories[-1:] == (None,):
        missing = cells == len(column.categories) - 1
    if missing.all():
        return replace(column, about="; ".join(filter(None, ("empty", column.about))))
    ends = np.array([cells[~missing].min(), cells[~missing].max()])
    if column.kind == "identifier":
        words = f"not learned; samples count from {values_of(column, np.zeros(1))[0]}"
    elif column.kind == "text":
        words = f"not learned; samples have {PLACEHOLDER}"
    elif ends[0] == ends[1]:
        words = f"constant, {show(column, ends)[0]}"
    elif column.categories:
        counts = np.bincount(cells[~missing].astype(np.intp))
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        listed = ", ".join(show(column, common[:SHOWN])) + ", ..." * (len(common) > SHOWN)
        words = f"{len(common):,} values: {listed}"
    else:
        words = " to ".join(show(column, ends))
        if column.kind in ("number", "integer") and column.step and column.step != column.scale:
            words += f", in steps of {column.step / column.scale:.15g}"
    gaps = f"{max(missing.mean(), 0.001):.1%} missing" if missing.any() else ""
    return replace(column, about="; ".join(filter(None, (words, gaps, column.about))))


def overruling(name: object, why: str, kind: str) -> str:
    return f"judged by {why}, which {column_option(name, kind)} overrules"


def show(column: Column, cells: np.ndarray) -> list[str]:
    if column.kind in ("number", "integer"):
        return [f"{cell:.7g}" if column.kind == "number" else f"{cell:.0f}" for cell in cells]
    shown = column.plain(dtype="text") if column.kind == "date" else column
    return [str(value)[:30] for value in values_of(shown, cells)]
