"""Clustered noise for a table's own coordinates, which are too many for full covariances.

A cluster in which a category is constant keeps it constant, and one in which columns obey a linear
rule keeps that. So the clusters hold much of what a minibatch's MMD is slow to see.
"""

import warnings

import torch
from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.nets.clusters import ClusteredNoise, lloyd, merge_small, thin_people

RANK = 32
FITTED_ELEMENTS = 2**23
LEAST_ROWS = 5  # In any cluster. The mean of a smaller one is too like a row.
JITTER = 1e-3  # Without it a cut could not divide samples that share a value.


class LowRankClusteredNoise(ClusteredNoise):
    """Each cluster has its `RANK` leading axes, and the rest of each coordinate's variance.

    `spread` widens the clusters, which moves samples away from the training rows.
    """

    residuals: Tensor

    def __init__(self, clusters: int, size: int, spread: float) -> None:
        super().__init__(clusters, size, min(size, RANK))
        self.spread = spread
        self.input_size += size
        self.register_buffer("residuals", torch.ones(clusters, size))

    def offsets(self, chosen: Tensor, noise: Tensor) -> Tensor:
        along, across = noise.split([self.factors.shape[2], self.means.shape[1]], 1)
        with torch.autocast(noise.device.type, enabled=False):  # Rounding would blur exact rules.
            leading = torch.bmm(self.factors.index_select(0, chosen), along[:, :, None])[:, :, 0]
        rest: Tensor = self.residuals.index_select(0, chosen) * across
        return self.spread * (leading + rest)

    def fit_class(self, points: Tensor, disclosure: Disclosure, first: int, room: int) -> Tensor:
        # Slow to import. From random rows, k-means leaves clusters that bridge two modes.
        from sklearn.cluster import BisectingKMeans
        from sklearn.exceptions import ConvergenceWarning

        most = max(FITTED_ELEMENTS // points.shape[1], 20 * room)
        points, disclosure = thin_people(points, disclosure, most)
        points, people = points.cpu(), len(disclosure.firsts)
        count = max(1, min(room, len(points) // LEAST_ROWS, people // disclosure.least))
        bisecting = BisectingKMeans(count, init="k-means++", max_iter=10, random_state=0)
        # Asking for more clusters than there are distinct rows is no fault, with the jitter.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            jitter = torch.randn(points.shape, generator=torch.Generator().manual_seed(0))
            bisecting.fit(jitter.mul_(JITTER).add_(points).numpy())
        means, labels = lloyd(points, torch.from_numpy(bisecting.cluster_centers_), LEAST_ROWS)
        _, labels = merge_small(points, means, labels, disclosure)
        sizes = labels.bincount()
        sizes = sizes[sizes > 0]
        for index, rows in enumerate(points[labels.argsort()].split(sizes.tolist()), first):
            offsets = (rows - rows.mean(0)) / len(rows) ** 0.5
            _, spreads, axes = torch.linalg.svd(offsets.double(), full_matrices=False)
            factor = (axes.T * spreads)[:, :RANK]
            rest = offsets.square().sum(0) - factor.square().sum(1)
            self.means[index] = rows.mean(0)
            self.factors[index] = 0
            self.factors[index, :, : factor.shape[1]] = factor
            self.residuals[index] = rest.clamp_min(JITTER**2).sqrt()
        return sizes
