"""A table's worst column, its worst pair of columns, and rows that could not be real.

A gap between two sets of rows is given less the part that chance alone would leave, so real
held-out rows score about zero however few they are.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from mmd.audit.binned import Binned
from mmd.audit.checks import ERRORS, LIKENESS, Check, share_limit
from mmd.transforms.rules import Rule

# What a sound model may be off by, beyond chance. All but the third are shares of the rows.
COLUMN_TOLERANCE, PAIR_TOLERANCE = 0.06, 0.03
RELATION_TOLERANCE = 0.3  # Of a relation's own strength.
RULE_TOLERANCE, VALUE_TOLERANCE, IMPOSSIBLE_TOLERANCE = 0.002, 0.01, 0.03
LOST, LEAST_EXPECTED = 0.1, 15  # A value is lost under this part of at least so many samples.
LEAST_SUPPORT = 15  # Real rows that would have two levels together, were they unrelated.
KS_MEAN, KS_SPREAD = 0.87, 0.26  # Of Kolmogorov's distribution.


def of_table(table: Binned, rules: Sequence[tuple[str, Rule]]) -> Iterator[Check]:
    yield worst_column(table)
    yield from _lost_value(table)
    if len(table.paired) > 1:
        yield _worst_pair(table)
    if rules:
        yield max((_rule(table, *one) for one in rules), key=lambda one: one.value - one.limit)
    yield _impossible_values(table)
    if len(table.paired) > 1:
        yield _impossible_rows(table)


def worst_column(table: Binned, tolerance: float = COLUMN_TOLERANCE) -> Check:
    gaps = [_column_gap(table, table.samples, column) for column in range(len(table.names))]
    column = max(range(len(gaps)), key=lambda at: gaps[at][0] - ERRORS * gaps[at][1])
    real = _column_gap(table, table.held_out, column)[0]
    return Check(
        question=LIKENESS,
        name="wrong column",
        label="worst column",
        meaning="share of samples that need another value for it to match",
        value=gaps[column][0],
        real=real,
        limit=max(real, tolerance + ERRORS * gaps[column][1]),
        columns=[table.names[column]],
        problem="its values are not spread as the real ones are; {value} of the samples are off.",
    )


def dependence(joint: Tensor) -> tuple[Tensor, Tensor]:
    """Joint shares less those of unrelated columns, and the variance of one row's part in that."""
    shares = joint.flatten(2).flatten(0, 1).diagonal().view(joint.shape[:2])
    excess, spread = joint - shares[..., None, None] * shares, shares * (1 - shares)
    return excess, spread[..., None, None] * spread + excess.abs() / 2


def _column_gap(table: Binned, rows: Tensor, column: int) -> tuple[float, float]:
    """Total variation for categories, and else Kolmogorov and Smirnov's gap, with its error."""
    made, real = _shares(rows[:, column], table.train[:, column])
    if table.nominal[column]:
        gap, error = _variation(made - real, real * (1 - real) * table.noise(rows), (0,))
        return float(gap), float(error)
    scale = table.noise(rows) ** 0.5
    return max(0, float((made - real).cumsum(0).abs().max()) - KS_MEAN * scale), KS_SPREAD * scale


