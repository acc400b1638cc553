"""A table under the rule of disclosure: its rare categories pooled, and its rare numbers."""

import math
import unicodedata
from dataclasses import replace

import numpy as np

from mmd.disclosure import Disclosure, Indices
from studies.data.schema import Cell, Column
from studies.modalities.tables.dates import DAY
from studies.modalities.tables.numbers import rounding
from studies.modalities.tables.parsing import Cells

OTHER = "(other)"


def pool_categories(
    column: Column, cells: Cells, known: np.ndarray, disclosure: Disclosure
) -> tuple[Column, Cells]:
    """`disclosure` is of the `known` rows, by which alone a category counts as common.

    Rare ones become one new category. If even that would be rare, they join the commonest.
    """
    names, codes = column.categories, cells.astype(np.intp)
    common = disclosure.shared(codes[known], len(names))
    if disclosure.least == 1 or common.all():
        return column, cells
    # A scale's unused levels are its designer's, and no person's.
    unused = column.ordered & (np.bincount(codes, minlength=len(names)) == 0)
    codes = _respelt(names, common)[codes]
    counts = np.bincount(codes, minlength=len(names))
    rare = np.flatnonzero(~common & (counts > 0))
    kept = [names[code] for code in np.flatnonzero(common | unused)]
    levels = np.flatnonzero(common & [name is not None for name in names])
    together = disclosure.shared((~common[codes[known]]).astype(np.intp), 2)[1]
    if column.ordered and len(levels):
        fates = [names[code] for code in levels[np.abs(rare[:, None] - levels).argmin(1)]]
    elif (together and column.kind != "boolean") or not common.any():
        fates = [_stand_in(column)] * len(rare)
    else:
        fates = [names[(counts * common).argmax()]] * len(rare)
    categories = sorted(dict.fromkeys(kept + fates), key=lambda name: name is None)
    places = {name: code for code, name in enumerate(categories)}
    recoded = np.array([places.get(name, 0) for name in names], np.float64)
    recoded[rare] = [places[name] for name in fates]
    column = replace(column, categories=tuple(categories))
    if fates:
        what = "1 rare value counts" if len(rare) == 1 else f"{len(rare):,} rare values count"
        fate = (
            "the nearest level" if column.ordered else "missing" if fates[0] is None else fates[0]
        )
        column = replace(column, pooled=places[fates[0]], about=f"{what} as {fate}")
    return column, recoded[codes]


def pool_numbers(
    column: Column, cells: Cells, exact: Cells, disclosure: Disclosure
) -> tuple[Column, Cells]:
    """`exact` are the values that enough people share."""
    if column.step and not np.isin(cells[~np.isnan(cells)], exact).all():
        # A step such as 137.25 is the distance between a few people, unless common values have it.
        shown = len(exact) > 2 and rounding(exact) == (column.scale, column.step)
        usual = 10**15 if column.kind in ("number", "integer") else 7 * DAY
        column = column if shown else replace(column, step=float(math.gcd(int(column.step), usual)))
    return column, disclosure.pooled(cells, exact, column.scale, column.step)


def loose_name(name: Cell) -> Cell:
    if not isinstance(name, str):
        return name
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _respelt(names: tuple[Cell, ...], common: np.ndarray) -> Indices:
    """Each category's code, or for a rare `TEAM` or `allocation.` that of a common `allocation`."""
    usual = {loose_name(names[code]): code for code in np.flatnonzero(common)}
    pairs = enumerate(zip(names, common, strict=True))
    return np.array([i if kept else usual.get(loose_name(name), i) for i, (name, kept) in pairs])


def _stand_in(column: Column) -> Cell:
    """Of the column's type. Among codes that are numbers, it is one that no row has."""
    names = {name for name in column.categories if name is not None}
    if any(isinstance(name, str) for name in names) or not names:
        return OTHER
    if column.kind == "boolean":
        return False
    number = 0 if 0 not in names else -1 if -1 not in names and column.dtype[0] not in "uU" else 1
    while number in names:
        number += 1
    return type(next(iter(names)))(number)
