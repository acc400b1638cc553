"""Clustered noise: a mixture of Gaussians, fitted by k-means, from which a generator starts.

A minibatch's MMD sees the coarse shape of a distribution long before its fine one. Noise that
has the fine shape already leaves the net only a correction to learn.
"""

from collections.abc import MutableMapping
from typing import Any

import torch
from torch import Tensor, nn

from mmd.disclosure import Disclosure
from mmd.numerics.distances import joined, squared_norms, thin
from mmd.numerics.matmul import product

FEWEST_ROWS = 40  # In the mean cluster. Smaller ones would come to stand for single rows.
MOST_ROWS = 64
ROUNDS = 4
PRIOR_ROWS = 2  # The weight of the pooled covariance in each cluster's own.
RIDGE = 1e-6
CACHED_ELEMENTS = 2**19


class ClusteredNoise(nn.Module):
    """From standard normal (M, input_size) to (M, size). The last column picks the cluster.

    It starts as the identity on the other columns. Clusters that the data is too small for have
    no weight. With labels, each cluster lies in one class, in the order of `Classes`.
    """

    cumulative_weights: Tensor
    means: Tensor
    factors: Tensor

    def __init__(self, clusters: int, size: int, rank: int | None = None) -> None:
        super().__init__()
        self.input_size = (rank or size) + 1
        self.register_buffer("cumulative_weights", torch.ones(clusters))
        self.register_buffer("means", torch.zeros(clusters, size))
        self.register_buffer("factors", torch.eye(size, rank or size).repeat(clusters, 1, 1))

    def forward(self, noise: Tensor) -> Tensor:
        chosen = torch.bucketize(torch.special.ndtr(noise[:, -1]), self.cumulative_weights[:-1])
        return self.means.index_select(0, chosen) + self.offsets(chosen, noise[:, :-1])

    def offsets(self, chosen: Tensor, noise: Tensor) -> Tensor:
        return (self.factors.index_select(0, chosen) * noise[:, None]).sum(2)

    def assign(self, points: Tensor, labels: Tensor | None) -> Tensor:
        """The cluster of each of the points that it was fitted to: the nearest of its class."""
        labels = torch.zeros_like(points[:, 0], dtype=torch.long) if labels is None else labels
        weights = self.cumulative_weights.diff(prepend=self.cumulative_weights.new_zeros(1))
        ends = labels.bincount().cumsum(0) / len(labels)
        classes = torch.bucketize(self.cumulative_weights - weights / 2, ends[:-1])
        chosen = torch.empty_like(labels)
        for label in range(len(ends)):
            rows, own = labels == label, ((classes == label) & (weights > 0)).nonzero()[:, 0]
            chosen[rows] = own[nearest_mean(points[rows], self.means[own])]
        return chosen

    @torch.no_grad()
    def fit(
        self, points: Tensor, labels: Tensor | None = None, disclosure: Disclosure | None = None
    ) -> None:
        """Take each cluster's share, mean and covariance from standardised (N, size) points."""
        disclosure = disclosure or Disclosure.unprotected(len(points))
        classes = [(points, disclosure)]
        if labels is not None:
            members = labels.argsort(stable=True).split(labels.bincount().tolist())
            classes = [(points[own], disclosure.of(own.cpu().numpy())) for own in members]
        spare, first, passed = len(self.means) - len(classes), 0, 0
        self.cumulative_weights.fill_(1)
        for rows, people in classes:
            sizes = self.fit_class(rows, people, first, 1 + spare * len(rows) // len(points))
            reached = passed + sizes.cumsum(0).double() / sizes.sum() * len(rows)
            self.cumulative_weights[first : first + len(sizes)] = reached / len(points)
            first, passed = first + len(sizes), passed + len(rows)

    def fit_once(
        self,
        shared: MutableMapping[Any, dict[str, Tensor]],
        key: Any,
        points: Tensor,
        labels: Tensor | None,
        disclosure: Disclosure,
    ) -> None:
        """The same, unless an earlier trial has left the result in `shared`."""
        if key in shared:
            self.load_state_dict(shared[key])
        else:
            self.fit(points, labels, disclosure)
            shared[key] = {
                name: one.to("cpu", copy=True) for name, one in self.state_dict().items()
            }

    def fit_class(self, points: Tensor, disclosure: Disclosure, first: int, room: int) -> Tensor:
        """Fit up to `room` clusters, from number `first` on, and return their sizes."""
        count = max(1, min(room, len(points) // FEWEST_ROWS))
        points, disclosure = thin_people(points, disclosure, MOST_ROWS * room)
        means, labels = merge_small(points, *lloyd(points, thin(points, count)), disclosure)
        sizes = labels.bincount(minlength=(count := len(means)))

        offsets = (points - means[labels])[labels.argsort(stable=True)].double()
        scatter = torch.stack([own.T @ own for own in offsets.split(sizes.tolist())])
        pooled = scatter.sum(0) / len(points)
        covariances = (scatter + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)[:, None, None]
        covariances.diagonal(dim1=1, dim2=2).add_(RIDGE)

        self.means[first : first + count] = means
        self.factors[first : first + count] = torch.linalg.cholesky(covariances)
        return sizes


def lloyd(points: Tensor, means: Tensor, least: int = 0) -> tuple[Tensor, Tensor]:
    """Better means, and each point's. A cluster of under `least` points is shared out."""
    for _ in range(ROUNDS):
        labels = nearest_mean(points, means)
        sizes = labels.bincount(minlength=len(means))
        if not (kept := sizes >= min(least, int(sizes.max()))).all():
            means = means[kept]
            labels = nearest_mean(points, means)
            sizes = labels.bincount(minlength=len(means))
        sums = add_rows(torch.zeros_like(means), labels, points)
        means = torch.where(sizes[:, None] > 0, sums / sizes[:, None], means)
    return means, labels


def merge_small(
    points: Tensor, means: Tensor, labels: Tensor, disclosure: Disclosure
) -> tuple[Tensor, Tensor]:
    """Share out the clusters that too few people are in. One such would be those people."""
    while disclosure.least > 1 and len(means) > 1:
        small = torch.from_numpy(~disclosure.shared(labels.cpu().numpy(), len(means)))
        if not small.any():
            break
        # Every other one goes, since two small neighbours may make one that is large enough.
        small[small.nonzero()[1::2]] = False
        means = means[~small.to(means.device)]
        labels = nearest_mean(points, means)
        sizes = labels.bincount(minlength=len(means)).clamp_min(1)
        means = add_rows(torch.zeros_like(means), labels, points) / sizes[:, None]
    return means, labels


def thin_people(points: Tensor, disclosure: Disclosure, rows: int) -> tuple[Tensor, Disclosure]:
    return thin(points, rows), disclosure.of(thin(torch.arange(len(points)), rows).numpy())


def add_rows(sums: Tensor, labels: Tensor, rows: Tensor) -> Tensor:
    """On each device, by the operation that adds in a fixed order there."""
    if sums.is_cuda:
        return sums.index_put_((labels,), rows, accumulate=True)
    return sums.index_add_(0, labels, rows)


def nearest_mean(points: Tensor, means: Tensor) -> Tensor:
    # A row's own norm does not change which mean is nearest.
    scaled, norms = -2 * means, squared_norms(means)
    blocks = points.split(max(128, CACHED_ELEMENTS // len(means)))
    return joined((product(block, scaled, norms).min(1).indices for block in blocks), len(points))
