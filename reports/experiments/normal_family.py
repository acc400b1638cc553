"""Generators μ + σw against standard normal data, under the RBF kernel of bandwidth 1.

Here the true MMD² has a closed form. And the kernel is a sum of a few cosines, to within 1e-7, so
its estimate takes time in proportion to the points, and thousands of them can be simulated.
"""

import math

import torch
from torch import Tensor

STEP = 0.25  # The sum repeats itself after 2π / STEP, and no two points lie so far apart.
FREQUENCIES = STEP * (torch.arange(24.0) + 0.5)
WEIGHTS = 2 * STEP * (-FREQUENCIES.square() / 2).exp() / math.sqrt(2 * math.pi)
NEWTON_RATE = 2.5  # At the optimum, both second derivatives are 2 / 3^1.5.
NEWTON_STEPS = 8


def true_mmd2(mu: Tensor, sigma: Tensor) -> Tensor:
    across = 2 + sigma.square()
    mixed = (-mu.square() / (2 * across)).exp() / across.sqrt()
    return 1 / math.sqrt(3) + (1 + 2 * sigma.square()).rsqrt() - 2 * mixed


def waves(points: Tensor) -> Tensor:
    """From (..., M) points to the mean of exp(iωx) at each frequency."""
    angles = points[..., None] * FREQUENCIES
    return torch.complex(angles.cos().mean(-2), angles.sin().mean(-2))


def estimate(data: Tensor, samples: Tensor, count: int) -> Tensor:
    """The unbiased MMD², from the `waves` of two sets of `count` points."""
    within = (count * (data.abs().square() + samples.abs().square()) - 2) / (count - 1)
    return (within - 2 * (data * samples.conj()).real) @ WEIGHTS


def shifted(samples: Tensor, mu: Tensor) -> Tensor:
    angles = mu[..., None] * FREQUENCIES
    return samples * torch.complex(angles.cos(), angles.sin())


def fit(data: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """The μ and σ of least estimated MMD², for each row of (draws, M) data and noise."""
    target = waves(data)
    mu, sigma = torch.zeros(len(data)), torch.ones(len(data))
    for _ in range(NEWTON_STEPS):
        mu, sigma = mu.detach().requires_grad_(), sigma.detach().requires_grad_()
        cost = estimate(target, shifted(waves(sigma[:, None] * noise), mu), data.shape[1])
        slopes = torch.autograd.grad(cost.sum(), (mu, sigma))
        mu, sigma = mu - NEWTON_RATE * slopes[0], sigma - NEWTON_RATE * slopes[1]
    return mu.detach(), sigma.detach()
