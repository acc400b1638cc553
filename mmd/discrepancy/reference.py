"""Equations 8 and 9 of Dziugaite, Roy and Ghahramani (2015), as they are written.

These are slow, take O(M·N·D) memory and run in float64 under autograd. Every fast path is
tested against them.
"""

import torch
from torch import Tensor

from mmd.discrepancy.kernels import Kernel


def mmd2(x: Tensor, y: Tensor, kernel: Kernel) -> Tensor:
    return _within(x, kernel) + _within(y, kernel) - 2 * _gram(x, y, kernel).mean()


def training_cost(samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
    return _within(samples, kernel) - 2 * _gram(samples, data, kernel).mean()


def normalised_gradient(
    samples: Tensor,
    data: Tensor,
    kernel: Kernel,
    repulsion: float,
    rounds: int,
    longest_push: float,
) -> Tensor:
    """Not the paper's, but that of `mmd.discrepancy.normalised`."""

    def pull(points: Tensor) -> Tensor:
        offsets = samples.double()[:, None] - points.double()[None]
        squared = offsets.square().sum(-1).requires_grad_()
        weights = torch.autograd.grad(kernel.profile(squared).sum(), squared)[0].abs()
        weights.diagonal().zero_()
        for _ in range(rounds):
            weights = weights / weights.sum(0)
            weights = weights / weights.sum(1, keepdim=True)
        return (weights[:, :, None] * offsets).sum(1) / weights.sum(1, keepdim=True)

    towards, away = pull(data), pull(samples)
    longest = longest_push * towards.norm(dim=1).mean()
    shares: Tensor = (longest / away.norm(dim=1, keepdim=True)).clamp_max(1)
    return towards - repulsion * away * shares


def _gram(x: Tensor, y: Tensor, kernel: Kernel) -> Tensor:
    return kernel.profile((x.double()[:, None] - y.double()[None]).square().sum(-1))


def _within(x: Tensor, kernel: Kernel) -> Tensor:
    different = ~torch.eye(len(x), dtype=torch.bool, device=x.device)
    return _gram(x, x, kernel)[different].mean()
