"""Attacks on the samples. Each is also run on real rows that the generator never saw."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from mmd.audit.binned import Binned
from mmd.audit.checks import DISCLOSURE, ERRORS, Check, share_limit
from mmd.disclosure import Disclosure
from mmd.metrics.neighbours import exact_neighbours, nearest_rows
from mmd.metrics.table_similarity import share_below
from mmd.numerics.distances import thin

NEAR = 0.2  # A near match is this much nearer to one real row than to any other.
SAME = 1e-5  # A distance that rounding can leave between equal rows.
MATCH_TOLERANCE, MEMBERSHIP_TOLERANCE, ATTRIBUTE_TOLERANCE = 0.002, 0.1, 0.05
CONTROL_ROWS, ATTACKED_ROWS, SECRETS = 4_000, 1_000, 10
DIMENSIONS = 96  # Wider rows are projected at random, which keeps a copy a copy.
AT_RISK = 5


class Matches:
    """Of coded (N, D) rows. A training row that enough people share is no one's secret."""

    def __init__(
        self, samples: Tensor, train: Tensor, held_out: Tensor, disclosure: Disclosure
    ) -> None:
        self._sets = samples, train, held_out
        if train.shape[1] > 4 * DIMENSIONS:
            random = torch.Generator().manual_seed(0)
            axes = torch.randn(train.shape[1], DIMENSIONS, generator=random) / DIMENSIONS**0.5
            self._sets = samples @ axes, train @ axes, held_out @ axes
        self._samples, train, self._held_out = self._sets
        keys = _keys(train)
        self._known, groups, self._sizes = keys.unique(return_inverse=True, return_counts=True)
        self._firsts = torch.zeros_like(self._sizes).scatter_reduce_(
            0, groups, torch.arange(len(train)), "amin", include_self=False
        )
        self._distinct = train[self._firsts]
        rule = Disclosure(disclosure.people, max(2, disclosure.least))
        self._rare = ~torch.from_numpy(rule.shared(groups.numpy(), len(self._sizes)))
        repeated = torch.from_numpy(
            Disclosure(disclosure.people, 2).shared(groups.numpy(), len(self._sizes))
        )
        self._by_chance = float(self._sizes[self._rare & repeated].sum()) / len(train)
        """The share of training rows that equal a rare row of another person's."""
        self._alone = len(disclosure.firsts) >= 0.95 * len(self._distinct)

    def checks(self, unit: str) -> Iterator[Check]:
        exact, near = self._found[0].double().mean(1).tolist()
        held_exact, held_near = self._matches(thin(self._held_out, CONTROL_ROWS))[0]
        # Each training row is held out from the others, and they are many more.
        if self._alone and len(self._distinct) > 2:
            others = self._matches(thin(self._distinct, CONTROL_ROWS), skip=1)[0]
            held_near = torch.cat([held_near, others[1]])
        rows, usual = len(held_near), float(held_near.double().mean())
        words = f"that equal one of the rare training {unit}"
        yield _match_check("exact", words, unit, exact, *self._exact_by_chance(held_exact, rows))
        words = f"five times nearer to one of the rare {unit} than to any other"
        yield _match_check("near", words, unit, near, usual, self._limit(usual, rows))

    def at_risk(self) -> list[tuple[int, float]]:
        """Rare training rows, each with a sample's distance to it over that to the next row."""
        _, ratios, nearest = self._found
        least = torch.ones(len(self._rare)).scatter_reduce_(0, nearest, ratios, "amin")
        values, rows = least.masked_fill_(~self._rare, 1).topk(
            min(AT_RISK, len(least)), largest=False
        )
        pairs = zip(self._firsts[rows].tolist(), values.tolist(), strict=True)
        return [(row, round(ratio, 3)) for row, ratio in pairs if ratio < 1]

    def membership(self, unit: str) -> Check:
        samples, train, held_out = self._sets
        sides = (thin(one, ATTACKED_ROWS) for one in (train, held_out))
        seen, unseen = (exact_neighbours(one, samples[: len(train)])[0] for one in sides)
        error = ((1 / len(seen) + 1 / len(unseen)) / 12) ** 0.5
        limit = 0.5 + MEMBERSHIP_TOLERANCE + (ERRORS - 1) * error
        return membership(share_below(seen, unseen), limit, unit)

    def _exact_by_chance(self, held: Tensor, rows: int) -> tuple[float, float]:
        """The usual share of exact matches, and its limit.

        Where few values make up a row, a faithful model hits some by chance. That shows in two
        ways, and each has another cause too: a record saved twice, or held-out rows trained on.
        """
        usual, hits = max(float(held.double().mean()), self._by_chance), self._held_out_hits()
        scale = int(self._rare.sum()) / len(self._held_out) / len(self._samples)
        twins = float(self._sizes[self._rare & (self._sizes > 1)].sum() / self._sizes.sum())
        most = scale * (hits + (ERRORS - 1) * hits**0.5) + MATCH_TOLERANCE
        limit = max(self._limit(usual, rows), min(most, self._limit(twins, rows)))
        return max(usual, min(twins, scale * hits)), limit

    def _limit(self, usual: float, rows: int) -> float:
        return share_limit(usual, rows, len(self._samples), MATCH_TOLERANCE)

    def _held_out_hits(self) -> int:
        """Samples that equal a held-out row which is like no other real row."""
        keys, counts = _keys(self._held_out).unique(return_counts=True)
        keys = keys[(counts == 1) & ~torch.isin(keys, self._known)]
        return int(torch.isin(_keys(self._samples), keys).sum())

    @cached_property
    def _found(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._matches(self._samples)

    def _matches(self, rows: Tensor, skip: int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """(2, N) exact and near matches, each row's ratio of distances, and its nearest row."""
        distances, indices = nearest_rows(rows, self._distinct, skip + 2)
        (first, second), nearest = distances[:, -2:].T, indices[:, -2]
        ratios, exact = first / second.clamp_min(SAME), first < SAME * (1 + second)
        flags = torch.stack([exact, (ratios < NEAR) & ~exact]) & self._rare[nearest]
        return flags, ratios, nearest


def _keys(rows: Tensor) -> Tensor:
    """A number for each, which equal rows share."""
    random = torch.Generator().manual_seed(0)
    weights = torch.rand(rows.shape[1], dtype=torch.float64, generator=random)
    return torch.cat([(block * weights).sum(1) for block in rows.split(CONTROL_ROWS)])


def _match_check(
    kind: str, words: str, unit: str, value: float, real: float, limit: float
) -> Check:
    return Check(
        question=DISCLOSURE,
        name="copying",
        label=f"{kind} matches",
        meaning=f"share of samples {words}",
        value=value,
        real=real,
        limit=limit,
        problem=f"{{value}} of the samples are {kind} matches of training {unit}, where real "
        f"held-out {unit} have {{real}}.",
    )


def membership(value: float, limit: float, unit: str) -> Check:
    return Check(
        question=DISCLOSURE,
        name="copying",
        label="membership",
        meaning=f"how often nearness to samples picks the training one of two real {unit}",
        value=value,
        real=0.5,
        limit=limit,
        problem=f"nearness to the samples tells training {unit} from others {{value}} of the "
        "time, where chance is {real}.",
    )


def attribute_inference(table: Binned) -> Iterator[Check]:
    """The attacker knows all of a row but one cell, and takes that from the most similar sample."""
    if len(table.paired) < 2:
        return
    made, *sides = table.levels
    secrets, hot, rates = (
        thin(torch.arange(made.shape[1]), SECRETS).tolist(),
        table.one_hot(made),
        [],
    )
    for side in (thin(one, ATTACKED_ROWS) for one in sides):
        agreement = table.one_hot(side) @ hot.T
        same = ((side[:, None, c] == made[:, c]) for c in secrets)
        hits = [own.gather(1, (agreement - own.float()).max(1, True).indices) for own in same]
        rates.append(torch.cat(hits, 1).double().mean(0))
    seen, unseen = rates
    noise = sum(1 / (table.independent * min(ATTACKED_ROWS, len(one))) for one in sides)
    limits = unseen + ATTRIBUTE_TOLERANCE + (ERRORS - 1) * (noise / 4) ** 0.5
    worst = int((seen - limits).argmax())
    yield Check(
        question=DISCLOSURE,
        name="copying",
        label="guessing a cell",
        meaning="how often samples give it away, to one who knows the rest of a training row",
        value=float(seen[worst]),
        real=float(unseen[worst]),
        limit=min(1, float(limits[worst])),
        columns=[table.names[table.paired[secrets[worst]]]],
        problem="the samples give it away for {value} of training rows, and for {real} of others.",
    )
