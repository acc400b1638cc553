"""Whose each row is, in a table that has several rows a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from studies.data.splits import FEWEST_PEOPLE, Indices
from studies.modalities.tables.cleaning import BLANKS, TEXT

LARGEST_SHARE = 0.2  # Of the rows. A value with more, such as `guest`, stands for many people.


@dataclass(frozen=True)
class People:
    column: Any
    codes: Indices
    """A number for each row, shared by one person's. A row that names nobody has its own."""

    @classmethod
    def of(cls, series: pd.Series) -> "People":
        codes, names = pd.factorize(series)
        spelt = spelt_alike(pd.Series(names))
        merged = pd.factorize(spelt.mask(spelt.isin([*map(str.lower, BLANKS)])))[0]
        codes = np.append(merged, -1)[codes]
        sizes = np.bincount(codes + 1)[codes + 1]
        nobody = (codes < 0) | ((sizes > LARGEST_SHARE * len(codes)) & (len(names) > FEWEST_PEOPLE))
        apart = np.where(nobody, len(names) + np.arange(len(codes)), codes)
        return cls(series.name, np.unique(apart, return_inverse=True)[1])

    def count(self, rows: Any) -> int:
        return len(pd.unique(self.codes[rows]))


def spelt_alike(names: pd.Series) -> pd.Series:
    return names.astype(str).astype(TEXT).str.strip().str.lower()


def find_people(identifiers: Sequence[tuple[pd.Series, bool]], rows: np.ndarray) -> People | None:
    """By the identifier that repeats among these distinct rows, if one does.

    Each comes with whether it is surely a person's, and those go first. Of several, the one with
    most values is the rows' subject, as a patient is and a nurse is not. But a customer's five
    cards are not five people, so a coarser one that it determines takes its place.
    """
    personal, total = [series for series, sure in identifiers if sure], rows.sum()
    every = [*map(People.of, personal or [series for series, _ in identifiers])]
    counts = {one.column: one.count(rows) for one in every}
    # Where that is in doubt, a handful of values with very many rows are not what rows are of.
    sure = personal and max(counts.values()) < total
    least = 1 if sure else max(FEWEST_PEOPLE, min(50, total / 30))
    repeating = [one for one in every if least <= counts[one.column] < total]
    plainly = [one for one in repeating if counts[one.column] < 0.9 * total] or repeating
    if not plainly:
        return None
    finest = max(plainly, key=lambda one: counts[one.column])

    def follows(other: People) -> bool:
        pairs = len(pd.unique((finest.codes * len(rows) + other.codes)[rows]))
        near = counts[other.column] >= max(FEWEST_PEOPLE, counts[finest.column] / 10)
        return near and pairs <= 1.05 * counts[finest.column]

    return min([finest, *filter(follows, plainly)], key=lambda one: counts[one.column])
