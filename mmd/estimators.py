"""The unbiased MMD², the training cost and the cost's gradient.

With samples y₁…y_M and data x₁…x_N (Dziugaite, Roy and Ghahramani, 2015, equations 8 and 9):

    C    = Σ_{m≠m'} k(y_m, y_m') / M(M-1)  -  2 Σ_{m,n} k(y_m, x_n) / MN
    MMD² = C  +  Σ_{n≠n'} k(x_n, x_n') / N(N-1)

Writing k' for the slope of the kernel's profile, and z for samples and data stacked:

    ∂C/∂y_m = Σ_j w_j k'(|y_m - z_j|²) (y_m - z_j)
    w_j     = 4 / M(M-1) for another sample, and -4 / MN for a data point
"""

from typing import Any

import torch
from torch import Tensor

from mmd.distances import as_pair, expand, squared_norms
from mmd.kernels import Kernel

TILE = 512  # A float64 tile of this side stays in the processor's cache.
GRADIENT_ELEMENTS = 2**22


@torch.no_grad()
def mmd2(x: Tensor, y: Tensor, kernel: Kernel) -> float:
    """The unbiased MMD² between (N, ...) and (M, ...), exactly, in float64 and in tiles.

    Being unbiased, it is negative about half of the time when the two distributions agree.
    """
    x, y = _centred(*as_pair(x, y, ("x", "y")))
    return (_cost(x, y, kernel) + _mean_within(y, kernel)).item()


def training_cost(samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
    """The cost C, whose gradient flows to `samples` in closed form. `data` is held constant."""
    samples, data = as_pair(samples, data, ("samples", "data"))
    cost: Tensor = _TrainingCost.apply(samples, data.detach(), kernel)  # type: ignore[no-untyped-call]
    return cost


@torch.no_grad()
def cost_gradient(samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
    """∂C/∂samples, (M, D), by two matmuls. It checks nothing and never waits for the device."""
    m, n = len(samples), len(data)
    points = torch.cat([samples, data])
    points -= data.mean(0)
    norms = squared_norms(points)
    # Distances below the expansion's rounding error are noise, and 1/√s would magnify it.
    resolution = torch.finfo(points.dtype)
    floor = norms.mean().mul_(4 * resolution.eps).add_(resolution.tiny**0.5)
    weights = points.new_full((m + n,), -4 / (m * n))
    weights[:m] = 4 / (m * (m - 1))
    weighted = points * weights[:, None]

    gradient = torch.empty_like(points[:m])
    rows = max(128, GRADIENT_ELEMENTS // (m + n))
    for start in range(0, m, rows):
        block = slice(start, min(start + rows, m))
        slopes = kernel.slope_(expand(points[block], norms[block], points, norms).clamp_min_(floor))
        slopes.diagonal(start).zero_()
        torch.mul(points[block], (slopes @ weights)[:, None], out=gradient[block])
        gradient[block].addmm_(slopes, weighted, alpha=-1)
    return gradient


class _TrainingCost(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
        ctx.save_for_backward(samples, data)
        ctx.kernel = kernel
        return _cost(*_centred(samples, data), kernel).to(samples.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        samples, data = ctx.saved_tensors
        return upstream * cost_gradient(samples, data, ctx.kernel), None, None


def _centred(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    centre = y.mean(0).double()
    return x - centre, y - centre


def _cost(samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
    data_tiles = _tiles(data)
    across = samples.new_zeros(())
    for rows in _tiles(samples):
        for columns in data_tiles:
            across += _gram(rows, columns, kernel).sum()
    return _mean_within(samples, kernel) - 2 * across / (len(samples) * len(data))


def _mean_within(points: Tensor, kernel: Kernel) -> Tensor:
    tiles = _tiles(points)
    above_diagonal = points.new_zeros(())
    for index, rows in enumerate(tiles):
        above_diagonal += _gram(rows, rows, kernel).triu_(1).sum()
        for columns in tiles[index + 1 :]:
            above_diagonal += _gram(rows, columns, kernel).sum()
    return 2 * above_diagonal / (len(points) * (len(points) - 1))


def _tiles(points: Tensor) -> list[tuple[Tensor, Tensor]]:
    return [(tile, squared_norms(tile)) for tile in points.split(TILE)]


def _gram(rows: tuple[Tensor, Tensor], columns: tuple[Tensor, Tensor], kernel: Kernel) -> Tensor:
    return kernel.profile(expand(*rows, *columns).clamp_min_(0))
