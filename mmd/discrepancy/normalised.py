"""The MMD's gradient with its kernel weights normalised, so that it never fades.

The plain gradient moves a sample y towards each data point x, and away from each other sample y',
by the kernel's slope between them. Far from the data those weights vanish. Here they are scaled:

    gradient(y) = Σ_j a_j (y - x_j)  -  repulsion · Σ_k b_k (y - y'_k)

Each sample's weights a, and its b, add up to one. Rounds of Sinkhorn's scaling also make every
point give out about the same weight in all, so that no part of the data is left without samples.
"""

import math

import torch
from torch import Tensor

from mmd.discrepancy.kernels import Kernel
from mmd.numerics.distances import squared_norms
from mmd.numerics.matmul import product

ROUNDS = 2
LONGEST_PUSH = 4  # Mean pulls. Without a limit, two stray samples would drive each other away.


@torch.no_grad()
def normalised_gradient(
    samples: Tensor,
    data: Tensor,
    kernel: Kernel,
    repulsion: float | Tensor = 1.0,
    *,
    places: tuple[Tensor, Tensor] | None = None,
    groups: int | None = None,
    rounds: int = ROUNDS,
) -> Tensor:
    """(M, D), for (M, D) samples and (N, D) data, both centred. It checks nothing.

    With a further first dimension, each pair of sets along it is a problem of its own.
    `places` are other coordinates of the two, in which the kernel measures their distances.
    Samples whose numbers are equal modulo `groups` were not drawn independently, and do not repel
    each other. They skip the data points of those numbers too, so a set against itself stays still.
    """
    here, there = places or (samples, data)
    groups = groups or samples.shape[-2]
    pull = samples - _weighted_means(here, there, data, kernel, groups, rounds)
    push = samples - _weighted_means(here, here, samples, kernel, groups, rounds)
    longest = LONGEST_PUSH * squared_norms(pull).sqrt_().mean(-1, keepdim=True)
    shares = (longest / squared_norms(push).sqrt_()).nan_to_num_(1).clamp_max_(1)
    return pull.addcmul_(push, shares.mul_(repulsion)[..., None], value=-1)


def _weighted_means(
    here: Tensor, there: Tensor, values: Tensor, kernel: Kernel, groups: int, rounds: int
) -> Tensor:
    rate, resolution, count = kernel.rate, torch.finfo(here.dtype), here.shape[-2]
    norms = squared_norms(there).mul_(rate)
    u = product(here * (-2 * rate), there, norms).add_(squared_norms(here)[..., None], alpha=rate)
    floor = norms.mean().mul_(math.copysign(4 * resolution.eps, rate)).add_(resolution.tiny**0.5)
    weights = kernel.slope_(u, floor)  # Their common sign cancels below.
    if groups == count:
        weights.diagonal(0, -2, -1).zero_()
    else:
        own = weights[..., :count].unflatten(-1, (-1, groups)).unflatten(-3, (-1, groups))
        own.diagonal(0, -3, -1).zero_()
    if not rounds:
        return product(weights, values.mT).mul_(_inverse(weights.sum(-1, keepdim=True)))
    rows = torch.ones_like(weights[..., :1])
    for _ in range(rounds):
        columns = _inverse(rows.mT @ weights)
        rows = _inverse(weights @ columns.mT)
    return product(weights.mul_(columns), values.mT).mul_(rows)


def _inverse(sums: Tensor) -> Tensor:
    """A user's kernel may give a point no weight at all."""
    return sums.reciprocal_().nan_to_num_(0, 0, 0)
