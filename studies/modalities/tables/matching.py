"""Many-valued columns that go together one to one, as a person's name and birthday do.

Such columns describe one subject who has several rows, whatever they are called.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from studies.data.schema import Column
from studies.modalities.tables import identifiers
from studies.modalities.tables.parsing import Cells

ONE_TO_ONE = 1.1  # Pairs of values, for each value. Two people may share a name or a birthday.
MOST_DISTINCT = 0.7  # Of the rows. Columns that hardly repeat all match each other.
PROBED_PAIRS = 50
MOST_ROWS_EACH = 30
TOGETHER = 0.8  # The rank correlation from which one column may be computed from the other.


class Matches(NamedTuple):
    keys: list[int]
    """Columns of categories, which are identifiers."""
    traits: list[int]
    """Measurements, by which one person's rows can be told where no column names them."""


def find_matches(columns: Sequence[Column], codes: Cells, open_ones: Collection[int]) -> Matches:
    """`codes` tell each column's values apart in the distinct rows. Only `open_ones` are judged."""
    found, codes = Matches([], []), np.nan_to_num(codes, nan=np.inf)
    for index in open_ones:
        column, (own, values) = columns[index], pd.factorize(codes[:, index])
        counts = np.bincount(own)
        if len(values) > MOST_DISTINCT * len(own) or not identifiers.may_name_people(counts):
            continue
        partners = _partners(own, codes, index)
        if not partners or any(identifiers.is_thing(columns[i].name) for i in (index, *partners)):
            continue
        if column.categories:
            found.keys.extend([index] * identifiers.may_be_key(column.name))
        elif np.median(counts) > 1 and len(own) <= MOST_ROWS_EACH * len(values):
            # A price and the same with tax rise together. A salary and a birthday do not.
            ranks = pd.DataFrame(codes[:, [index, *partners]]).rank().corr().iloc[0].abs()
            found.traits.extend([index] * bool(ranks.min() < TOGETHER))
    return found


def _partners(own: np.ndarray, codes: Cells, index: int) -> list[int]:
    """A few pairs of rows that agree in this column rule out nearly all others at once."""
    firsts = np.unique(own, return_index=True)[1]
    repeats = np.flatnonzero(firsts[own] != np.arange(len(own)))
    repeats = repeats[:: 1 + len(repeats) // PROBED_PAIRS]
    agreeing = (codes[repeats] == codes[firsts[own[repeats]]]).mean(0) > 0.7

    def is_partner(other: int) -> bool:
        theirs, values = pd.factorize(codes[:, other])
        pairs = len(pd.unique(own * len(values) + theirs))
        return other != index and pairs <= ONE_TO_ONE * min(len(firsts), len(values))

    return [*filter(is_partner, np.flatnonzero(agreeing).tolist())]
