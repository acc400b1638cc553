"""Nearest-neighbour measures, which see the blur, junk and copying that the Parzen score misses."""

import math

import torch
from torch import Tensor

from mmd.metrics.registry import NEIGHBOUR_ROWS
from mmd.numerics.distances import distance_blocks, joined, squared_distances

NEIGHBOURS = 3
COPY_ROWS = 1_000
COPY_TOLERANCE = 0.01
GROUP = 128
LONG, PART = (
    2**16,
    2**13,
)  # More rows than the first are searched in parts, which stay in the cache.


def compare_neighbours(samples: Tensor, real: Tensor) -> tuple[float, float, float]:
    """Precision, recall and 1-NN accuracy, on equally many rows of each set.

    Precision is the share of samples within some real row's distance to its third neighbour,
    and recall is the converse. 1-NN accuracy is the share of all rows whose nearest neighbour
    is of their own set: 0.5 when the sets cannot be told apart.
    """
    rows = min(len(samples), len(real), NEIGHBOUR_ROWS)
    samples, real = samples[:rows], real[:rows]
    across = squared_distances(samples, real)
    # Column 0 is each row's distance to itself.
    among_samples = _nearest(samples, samples, NEIGHBOURS + 1)
    among_real = _nearest(real, real, NEIGHBOURS + 1)
    precise = (across <= among_real[:, -1]).any(1)
    recalled = (across <= among_samples[:, -1:]).any(0)
    told_apart = torch.cat(
        [among_samples[:, 1] < across.amin(1), among_real[:, 1] < across.amin(0)]
    )
    return _share(precise), _share(recalled), _share(told_apart)


def copy_rate(samples: Tensor, train: Tensor) -> float:
    """The share of samples three times nearer to one training row than to any other."""
    first, second = _nearest(samples[:COPY_ROWS], train, 2).T
    return _share(9 * first < second)


def copy_limit(held_out: Tensor, train: Tensor, least_chance: float = 0.0) -> float:
    """The copy rate above which a model counts as copying.

    Fresh data has a copy rate too: next to none for images, but 1/9 in a plane. The limit is
    that rate, plus three standard errors, plus `COPY_TOLERANCE`.
    """
    chance = copy_rate(held_out, train)
    variance = (
        max(chance, least_chance)
        * (1 - chance)
        * (1 / min(len(held_out), COPY_ROWS) + 1 / COPY_ROWS)
    )
    return chance + 3 * math.sqrt(variance) + COPY_TOLERANCE


def exact_neighbours(x: Tensor, y: Tensor, rank: int = 1) -> tuple[Tensor, Tensor]:
    """Each row of x's distance to its `rank`th nearest in y, and that one's index.

    The distance is taken by subtraction, so that ties are exact.
    """
    if len(y) > LONG and rank == 1:
        parts = zip(*(exact_neighbours(x, part) for part in y.split(PART)), strict=True)
        distances, indices = (torch.stack(side) for side in parts)
        least, part = distances.min(0)
        return least, part * PART + indices.gather(0, part[None])[0]
    found = (
        block.min(1).indices if rank == 1 else block.topk(rank, largest=False).indices[:, -1]
        for block in distance_blocks(x, y)
    )
    indices = joined(found, len(x))
    return (x.double() - y[indices]).square().sum(1).sqrt().float(), indices


def nearest_rows(x: Tensor, y: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The same for its `count` nearest, as two (N, count) in rising order."""
    found = (block.topk(count, largest=False).indices for block in distance_blocks(x, y))
    indices = torch.cat([*found])
    distances = torch.stack([(x - y[own]).norm(dim=1) for own in indices.T], 1)
    distances, order = distances.sort(1)
    return distances, indices.gather(1, order)


def _nearest(x: Tensor, y: Tensor, count: int) -> Tensor:
    """Each row of x's `count` least squared distances to y, in rising order."""
    if len(y) > LONG:
        parts = [_nearest(x, part, count) for part in y.tensor_split(len(y) // PART)]
        return _least(torch.cat(parts, 1), count)
    return joined((_least(block, count) for block in distance_blocks(x, y)), len(x))


def _least(values: Tensor, count: int) -> Tensor:
    # topk is not vectorised and amin is. The least values lie in the groups of least minimum.
    groups = values.shape[1] // GROUP
    if groups > count:
        grouped = values[:, : groups * GROUP].unflatten(1, (groups, GROUP))
        chosen = grouped.amin(2).topk(count, largest=False).indices
        candidates = grouped.take_along_dim(chosen[:, :, None], 1).flatten(1)
        values = torch.cat([candidates, values[:, groups * GROUP :]], 1)
    return values.topk(count, largest=False).values


def _share(flags: Tensor) -> float:
    return flags.double().mean().item()
