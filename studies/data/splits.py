"""A seeded split in which no held-out row repeats a training row, or is of the same person."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studies.errors import InputError

SPLITS = ("train", "validation", "test")
MIN_ROWS = 5  # In each split: the neighbour metrics look at a row's third neighbour.
FEWEST_ROWS = 20
FEWEST_PEOPLE = 10
MOST_ROWS = 250_000  # Of more, a random part is read.
HELD_OUT_SHARE = 0.1  # For each of validation and test.
MOST_HELD_OUT = 5_000
CHANCE = 0.1  # The times that independent columns would give a row, for its repeats to be natural.
COMMON = 10  # A row with this many times the usual number of copies is always trained on.

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Split:
    rows: dict[str, Indices]
    copies: Indices
    """A number for each row, shared by those of its copies that chance does not explain."""
    notes: list[str]


def split(
    values: NDArray[Any],
    given: Indices,
    *,
    origin: str,
    seed: int,
    labels: Indices | None = None,
    table: bool = False,
    people: Indices | None = None,
) -> Split:
    """`given` is each row's index in `SPLITS`. A held-out split with no row is cut from the first.

    All of a person's rows go to one split, or else all copies of a row. Each class gives its share.
    """
    copies = _groups(values, table)
    groups = copies if people is None else people
    sizes, place, notes = np.bincount(groups), given.copy(), []
    if len(own := np.unique(copies[given == 0])) < FEWEST_ROWS:
        distinct = " distinct" * bool(len(own) < (given == 0).sum())
        raise InputError(
            f"at least {FEWEST_ROWS} rows are needed, but {origin} has {len(own)}{distinct}; "
            "give more data"
        )
    own = np.unique(groups[given == 0])
    random = np.random.RandomState(seed % 2**32)  # Unlike Generator, the same in every NumPy.
    free = random.permutation(own[sizes[own] <= COMMON * np.median(sizes[own])])
    if labels is not None:
        classes = np.zeros(len(sizes), np.intp)
        classes[groups] = labels
        free = free[np.argsort(classes[free], kind="stable")]
    count = min(MOST_HELD_OUT, max(MIN_ROWS, round(HELD_OUT_SHARE * len(own))))
    if people is not None:
        count = min(count, len(own) // 5, max(2, int(MOST_HELD_OUT / sizes[own].mean())))
    wanted = [index for index in (1, 2) if not (given == index).any()]
    total = count * len(wanted)
    picked = free[(2 * np.arange(total) + 1) * len(free) // max(1, 2 * total)]
    for turn, index in enumerate(wanted):
        place[np.isin(groups, picked[turn :: len(wanted)]) & (given == 0)] = index
        while people is not None and (place == index).sum() < MIN_ROWS and (place == 0).any():
            place[(groups == groups[place == 0][0]) & (given == 0)] = index

    if repeats := len(values) - 1 - copies.max():
        notes.append(f"Repeated rows: {repeats:,}. A row and its copies stay in one split.")
    rows, seen = {}, np.zeros((2, len(values)), bool)
    what = "them" if people is None else "them or their people"
    for index, name in enumerate(SPLITS):
        members = random.permutation(np.flatnonzero(place == index))
        rows[name] = members[~(seen[0, groups[members]] | seen[1, copies[members]])]
        seen[0, groups[members]] = seen[1, copies[members]] = True
        if leaked := len(members) - len(rows[name]):
            notes.append(
                f"Left out of the {name} rows, as an earlier split has {what}: {leaked:,}."
            )
        if len(rows[name]) < MIN_ROWS:
            raise InputError(
                f"the {name} data needs at least {MIN_ROWS} rows that no other split has, but has "
                f"{len(rows[name])}; give other data"
                + ", of other people, or --group none"
                * (people is not None)
            )
        if index:
            rows[name] = rows[name][: 2 * MOST_HELD_OUT]
    return Split(rows, copies, notes)


def _groups(values: NDArray[Any], table: bool) -> Indices:
    """A number for each row, shared by its copies.

    In a table of a few categories every row repeats, and to hold out all its copies would hide a
    part of the distribution. Such a row is a group of its own.
    """
    rows = np.ascontiguousarray(values).reshape(len(values), -1)
    digests = b"".join(hashlib.blake2b(row.data, digest_size=8).digest() for row in rows)
    _, firsts, groups = np.unique(np.frombuffer(digests, "<u8"), True, True)
    if table and 1 < len(firsts) < len(rows):
        expected = np.full(len(firsts), float(len(firsts)))
        for column in rows[firsts].T:
            _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
            expected *= counts[levels] / len(firsts)
        firsts_of_rows = np.where(expected[groups] > CHANCE, np.arange(len(rows)), firsts[groups])
    else:
        firsts_of_rows = firsts[groups]
    numbers: Indices = np.unique(firsts_of_rows, return_inverse=True)[1]
    return numbers


def subsample(count: int, most: int, origin: str, notes: list[str]) -> Indices:
    """The rows to read of so many, in rising order."""
    if count <= most:
        return np.arange(count)
    notes.append(f"{origin} has {count:,} rows; a random {most:,} of them are used.")
    # One from each of equal stretches, which needs no list of all rows.
    edges = np.arange(most + 1) * count // most
    chosen: Indices = np.random.RandomState(0).randint(edges[:-1], edges[1:])
    return chosen
