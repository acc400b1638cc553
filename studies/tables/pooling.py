"""A table under the rule of disclosure: its rare categories pooled, and its rare numbers."""

import math
from dataclasses import replace

import numpy as np

from mmd.disclosure import Disclosure
from studies.forms import Cell, Column
from studies.tables.dates import DAY
from studies.tables.numbers import rounding
from studies.tables.spellings import Cells

OTHER = "(other)"


def pool_categories(
    column: Column, cells: Cells, known: np.ndarray, disclosure: Disclosure
) -> tuple[Column, Cells]:
    """`disclosure` is of the `known` rows, by which alone a category counts as common.

    Rare ones become one new category. If even that would be rare, they join the commonest.
    """
    codes, names = cells.astype(np.intp), [*column.categories]
    own = codes[known]
    counts, kept = np.bincount(own, minlength=len(names)), disclosure.shared(own, len(names))
    if column.ordered:  # A scale's unused levels are its designer's, and no person's.
        kept |= np.bincount(codes, minlength=len(names)) == 0
    if disclosure.least == 1 or kept.all():
        return column, cells
    gap = kept[-1] and names[-1] is None
    new: list[Cell] = [names[code] for code in np.flatnonzero(kept[: len(names) - gap])]
    recoded, usual = kept.cumsum() - 1, np.flatnonzero(kept & (counts > 0))
    apart = disclosure.shared((~kept[own]).astype(np.intp), 2)[1] and column.kind != "boolean"
    target = -1
    if column.ordered and len(usual := usual[usual < len(names) - gap] if gap else usual):
        distances = np.abs(np.flatnonzero(~kept)[:, None] - usual)
        recoded[~kept] = recoded[usual[distances.argmin(1)]]
    elif apart or not len(usual):
        target = new.index(OTHER) if OTHER in new else len(new)
        new += [_stand_in(column)] * (target == len(new))
        recoded[~kept], recoded[-1] = (
            target,
            len(new) if gap else recoded[-1] if kept[-1] else target,
        )
    else:
        recoded[~kept] = target = recoded[usual[counts[usual].argmax()]]
    rare = int((~kept & (counts > 0)).sum())
    pooled = replace(column, categories=(*new, *[None] * int(gap)), pooled=int(target))
    if rare:
        fate = "the nearest level" if target < 0 else pooled.categories[target]
        fate = "missing" if fate is None else fate
        what = "1 rare value counts" if rare == 1 else f"{rare:,} rare values count"
        pooled = replace(pooled, about=f"{what} as {fate}")
    return pooled, recoded[codes].astype(np.float64)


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
