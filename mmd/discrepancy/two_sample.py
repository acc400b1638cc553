"""A permutation test of whether two samples come from one distribution, by several kernels.

Each kernel has its unbiased MMD² under the true labels and under the same permuted ones. A
labelling counts by its best rank under any kernel. That treats all labellings alike, so the p-value
is exact, with no correction for the number of kernels.

With c the centred indicator of the first sample, all that a labelling needs of the kernel matrix K
is cᵀKc and cᵀK1. So one matmul for each tile of K serves all permutations.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from mmd.discrepancy.estimators import witness
from mmd.discrepancy.kernels import RBF
from mmd.numerics.distances import (
    FEW_DIMENSIONS,
    MEDIAN_ROWS,
    as_pair,
    expand,
    median_distance,
    quantile,
    squared_distances,
    squared_norms,
)
from mmd.numerics.matmul import product

PERMUTATIONS = 999
TILE = 1_024
NEAR_PAIRS = 0.02  # The narrowest bandwidth is half of the distance within which so many pairs lie.
MOST_BANDWIDTHS = 5
MOST_WHITENED, ROWS_PER_AXIS = 512, 5
ELONGATED = 9  # The ratio of the largest variance to the least.
RIDGE = 0.01


@dataclass(frozen=True, kw_only=True)
class KernelTest:
    """One RBF kernel alone. The least of several such p-values is too small."""

    bandwidth: float
    whitened: bool
    mmd2: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class TwoSampleTest:
    """The exact p-value over all kernels, each kernel's own result, and the most telling one."""

    p_value: float
    kernels: list[KernelTest]
    """The first is the median heuristic's."""
    best: KernelTest

    @property
    def mmd2(self) -> float:
        return self.kernels[0].mmd2

    def witnesses(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The best kernel's witness at each row of x and of y, without that row's own part."""
        pool = torch.cat(as_pair(x, y, ("x", "y"))).double()
        pool = _views(pool)[self.best.whitened]
        values = witness(pool, pool[: len(x)], pool[len(x) :], RBF(self.best.bandwidth))
        return values[: len(x)] - 1 / len(x), values[len(x) :] + 1 / len(y)


@torch.no_grad()
def two_sample_test(
    x: Tensor,
    y: Tensor,
    *,
    permutations: int = PERMUTATIONS,
    bandwidths: Sequence[float] = (),
    seed: int = 0,
) -> TwoSampleTest:
    """Test whether (N, ...) and (M, ...) come from one distribution.

    Args:
        permutations: The least p-value is 1 / (permutations + 1).
        bandwidths: Of the RBF kernels. Without any, they are read off the pooled rows.
        seed: Of the permutations.

    Raises:
        ValueError: If a set has under two rows, another width, or a value that is not finite.
    """
    if permutations < 1:
        raise ValueError(f"at least one permutation is needed, got {permutations}")
    x, y = as_pair(x, y, ("x", "y"))
    random, count = torch.Generator().manual_seed(seed), len(x) + len(y)
    # Shuffled, so that nothing that is read off the pool knows which sample a row came from.
    order = torch.randperm(count, generator=random)
    views = _views(torch.cat([x, y])[order].double())
    plans = [[*bandwidths]] if bandwidths else [*map(_bandwidths, views)]
    others = (torch.randperm(count, generator=random) for _ in range(permutations))
    labels = torch.stack([one < len(x) for one in (order, *others)]).to(x.device)

    parts = [_statistics(views[index], labels, len(x), plan) for index, plan in enumerate(plans)]
    statistics = torch.cat(parts).cpu()
    rising = statistics.sort(1).values
    # A tie counts against the true labelling, also where rounding has broken it.
    margin = 1e-4 * statistics.std(1, keepdim=True) + 1e-12
    ranks = len(labels) - torch.searchsorted(rising, statistics - margin)
    scores = (statistics - statistics.mean(1, keepdim=True)) / (1e4 * margin)
    # Several labellings are first under some kernel. Among equals, the one further out leads.
    merit = scores.amax(0).atan() / math.pi - ranks.amin(0)
    tried = [(bandwidth, bool(index)) for index, plan in enumerate(plans) for bandwidth in plan]
    kernels = [
        KernelTest(bandwidth=σ, whitened=whitened, mmd2=float(row[0]), p_value=rank / len(labels))
        for (σ, whitened), row, rank in zip(tried, statistics, ranks[:, 0].tolist(), strict=True)
    ]
    best = max(range(len(kernels)), key=lambda index: (-ranks[index, 0], scores[index, 0]))
    p_value = int((merit >= merit[0] - 1e-6).sum()) / len(labels)
    return TwoSampleTest(p_value=p_value, kernels=kernels, best=kernels[best])


def _views(pool: Tensor) -> list[Tensor]:
    """The pool centred and, where that changes much, also whitened.

    Else a rare category, or a broken rule between two columns, is lost among directions of more
    variance.
    """
    pool, (count, size) = pool - pool.mean(0), pool.shape
    if size > min(MOST_WHITENED, count / ROWS_PER_AXIS):
        return [pool]
    variances, axes = torch.linalg.eigh(pool.T @ pool / count)
    variances = variances.clamp_min(0) + RIDGE * variances.mean()
    if variances[-1] <= ELONGATED * variances[0]:
        return [pool]
    return [pool, pool @ (axes * variances.rsqrt())]


def _bandwidths(pool: Tensor) -> list[float]:
    """From the median distance down to the scale of neighbours, at least a factor of 2 apart."""
    median, some = median_distance(pool), pool[:MEDIAN_ROWS].unique(dim=0)
    squared = squared_distances(some, some).flatten()
    near = quantile(squared[squared > 0], NEAR_PAIRS) ** 0.5 if len(some) > 1 else median
    octaves = max(1, math.log2(2 * median / near))
    steps = min(MOST_BANDWIDTHS - 1, math.floor(octaves))
    return [median / 2 ** (octaves * step / steps) for step in range(steps + 1)]


def _statistics(pool: Tensor, labels: Tensor, n: int, bandwidths: Sequence[float]) -> Tensor:
    """The unbiased MMD² of each labelling, (bandwidths, labellings), in float64."""
    count, share, kernels = len(pool), n / len(pool), [*map(RBF, bandwidths)]
    # In few dimensions, neighbours can lie closer together than float32 resolves.
    points = pool if pool.shape[1] <= FEW_DIMENSIONS else pool.float()
    tiles = [(tile, squared_norms(tile)) for tile in points.split(TILE)]
    signs = [tile.float() - share for tile in labels.split(TILE, 1)]
    quadratic = pool.new_zeros(len(kernels), len(labels))
    row_sums = pool.new_zeros(len(kernels), count)
    sums = row_sums.split(TILE, 1)
    # Adding a constant to the kernel changes no MMD², and small numbers round less.
    levels: dict[int, Tensor] = {}
    for row, rows in enumerate(tiles):
        for column in range(row, len(tiles)):
            squared = expand(*rows, *tiles[column]).float()
            for index, kernel in enumerate(kernels):
                values = kernel.profile(squared)
                values -= levels[index] if row + column else levels.setdefault(index, values.mean())
                if row == column:
                    values.fill_diagonal_(0)
                else:
                    sums[column][index] += values.sum(0)
                sums[row][index] += values.sum(1)
                forms = product(signs[column], values).mul_(signs[row]).sum(1)
                quadratic[index].add_(forms, alpha=1 if row == column else 2)
    pairs = zip(sums, signs, strict=True)
    linear = torch.stack([own @ sign.double().T for own, sign in pairs]).sum(0)
    total, m = row_sums.sum(1, keepdim=True), count - n
    within_x = quadratic + 2 * share * linear + share**2 * total
    across = linear + share * total - within_x
    within_y = total - 2 * across - within_x
    return within_x / (n * (n - 1)) + within_y / (m * (m - 1)) - 2 * across / (n * m)
