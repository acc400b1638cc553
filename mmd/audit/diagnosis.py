"""What is wrong with a set of samples, if anything.

Recall and the variance ratio fall under blur and under collapse alike. To tell the two apart, the
data is divided into regions by k-means: a collapsed model leaves regions empty, and a blurred one
fills them all, but with the wrong spread. Half of the rows make the regions, and the other half
shows what fresh data does in them.
"""

import torch
from torch import Tensor

from mmd.audit.symptoms import LEAST_VARIANCE, Diagnostics
from mmd.metrics.neighbours import NEIGHBOURS, compare_neighbours
from mmd.nets.clusters import lloyd, nearest_mean
from mmd.numerics.distances import as_pair, squared_norms, thin

ROWS = 4_000  # Of samples, and of each half of the data.
NEIGHBOUR_ROWS = 1_000
MOST_REGIONS = 40
REGION_ROWS = 20
FEW_REGIONS, FEWEST_ROWS = 8, 5  # Small data has smaller regions, or no collapse would show.
EMPTY = 0.25  # A region counts as missed when the samples have less than this part of its share.


@torch.no_grad()
def examine(samples: Tensor, data: Tensor, classifier_auc: float = 0.5) -> Diagnostics:
    """Of (M, ...) samples against (N, ...) real rows. It does not look for copies of those."""
    data = thin(data, 2 * ROWS)
    samples, data = as_pair(samples[:ROWS], data, ("samples", "data"), NEIGHBOURS + 1)
    data = data[torch.randperm(len(data), generator=torch.Generator().manual_seed(0))]
    first, second = data.chunk(2)
    few_regions = min(FEW_REGIONS, len(first) // FEWEST_ROWS)
    count = max(1, few_regions, min(MOST_REGIONS, len(first) // REGION_ROWS))
    means, _ = lloyd(first, first[:count], min(FEWEST_ROWS, len(first) // count // 2))
    made, real = _Regions(samples, means), _Regions(second, means)
    weights = made.shares * (made.variances * real.variances).isfinite()
    spread, usual = (float(weights @ one.variances.nan_to_num()) for one in (made, real))

    near, told_apart = 1.0, 0.5
    if len(few := second[:NEIGHBOUR_ROWS]) > NEIGHBOURS:
        precision, _, told_apart = compare_neighbours(samples, few)
        near = precision / max(compare_neighbours(first, few)[0], 1 / len(few))
    return Diagnostics(
        near=near,
        missed=float(real.shares[made.shares < EMPTY * real.shares].sum()),
        spread=spread / usual if usual > LEAST_VARIANCE else 1.0,
        spread_error=real.error,
        told_apart=max(told_apart, classifier_auc),
        rows=len(second),
    )


class _Regions:
    """Each region's share of the points, and their variance in it: NaN for fewer than two."""

    def __init__(self, points: Tensor, means: Tensor) -> None:
        labels = nearest_mean(points, means)
        sizes = labels.bincount(minlength=len(means))
        groups = points[labels.argsort()].split(sizes.tolist())
        squares = [squared_norms(rows - rows.mean(0)).double().cpu() for rows in groups]
        self.shares = sizes.double().cpu() / len(points)
        self.variances = torch.stack([own.sum() / max(0, len(own) - 1) for own in squares])
        pooled = torch.cat(squares)
        self.error = float(pooled.std() / (pooled.mean() + LEAST_VARIANCE)) / len(points) ** 0.5
