"""The Parzen score of a table, column by column: log p(x) = Σ_c log p(x_c | the cells before c).

For each column, a few regression trees on the earlier columns divide the training rows into
neighbourhoods. A row's p(x_c | ...) is a Parzen window on the levels of column c among the samples
in its neighbourhoods, drawn towards their levels among all samples. Each factor sums to one, so the
score is a log probability. One window on all columns would go blind among unrelated ones. Here
each column has its own, and the trees find what it depends on.
"""

import copy
import statistics
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor, nn

from mmd.numerics.distances import thin
from mmd.transforms.levels import APART, GAP, PILE, Levels
from mmd.transforms.table import TableTransform

LEVELS = 48
TREES = 3
TREE_CELLS, TREE_ROWS = 400_000, 8_000
LEAF_ROWS = (15, 200)  # The fewest in a leaf, and the most leaves.
FEATURES = 24  # The coordinates that a column's trees may ask for.
CLASSES = 8
WIDTHS = (0.02, 0.08, 0.2, 0.5)  # Of the window on numbers, whose spread is about 1.
PULLS = (0.5, 4.0, 30.0, 300.0)  # Towards all samples, as so many more in a neighbourhood.
FLOOR = 0.002  # The weight of the training rows' own shares, without which a level could have none.


class Rows(NamedTuple):
    """For each column: (N,) levels, and the (trees, N) leaves."""

    levels: list[Tensor]
    leaves: list[Tensor]


class ColumnParzen:
    def __init__(self, coding: TableTransform, train: Tensor, points: Tensor) -> None:
        rows = min(TREE_ROWS, max(1_000, TREE_CELLS // len(coding.sizes)))
        columns = copy.deepcopy(coding).cpu().margins
        self._levels = [Levels(column, LEVELS).fit() for column in columns]
        train, points = thin(train, rows).cpu(), thin(points, rows).cpu()
        starts = [0, *accumulate(coding.sizes)]
        self._forests = [
            _grow(own, own.encode(cells), points[:, :start])
            for own, cells, start in zip(self._levels, train.T, starts, strict=False)
        ]
        self._windows = [_windows(own) for own in self._levels]

    def locate(self, cells: Tensor, points: Tensor) -> Rows:
        cells, points, leaves = cells.cpu(), points.cpu().float(), []
        for features, trees in self._forests:
            seen = points[:, features].contiguous().numpy()
            found = [torch.from_numpy(tree.apply(seen, check_input=False)) for tree in trees]
            leaves.append(torch.stack(found or [torch.zeros(len(cells), dtype=torch.long)]))
        return Rows(
            [own.encode(one) for own, one in zip(self._levels, cells.T, strict=True)], leaves
        )

    def log_probability(self, rows: Rows, samples: Rows, validation: Rows) -> tuple[float, Tensor]:
        """The median width, and each row's. Each column's window is the best for `validation`."""
        total, widths = torch.zeros(len(rows.levels[0]), dtype=torch.float64), []
        for column, windows in enumerate(self._windows):
            logs = self._logs(column, validation, samples, windows)
            width, pull = divmod(int(logs.mean(2).argmax()), len(PULLS))
            if rows is not validation:
                logs = self._logs(column, rows, samples, windows)
            total += logs[width, pull]
            widths += [WIDTHS[width]] * (windows is not None)
        return statistics.median(widths or [0.0]), total

    def _logs(self, column: int, rows: Rows, samples: Rows, windows: Tensor | None) -> Tensor:
        """(widths, pulls, N)."""
        shares, level, leaf = (
            self._levels[column].shares.float(),
            rows.levels[column],
            rows.leaves[column],
        )
        size, leaves = len(shares), 1 + int(max(leaf.max(), samples.leaves[column].max()))
        first = leaves * torch.arange(len(leaf))[:, None]
        keys = (first + samples.leaves[column]) * size + samples.levels[column]
        counts = (
            keys.flatten().bincount(minlength=len(leaf) * leaves * size).view(1, -1, size).float()
        )
        sizes, counts = (
            counts[0].sum(1)[first + leaf],
            counts if windows is None else counts @ windows,
        )
        overall = (counts[:, :leaves].sum(1) / len(samples.levels[column]))[:, None, level]
        pulls = torch.tensor(PULLS)[:, None, None, None]
        near = (counts[:, first + leaf, level] + pulls * overall) / (sizes + pulls)
        floor = (shares + 1e-4 / size)[level] / (1 + 1e-4)
        return near.mean(2).transpose(0, 1).lerp(floor, FLOOR).log()


def _grow(own: Levels, levels: Tensor, earlier: Tensor) -> tuple[Tensor, list[Any]]:
    """The coordinates that go most with this column, and trees that predict it from those."""
    classes = own.shares.argsort(descending=True).argsort().clamp_max(CLASSES - 1)
    if own.numeric:
        passed = own.shares.cumsum(0) - own.shares / 2
        classes = (CLASSES * passed).long().clamp_max(CLASSES - 1)
    targets = members = nn.functional.one_hot(classes[levels], CLASSES).float()
    if not earlier.shape[1] or (levels == levels[0]).all():
        return torch.zeros(0, dtype=torch.long), []
    if own.numeric:
        position = nn.functional.pad(own.positions().float(), (APART, 0))[levels]
        targets = torch.stack(
            [position, position.abs(), 2 * (levels == GAP), 2 * (levels == PILE)], 1
        )
    standard = (earlier - earlier.mean(0)) / earlier.std(0).clamp_min(1e-6)
    between = ((members.T @ standard).square() / members.sum(0).clamp_min(1)[:, None]).sum(0)
    features = between.topk(min(FEATURES, len(between))).indices
    fewest = max(min(LEAF_ROWS[0], 1 + len(levels) // 8), len(levels) // LEAF_ROWS[1])
    trees = [
        DecisionTreeRegressor(
            min_samples_leaf=fewest,
            max_features=0.7 if len(features) > 3 else None,
            random_state=seed,
        )
        for seed in range(TREES if len(features) > 3 else 1)
    ]
    return features, [tree.fit(earlier[:, features].numpy(), targets.numpy()) for tree in trees]


def _windows(own: Levels) -> Tensor | None:
    """(widths, L, L): the chance that a sample's level stands for each level of a number."""
    if not own.numeric:
        return None
    positions, widths = own.positions(), torch.tensor(WIDTHS)[:, None, None]
    near = (-0.5 * ((positions - positions[:, None]) / widths).square()).clamp_min(-50).exp()
    near = near * own.ranks.diff()
    windows = torch.eye(len(own.shares)).repeat(len(WIDTHS), 1, 1)
    windows[:, APART:, APART:] = near / near.sum(2, keepdim=True)
    return windows
