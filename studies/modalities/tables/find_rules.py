"""The rules that all training rows keep, with too much support to be chance, and the user's own.

A rule's support is the number of people who would break it if its columns were unrelated. A rule
holds no value that too few people share.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from mmd.disclosure import Disclosure
from mmd.transforms.rules import Rule, Rules
from studies.data.read_options import ReadOptions
from studies.data.schema import Column
from studies.errors import InputError
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.rules import (
    UNITS,
    empty_rule,
    listed,
    numeric_rule,
    parse_rule,
    stored,
    suits,
)

LEAST_SUPPORT = 25
MOST_COLUMNS = 200  # Of each kind, among which rules are sought.
MOST_RULES = 100
MOST_KEYS = 10_000
PROBED_ROWS = 2_000
LEAST_KEPT = 0.02  # Of rows of unrelated columns, the share that must keep all rules once mended.
MOST_BROKEN = 0.5  # Of the training rows, that may break a user's rule.


def rules_of(
    columns: Sequence[Column],
    train: Cells,
    disclosure: Disclosure,
    reading: ReadOptions,
    notes: list[str],
) -> Rules:
    finder = _Finder(columns, train, disclosure)
    own = [finder.completed(parse_rule(text, columns), text, notes) for text in reading.rules]
    dropped = {_identity(parse_rule(text, columns)) for text in reading.drop_rules}
    found = finder.find() if reading.find_rules else []
    if unknown := [
        text
        for text in reading.drop_rules
        if _identity(parse_rule(text, columns)) not in map(_identity, found)
    ]:
        notes.append(f"The rule {unknown[0]!r} is not among those found, so there is none to drop.")
    found = [rule for rule in found if _identity(rule) not in {*dropped, *map(_identity, own)}]
    if not finder.can_keep(own):
        raise InputError("next to no row can keep all of your rules at once; drop some")
    kept = own + found[:MOST_RULES]
    if not finder.can_keep(kept):
        kept = own
        for rule in found[:MOST_RULES]:
            kept = [*kept, rule] if finder.can_keep([*kept, rule]) else kept
    notes += listed(kept, columns)
    if lost := len(own) + len(found) - len(kept):
        notes.append(f"The training rows keep {lost:,} more, which are too many to keep at once.")
    return Rules(kept, len(columns))


class _Finder:
    def __init__(self, columns: Sequence[Column], train: Cells, disclosure: Disclosure) -> None:
        self._columns, self._train, self._disclosure = columns, train, disclosure
        self._cells, self._people = torch.from_numpy(train), len(disclosure.firsts)
        random = np.random.RandomState(0)
        self._probe = train[random.permutation(disclosure.firsts)[:PROBED_ROWS]]
        shuffled = [random.choice(cells, PROBED_ROWS) for cells in self._probe.T]
        self._unrelated = torch.from_numpy(np.stack(shuffled, 1))
        varied = [i for i, cells in enumerate(self._probe.T) if len(pd.unique(cells)) > 1]
        self._numbers = [i for i in varied if columns[i].kind in UNITS][:MOST_COLUMNS]
        self._varied = varied[: 2 * MOST_COLUMNS]

    def find(self) -> list[Rule]:
        equations = self._supported(self._equations())
        equations = [*{frozenset(rule.columns): rule for rule in equations[::-1]}.values()][::-1]
        dependences = _reduced(self._supported(self._dependences()), mutual=False)
        dependences.sort(key=lambda rule: -len(rule.keys))  # A city before its country.
        gaps: dict[int, Rule] = {}
        for rule in self._supported(self._gaps()):
            if rule.columns[::-1] not in [one.columns for one in (*gaps.values(), *dependences)]:
                gaps.setdefault(rule.columns[0], rule)
        # A total is above one of its terms because the other is never negative.
        implied = {
            (rule.columns[term], rule.columns[2])
            for rule in equations
            for term in (0, 1)
            if np.nanmin(self._train[:, rule.columns[1 - term]]) >= (rule.kind == "product")
        }
        bounds = _reduced(self._supported(self._bounds()), mutual=True)
        return [
            *equations,
            *dependences,
            *gaps.values(),
            *(r for r in bounds if r.columns not in implied),
        ]

    def completed(self, rule: Rule, text: str, notes: list[str]) -> Rule:
        """A user's rule, with the values that it needs, if the data mostly keeps it."""
        if rule.kind == "determines":
            rule = self._dependence(*rule.columns)
            if not rule.keys:
                raise InputError(
                    f"the rule {text!r} needs values that enough people share, and has none"
                )
        broken = int((~rule.holds(self._cells)).sum())
        if broken > MOST_BROKEN * len(self._train):
            raise InputError(
                f"{broken:,} of {len(self._train):,} training rows break {text!r}; check that rule"
            )
        notes += [f"Training rows that break the rule {text!r}: {broken:,}."] * bool(broken)
        return rule

    def can_keep(self, rules: Sequence[Rule]) -> bool:
        """Whether even a model that has learned nothing could be made to keep them."""
        every, free = Rules(rules), torch.ones(len(self._columns), dtype=torch.bool)
        return bool(
            every.hold(every.repair(self._unrelated[:500], free, clip=True)).double().mean()
            >= LEAST_KEPT
        )

    def _supported(self, candidates: Iterable[Rule]) -> list[Rule]:
        def support(rule: Rule) -> float:
            broken = float((~rule.holds(self._unrelated)).double().mean())
            # Where a column determines another, the first row of each value proves nothing.
            return broken * (self._people - len(rule.keys)) * (broken * PROBED_ROWS >= 5)

        return [
            rule
            for rule in candidates
            if support(rule) >= LEAST_SUPPORT and rule.holds(self._cells).all()
        ]

    def _bounds(self) -> Iterator[Rule]:
        some = self._probe[:, self._numbers]
        for a, cells in zip(self._numbers, some.T, strict=True):
            # Where its highest is below the other's lowest, that says nothing of any row.
            open_ = ~(cells[:, None] > some).any(0) & (np.nanmax(cells) > np.nanmin(some, 0))
            for b in np.array(self._numbers)[open_].tolist():
                if a != b and suits("at_most", [self._columns[a], self._columns[b]]):
                    yield numeric_rule("at_most", (a, b), self._columns)

    def _equations(self) -> Iterator[Rule]:
        """All triples are tried on one row, those that are left on the next, and so on."""
        numbers, count = np.array(self._numbers, np.intp), len(self._numbers)
        some = self._probe[:, numbers]
        halves = np.array(
            [
                0.5 / (one.scale if one.step else math.inf)
                for one in (self._columns[i] for i in self._numbers)
            ]
        )
        telling = some[np.argsort(-(np.nan_to_num(some) != 0).sum(1), kind="stable")[:200]]
        first, second = np.triu_indices(count, 1)
        for kind in ("sum", "product") if count > 2 else ():
            pair, c = np.nonzero(
                (np.arange(count) != first[:, None]) & (np.arange(count) != second[:, None])
            )
            a, b = first[pair], second[pair]
            for row in telling:
                x, y, loose = row[a], row[b], halves * (halves < 0.5)
                exact, slack = (
                    (x + y, loose[a] + loose[b])
                    if kind == "sum"
                    else (x * y, loose[a] * abs(y) + loose[b] * abs(x))
                )
                left = ~(
                    abs(exact - row[c]) > slack + halves[c] + 1e-5 * (abs(exact) + abs(x) + abs(y))
                )
                a, b, c = a[left], b[left], c[left]
            for triple in numbers[np.stack([a, b, c], 1)[: 50 * MOST_RULES]].tolist():
                if suits(kind, [self._columns[index] for index in triple]):
                    rule = numeric_rule(kind, triple, self._columns)
                    if self._needs_both(rule):
                        yield rule

    def _needs_both(self, rule: Rule) -> bool:
        """Else c would only equal a, or be zero where b is."""
        probe = torch.from_numpy(self._probe)
        for column in rule.columns[:2]:
            moved = (
                probe.clone()
                if len(probe) * probe.shape[1] < 10**5
                else probe[: 10**5 // probe.shape[1] + 50].clone()
            )
            moved[:, column] = self._unrelated[: len(moved), column]
            if (~rule.holds(moved)).double().mean() * self._people < LEAST_SUPPORT:
                return False
        return True

    def _dependences(self) -> Iterator[Rule]:
        codes = np.stack(
            [np.unique(self._probe[:, i], return_inverse=True)[1] for i in self._varied]
            or [np.zeros(len(self._probe), np.intp)],
            1,
        )
        for place, a in enumerate(self._varied):
            column, own = self._columns[a], codes[:, place]
            rows = (
                np.flatnonzero(self._probe[:, a] != column.pooled)
                if column.categories
                else np.arange(len(own))
            )
            firsts = np.zeros(own.max() + 1, np.intp)
            firsts[own[rows]] = rows
            follows = np.flatnonzero((codes[rows] == codes[firsts[own[rows]]]).all(0))
            others = [self._varied[b] for b in follows if b != place]
            if others and (column.categories or (column.kind in UNITS and self._all_shared(a))):
                rules = (
                    self._dependence(a, b)
                    for b in others
                    if self._columns[b].categories or self._columns[b].kind in UNITS
                )
                yield from (rule for rule in rules if len({*rule.values}) > 1)

    def _all_shared(self, column: int) -> bool:
        distinct, codes = np.unique(self._train[:, column], return_inverse=True)
        return len(distinct) <= MOST_KEYS and bool(self._disclosure.shared(codes).all())

    def _dependence(self, a: int, b: int) -> Rule:
        """Each value of a takes its commonest of b, if enough people have that pair."""
        (keys, first), (values, second) = (
            np.unique(self._train[:, i], return_inverse=True) for i in (a, b)
        )
        pairs, codes, counts = np.unique(
            first * len(values) + second, return_inverse=True, return_counts=True
        )
        shared = np.flatnonzero(self._disclosure.shared(codes))
        rising = pairs[shared[np.argsort(counts[shared], kind="stable")]]
        commonest = sorted(dict(zip(*np.divmod(rising, len(values)), strict=True)).items())[
            :MOST_KEYS
        ]
        pooled = self._columns[a].pooled if self._columns[a].categories else None  # It is many.
        kept = [
            (stored(float(keys[i])), stored(float(values[j])))
            for i, j in commonest
            if keys[i] != pooled
        ]
        return Rule(
            "determines",
            (a, b),
            keys=tuple(key for key, _ in kept),
            values=tuple(value for _, value in kept),
        )

    def _gaps(self) -> Iterator[Rule]:
        probe = np.nan_to_num(self._probe, nan=np.inf)
        for a in self._varied:
            gap = self._columns[a].gap if self._columns[a].categories else np.inf
            if gap is None or not (empty := probe[:, a] == gap).any():
                continue
            values = probe[empty.argmax()]
            for b in np.flatnonzero(((probe == values) == empty[:, None]).all(0)).tolist():
                rule = empty_rule(self._columns, a, b, float(self._probe[empty.argmax(), b]))
                rows = np.nan_to_num(self._train[:, b], nan=np.inf) == values[b]
                named = self._columns[b].kind not in ("identifier", "text") or values[b] == np.inf
                if (
                    b != a
                    and named
                    and len(self._disclosure.of(rows).firsts) >= self._disclosure.least
                ):
                    yield rule


def _identity(rule: Rule) -> tuple[str, Any]:
    equation = rule.kind in ("sum", "product")
    return rule.kind, frozenset(rule.columns) if equation else rule.columns


def _reduced(rules: list[Rule], mutual: bool) -> list[Rule]:
    """Without those that follow from two others, and unless `mutual` without any converse."""
    pairs = {rule.columns for rule in rules}
    pairs -= set() if mutual else {(a, b) for a, b in pairs if a > b and (b, a) in pairs}
    middles = {column for pair in pairs for column in pair}
    for a, b in sorted(pairs):
        if any((a, middle) in pairs and (middle, b) in pairs for middle in middles):
            pairs.remove((a, b))
    return [rule for rule in rules if rule.columns in pairs]
