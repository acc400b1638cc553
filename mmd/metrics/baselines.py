"""Samples that take no training, whose scores put a model's in context."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mmd.metrics.neighbours import NEIGHBOURS
from mmd.nets.clusters import nearest_mean
from mmd.nets.mlp import seeded
from mmd.numerics.distances import thin
from mmd.transforms.base import Transform

AXES_ROWS = 5_000
GAUSSIAN_AXES = 128
CLUSTER_AXES = 48
CLUSTERED_ROWS, CLUSTERED_ELEMENTS = 60_000, 2**26
ROWS_A_CENTROID = 5
ROUNDS = 2


@torch.no_grad()
def baselines(
    coding: Transform, train: Tensor, points: Tensor, count: int
) -> Iterator[tuple[str, Tensor]]:
    """Up to `count` samples of each, in the data's own values. `points` are `train`, coded."""
    yield "real", thin(train, count)
    shape, points = points.shape[1:], points.flatten(1)
    mean, factor = leading_axes(points, GAUSSIAN_AXES)
    drawn = _gaussian(points, mean, factor, count).view(-1, *shape)
    yield "gaussian", coding.conform(drawn, points.view(-1, *shape))
    del drawn
    axes = torch.nn.functional.normalize(factor[:, :CLUSTER_AXES], dim=0)
    yield "centroids", coding(_centroids(points, mean, axes, count).view(-1, *shape))


def leading_axes(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean, and (D, count) principal axes, each as long as the standard deviation along it."""
    rows = thin(points, AXES_ROWS)
    mean = rows.mean(0)
    with seeded(0):
        _, spreads, axes = torch.svd_lowrank((rows - mean).cpu(), q=min(count + 6, *rows.shape))
    factor = axes[:, :count] * spreads[:count] / len(rows) ** 0.5
    return mean, factor.contiguous().to(points.device)


def _gaussian(points: Tensor, mean: Tensor, factor: Tensor, count: int) -> Tensor:
    """With the covariance along the factor's axes, and the rest of each coordinate's variance."""
    rest = thin(points, AXES_ROWS).var(0, correction=0) - factor.square().sum(1)
    random = torch.Generator().manual_seed(0)
    along, across = (torch.randn(count, size, generator=random) for size in factor.shape[::-1])
    return across.mul_(rest.clamp_min(0).sqrt()).add_(mean).addmm_(along, factor.T)


def _centroids(points: Tensor, mean: Tensor, axes: Tensor, most: int) -> Tensor:
    """Rows are assigned by their place along the axes, which takes a fraction of the time."""
    points = thin(points, min(CLUSTERED_ROWS, CLUSTERED_ELEMENTS // points.shape[1]))
    places = (points @ axes).sub_(mean @ axes)
    means = thin(places, max(NEIGHBOURS + 1, min(most, len(points) // ROWS_A_CENTROID)))
    for rows in [places] * (ROUNDS - 1) + [points]:
        labels = nearest_mean(places, means)
        sizes = labels.bincount(minlength=len(means))
        sums = rows.new_zeros(len(means), rows.shape[1]).index_add_(0, labels, rows)
        means = sums[sizes > 0] / sizes[sizes > 0, None]
    # Data of two or three different rows has too few centroids to be scored.
    return means.repeat(-(-(NEIGHBOURS + 1) // len(means)), 1)
