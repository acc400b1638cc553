"""Clustered noise: a mixture of Gaussians, fitted by k-means, from which a generator starts.

A minibatch's MMD sees the coarse shape of a distribution long before its fine one. Noise that
has the fine shape already leaves the net only a correction to learn.
"""

import torch
from torch import Tensor, nn

from mmd.distances import BLOCK_ELEMENTS, squared_norms, thin
from mmd.matmul import product

FEWEST_ROWS = 40  # In the mean cluster. Smaller ones would come to stand for single rows.
MOST_ROWS = 64
ROUNDS = 4
PRIOR_ROWS = 2  # The weight of the pooled covariance in each cluster's own.
RIDGE = 1e-6
CACHED_ELEMENTS = 2**19


class ClusteredNoise(nn.Module):
    """From standard normal (M, size + 1) to (M, size). The last column picks the cluster.

    It starts as the identity on the other columns. Clusters that the data is too small for have
    no weight.
    """

    cumulative_weights: Tensor
    means: Tensor
    factors: Tensor

    def __init__(self, clusters: int, size: int) -> None:
        super().__init__()
        self.register_buffer("cumulative_weights", torch.ones(clusters))
        self.register_buffer("means", torch.zeros(clusters, size))
        self.register_buffer("factors", torch.eye(size).repeat(clusters, 1, 1))

    def forward(self, noise: Tensor) -> Tensor:
        chosen = torch.bucketize(torch.special.ndtr(noise[:, -1]), self.cumulative_weights[:-1])
        offsets = (self.factors.index_select(0, chosen) * noise[:, None, :-1]).sum(2)
        return self.means.index_select(0, chosen) + offsets

    @torch.no_grad()
    def fit(self, points: Tensor) -> None:
        """Take each cluster's share, mean and covariance from standardised (N, size) points."""
        count = max(1, min(len(self.means), len(points) // FEWEST_ROWS))
        points = thin(points, MOST_ROWS * len(self.means))
        means = thin(points, count)
        for _ in range(ROUNDS):
            labels = _nearest(points, means)
            sizes = labels.bincount(minlength=count)
            sums = _add_rows(torch.zeros_like(means), labels, points)
            means = torch.where(sizes[:, None] > 0, sums / sizes[:, None], means)

        size = points.shape[1]
        scatter = points.new_zeros(count, size, size, dtype=torch.float64)
        rows = max(1, BLOCK_ELEMENTS // size**2)
        for block, own in zip(points.split(rows), labels.split(rows), strict=True):
            offsets = (block - means[own]).double()
            _add_rows(scatter, own, offsets[:, :, None] * offsets[:, None])
        pooled = scatter.sum(0) / len(points)
        covariances = (scatter + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)[:, None, None]
        covariances.diagonal(dim1=1, dim2=2).add_(RIDGE)

        self.cumulative_weights.fill_(1)
        self.cumulative_weights[:count] = sizes.cumsum(0) / len(points)
        self.means[:count] = means
        self.factors[:count] = torch.linalg.cholesky(covariances)


def _add_rows(sums: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
    """On each device, by the operation that adds in a fixed order there."""
    if sums.is_cuda:
        return sums.index_put_((labels,), rows, accumulate=True)
    return sums.index_add_(0, labels, rows)


def _nearest(points: Tensor, means: Tensor) -> Tensor:
    # A row's own norm does not change which mean is nearest.
    scaled, norms = -2 * means, squared_norms(means)
    blocks = points.split(max(128, CACHED_ELEMENTS // len(means)))
    return torch.cat([product(block, scaled, norms).min(1).indices for block in blocks])
