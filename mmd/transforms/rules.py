"""Rules between a table's columns, which every sample keeps. They are data, and hold no code."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

ROUNDING = 1e-6  # Of a value, by which a sum or a product may be off in float32.
MOST_REJECTED = 0.5  # Where more rows than this break an inequality, they are mended instead.


@dataclass(frozen=True)
class Rule:
    """Of columns a, b and c, by their indices. A rule of numbers says nothing where one is missing.

    at_most     a ≤ b
    sum         a + b = c
    product     a × b = c
    determines  where a is `keys[i]`, b is `values[i]`
    empty       a is `keys[0]`, its missing cell, exactly when b is `values[0]`
    """

    kind: Literal["at_most", "sum", "product", "determines", "empty"]
    columns: tuple[int, ...]
    scales: tuple[float, ...] = ()
    steps: tuple[float, ...] = ()
    """Each column's values are multiples of `step / scale`. A scale of 0 is no rounding."""
    keys: tuple[float | None, ...] = ()
    values: tuple[float | None, ...] = ()
    """None is a missing number."""

    def holds(self, cells: Tensor) -> Tensor:
        a, b, *rest = (cells[:, column] for column in self.columns)
        if self.kind == "at_most":
            return ~(a > b)
        if self.kind == "determines":
            return _same(b, self._implied(a, b))
        if self.kind == "empty":
            return _same(a, _tensor(self.keys, a)) == _same(b, _tensor(self.values, b))
        # Whole numbers are taken to be exact, and others to be rounded.
        first, second = (0.5 / scale if scale > 1 else 0.0 for scale in self.scales[:2])
        exact, slack = (
            (a + b, first + second)
            if self.kind == "sum"
            else (a * b, first * b.abs() + second * a.abs())
        )
        third = 0.5 / self.scales[2] if self.scales[2] else 0.0
        size = a.abs() + b.abs() if self.kind == "sum" else exact.abs()
        rough = ROUNDING * size if 0 in self.scales else 1e-13 * size
        return ~((exact - rest[0]).abs() > slack + third + rough)

    def mended(self, cells: Tensor, place: int) -> Tensor:
        """The cells of its column at this place that would keep it, as far as there are such."""
        own = [cells[:, column] for column in self.columns]
        if self.kind == "determines":
            return self._implied(*own) if place else own[0]
        if self.kind == "empty":
            gap = _same(own[1], _tensor(self.values, cells))
            return own[1] if place else torch.where(gap, _tensor(self.keys, cells), own[0])
        if self.kind == "at_most":
            value, rounding = own[1 - place], torch.ceil if place else torch.floor
        elif place == 2:
            value, rounding = (
                own[0] + own[1] if self.kind == "sum" else own[0] * own[1],
                torch.round,
            )
        else:
            other, rounding = own[1 - place], torch.round
            value = own[2] - other if self.kind == "sum" else own[2] / other
        if scale := self.scales[place]:
            step, nudge = self.steps[place], {torch.ceil: -1e-6, torch.floor: 1e-6}.get(rounding, 0)
            value = rounding(value * scale / step + nudge) * step / scale
        return torch.where(value.isfinite(), value, own[place])

    def _implied(self, a: Tensor, b: Tensor) -> Tensor:
        keys, a = _tensor(self.keys, a).nan_to_num(math.inf), a.nan_to_num(math.inf)
        index = torch.searchsorted(keys, a.contiguous()).clamp_max(len(self.keys) - 1)
        return torch.where(keys[index] == a, _tensor(self.values, b)[index], b)


class Rules:
    """Of a table of `width` columns. Each rule mends a column that no earlier equation has."""

    def __init__(self, rules: Sequence[Rule] = (), width: int = 0) -> None:
        self.rules, self.width = [*rules], width
        self._steps: list[tuple[Rule, list[int]]] = []
        """In their order, each with the places of the columns that it would rather mend first."""
        left = [rule for rule in rules if rule.kind in ("sum", "product")]
        while left:
            uses = Counter(column for rule in left for column in rule.columns)
            ends = ((rule, at) for at in (2, 1, 0) for rule in left if uses[rule.columns[at]] == 1)
            rule, place = next(ends, (left[-1], 2))
            left.remove(rule)
            self._steps.insert(0, (rule, sorted((2, 1, 0), key=lambda at: at != place)))
        places = {"determines": [1], "empty": [0], "at_most": [1, 0]}
        derived = {rule.columns[order[0]] for rule, order in self._steps}
        self._steps[:0] = [
            (rule, sorted(places[kind], key=lambda at: rule.columns[at] in derived))
            for kind in places
            for rule in rules
            if rule.kind == kind
        ]

    def __len__(self) -> int:
        return len(self.rules)

    def hold(self, cells: Tensor) -> Tensor:
        kept = torch.ones_like(cells[:, 0], dtype=torch.bool)
        for rule in self.rules:
            kept = kept & rule.holds(cells)
        return kept

    def repair(self, cells: Tensor, free: Tensor, clip: bool) -> Tensor:
        """Change `free` cells, given by column or one by one. Inequalities only if `clip`."""
        cells = cells.clone()
        for rule, places in self._steps * (3 if clip else 1):
            for place in places if clip or rule.kind != "at_most" else ():
                broken, column = ~rule.holds(cells), rule.columns[place]
                if len(places) == 3 and place == places[0]:  # Within its rounding is not enough.
                    broken = ~cells[:, column].isnan()
                broken = broken & free[..., column]
                cells[:, column] = torch.where(broken, rule.mended(cells, place), cells[:, column])
        return cells

    def enforce(self, cells: Tensor, free: Tensor) -> Tensor:
        """The rows that keep all rules once they are mended. Those that have diverged stay."""
        for clip in (False, True):
            kept = self.hold(mended := self.repair(cells, free, clip)) | cells.isinf().any(1)
            if kept.sum() >= (1 - MOST_REJECTED) * len(cells):
                break
        return mended[kept]

    def enforce_in_place(self, cells: Tensor, free: Tensor) -> Tensor:
        """For a fixed number of rows. One that cannot be mended repeats another that can."""
        kept = self.hold(cells := self.repair(cells, free, clip=True))
        rows = torch.arange(cells.shape[0], device=cells.device)
        return cells.index_select(0, torch.where(kept, rows, kept.long().argmax()).cummax(0).values)


def _tensor(values: Sequence[float | None], like: Tensor) -> Tensor:
    return like.new_tensor([math.nan if value is None else value for value in values])


def _same(first: Tensor, second: Tensor) -> Tensor:
    return (first == second) | (first.isnan() & second.isnan())
