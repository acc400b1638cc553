"""The one rule of disclosure: nothing that fewer than `least` people share is kept or shown.

Whatever is made from real rows and outlives a run asks here: a column's categories and quantiles,
an array's ranges, the clusters of a model's noise, and the report's views of the data.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Numbers = NDArray[np.float64]

FENCE = 2  # How far the most extreme people count, in spreads of as many people below them.
RANGE_ELEMENTS = 2**22


@dataclass(frozen=True)
class Disclosure:
    people: Indices
    """A number for each row, shared by the rows of one person."""
    least: int

    @classmethod
    def unprotected(cls, rows: int) -> "Disclosure":
        return cls(np.arange(rows), 1)

    def of(self, rows: Any) -> "Disclosure":
        """For some of the rows, by their indices or a mask."""
        return Disclosure(self.people[rows], self.least)

    @cached_property
    def firsts(self) -> Indices:
        """Each person's first row, in the rows' order."""
        return np.sort(np.unique(self.people, return_index=True)[1])

    def shared(self, labels: Indices, size: int = 0) -> NDArray[np.bool_]:
        """For each label from 0 on, whether enough people have it."""
        if len(self.firsts) < len(labels):
            labels = labels[np.unique(self._pairs(labels), return_index=True)[1]]
        return np.bincount(labels, minlength=size) >= self.least

    def shared_values(self, values: Numbers) -> Numbers:
        """In rising order."""
        distinct, labels = np.unique(values, return_inverse=True)
        return distinct[self.shared(labels) & ~np.isnan(distinct)]

    def pooled(self, values: Numbers, exact: Numbers, scale: float = 1, step: float = 0) -> Numbers:
        """A column in which each value that is not `exact` is the mean of enough people near it.

        If too few people have such values, they take the nearest exact one. The lowest and the
        highest mean are rounded inwards to the column's grid of step `step / scale`.
        """
        result, present = values.copy(), ~np.isnan(values)
        rows = np.flatnonzero(present & ~np.isin(values, exact))
        rows = rows[np.argsort(values[rows], kind="stable")]
        if not len(rows) or (groups := self.of(rows)._neighbours(values[rows])) is None:
            halfway = exact[:-1] / 2 + exact[1:] / 2
            result[rows] = exact[np.searchsorted(halfway, values[rows])] if len(exact) else np.nan
            return result
        own, known = values[rows], self.of(present)
        low, high = (sign * known._fence(sign * values[present]) for sign in (-1, 1))
        means = self.of(rows)._means(own.clip(low, high), groups)
        if step:
            origin = np.round(own[0] * scale)
            for end, inwards in ((0, np.ceil), (-1, np.floor)):
                steps = inwards(np.round((means[end] * scale - origin) / step, 6))
                means[end] = (origin + steps * step) / scale
        result[rows] = means[groups]
        return result

    def ends(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Of (N, D) values: each column's low and high end, as means of its most extreme people."""
        lows: list[NDArray[Any]] = []
        highs: list[NDArray[Any]] = []
        blocks = min(values.shape[1], 1 + values.size // RANGE_ELEMENTS)
        for block in np.array_split(values, blocks, axis=1):
            for sign, found in ((-1, lows), (1, highs)):
                top = self._highest(sign * block.T)
                fenced = np.minimum(top, self._fence_of(top)[:, None])[:, : self.least]
                # From the last of them, so that a value which they all share stays exact.
                found.append(sign * (fenced[:, -1] + (fenced - fenced[:, -1:]).mean(1)))
        low, high = np.concatenate(lows), np.concatenate(highs)
        return np.minimum(low, high), np.maximum(low, high)

    def _neighbours(self, rising: Numbers) -> Indices | None:
        """Each value's group of enough people, if there are enough for one.

        A group never divides equal values, and ends at a wide gap rather than just before one.
        """
        gaps = np.diff(rising, append=rising[-1])
        ahead = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, (0, self.least)), self.least)
        # A group that began above this is narrower than a gap just ahead of it.
        reach = rising + gaps - ahead[1:].max(1)
        people, values, limits = self.people.tolist(), rising.tolist(), reach.tolist()
        starts, seen, end = [0], set(), len(rising)
        for row in range(end):
            seen.add(people[row])
            if len(seen) < self.least or (row + 1 < end and values[row] == values[row + 1]):
                continue
            room = len(seen) < 2 * self.least < end - row
            if not (room and values[starts[-1]] > limits[row]):
                starts.append(row + 1)
                seen = set()
        if len(starts) == 1:
            return None
        starts[-1] = end  # The last group takes those who are left over.
        return np.arange(len(starts) - 1).repeat(np.diff(starts))

    def _means(self, rising: Numbers, groups: Indices) -> Numbers:
        """In which each person weighs the same, however many rows they have."""
        _, pairs, rows = np.unique(self._pairs(groups), return_inverse=True, return_counts=True)
        weights, sizes = 1 / rows[pairs], np.bincount(groups)
        means = np.bincount(groups, rising * (weights / np.bincount(groups, weights)[groups]))
        # Of evenly spaced values, the mean is the middle person's own.
        spacing = (rising[sizes.cumsum() - 1] - rising[sizes.cumsum() - sizes]) / sizes
        hits = np.bincount(groups, np.abs(rising - means[groups]) <= 1e-3 * spacing[groups])
        moved: Numbers = means + (hits > 0) * spacing / 4
        return moved

    def _fence(self, values: Numbers) -> float:
        return float(self._fence_of(self._highest(values[None]))[0])

    def _fence_of(self, top: NDArray[Any]) -> NDArray[Any]:
        """Past this, a value counts no more. Else one outlier would show through any mean."""
        last = top[:, min(self.least, (top.shape[1] + 1) // 2) - 1]
        fence: NDArray[Any] = last + FENCE * (last - top[:, -1])
        return fence

    def _highest(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Of (D, N) values: the highest of each of the `2 * least` highest people, falling."""
        if len(self.firsts) < len(self.people):
            order = np.argsort(self.people, kind="stable")
            starts = np.unique(self.people[order], return_index=True)[1]
            columns = np.maximum.reduceat(columns[:, order], starts, axis=1)
        count = min(2 * self.least, columns.shape[1])
        return np.sort(np.partition(np.ascontiguousarray(columns), -count)[:, -count:])[:, ::-1]

    def _pairs(self, labels: Indices) -> Indices:
        pairs: Indices = labels * (int(self.people.max()) + 1) + self.people
        return pairs