def _shares(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Of each value that either has, in rising order. A missing one is the highest."""
    values, codes = torch.cat([first, second]).nan_to_num(torch.inf).unique(return_inverse=True)
    parts = codes.split([len(first), len(second)])
    made, real = (one.bincount(minlength=len(values)).double() / len(one) for one in parts)
    return made, real


def _variation(gaps: Tensor, variances: Tensor, over: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Total variation less what normal noise of these variances gives, and its error."""
    excess = (gaps.abs() - (2 / math.pi * variances).sqrt()).sum(over) / 2
    # Gaps add up to zero, so they are not independent. Twice their variance allows for that.
    return excess.clamp_min(0), (2 * (1 - 2 / math.pi) * variances.sum(over)).sqrt() / 2


def _lost_value(table: Binned) -> Iterator[Check]:
    def lost(rows: Tensor, column: int) -> float:
        pair = rows[:, column], table.train[:, column]
        made, real = _shares(
            *(pair if table.nominal[column] else (one.isnan().double() for one in pair))
        )
        return float(
            real[(real / table.noise(rows) >= LEAST_EXPECTED) & (made < LOST * real)].sum()
        )

    columns = [
        c for c, nominal in enumerate(table.nominal) if nominal or table.train[:, c].isnan().any()
    ]
    if columns:
        value, column = max((lost(table.samples, column), column) for column in columns)
        real = lost(table.held_out, column)
        yield Check(
            question=LIKENESS,
            name="lost category",
            label="lost categories",
            meaning="share of real rows whose category next to no sample has",
            value=value,
            real=real,
            limit=real,
            columns=[table.names[column]] * bool(value),
            problem="next to no sample has a category or gap that {value} of real rows have.",
        )


def _worst_pair(table: Binned) -> Check:
    (made, _), (real, variances), (held, _) = map(dependence, table.joints)
    gaps, errors = _variation(made - real, variances * table.noise(table.samples), (1, 3))
    usual = _variation(held - real, variances * table.noise(table.held_out), (1, 3))[0]
    tolerances = (RELATION_TOLERANCE * real.abs().sum((1, 3)) / 2).clamp_min(PAIR_TOLERANCE)
    limits = torch.maximum(tolerances + ERRORS * errors, usual)
    # Of those that fail, the one with the most rows off. If none does, the nearest to failing.
    order = torch.where(gaps > limits, 1 + gaps, gaps / limits).fill_diagonal_(-1)
    pair = divmod(int(order.argmax()), len(order))
    return Check(
        question=LIKENESS,
        name="wrong relation",
        label="worst relation",
        meaning="share of samples that combine two columns' values wrongly",
        value=float(gaps[pair]),
        real=float(usual[pair]),
        limit=float(limits[pair]),
        columns=[table.names[table.paired[at]] for at in sorted(pair)],
        problem="they do not go together as in the real data; {value} of the samples are off.",
    )


def _rule(table: Binned, text: str, rule: Rule) -> Check:
    made, train, held = (float((~rule.holds(rows)).double().mean()) for rows in table.whole)
    return Check(
        question=LIKENESS,
        name="broken rule",
        label="broken rules",
        meaning="share of samples that break one of the data's rules",
        value=made,
        real=held,
        limit=max(held, share_limit(train, len(table.train), len(table.samples), RULE_TOLERANCE)),
        columns=[table.names[table.places[c]] for c in rule.columns if made and c in table.places],
        problem="{value} of the samples break the rule "
        + text.replace("{", "{{").replace("}", "}}")
        + ".",
    )


def _impossible_rows(table: Binned) -> Check:
    """Those with a pair of levels that is far too common to be absent by chance, and is absent."""
    (made, _, held), joint = table.levels, table.joints[1]
    expected = (joint - dependence(joint)[0]) * len(table.train) * table.independent
    absent = (joint == 0) & (expected >= LEAST_SUPPORT)
    every = absent.flatten(2).flatten(0, 1).float()

    def share(levels: Tensor) -> float:
        hot = table.one_hot(levels)
        return float(((hot @ every) * hot).any(1).double().mean())

    value, real, pairs = share(made), share(held), (table.joints[0] * absent).sum((1, 3))
    culprits = [table.paired[at] for at in sorted(divmod(int(pairs.argmax()), len(pairs)))]
    return Check(
        question=LIKENESS,
        name="impossible rows",
        label="impossible rows",
        meaning="share of samples with a pair of values that real rows never have",
        value=value,
        real=real,
        limit=share_limit(real, len(held), len(made), IMPOSSIBLE_TOLERANCE),
        columns=[table.names[column] for column in culprits] * bool(value),
        problem="{value} of the samples pair values as real rows never do, most often here.",
    )


def _impossible_values(table: Binned) -> Check:
    made, held = (
        _outside(table, rows).double().mean(0) for rows in (table.samples, table.held_out)
    )
    value, real = float(made.max()), float(held[column := int(made.argmax())])
    return Check(
        question=LIKENESS,
        name="impossible values",
        label="impossible values",
        meaning="share of samples with an unknown category, a new gap or a number far out of range",
        value=value,
        real=real,
        limit=share_limit(real, len(table.held_out), len(table.samples), VALUE_TOLERANCE),
        columns=[table.names[column]] * bool(value),
        problem="{value} of the samples have a value that real rows never come near.",
    )


def _outside(table: Binned, rows: Tensor) -> Tensor:
    """(N, C): an unknown category, a gap where there is none, or a number far past the range."""
    train, nominal = table.train, torch.tensor(table.nominal)
    low, high = train.nan_to_num(torch.inf).amin(0), train.nan_to_num(-torch.inf).amax(0)
    far = (rows < low - (high - low) / 4) | (rows > high + (high - low) / 4)
    return torch.where(nominal, rows < 0, far | (rows.isnan() & ~train.isnan().any(0)))
