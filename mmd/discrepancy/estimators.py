"""The unbiased MMD², the training cost and the cost's gradient.

With samples y₁…y_M and data x₁…x_N (Dziugaite, Roy and Ghahramani, 2015, equations 8 and 9):

    C    = Σ_{m≠m'} k(y_m, y_m') / M(M-1)  -  2 Σ_{m,n} k(y_m, x_n) / MN
    MMD² = C  +  Σ_{n≠n'} k(x_n, x_n') / N(N-1)

Writing k' for the kernel's derivative by the squared distance, and z for samples and data stacked:

    ∂C/∂y_m = Σ_j w_j k'(|y_m - z_j|²) (y_m - z_j)
    w_j     = 4 / M(M-1) for another sample, and -4 / MN for a data point
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mmd.discrepancy.kernels import Kernel
from mmd.numerics.distances import as_pair, expand, squared_norms
from mmd.numerics.matmul import product

TILE = 512  # A float64 tile of this side stays in the processor's cache.
GRADIENT_ELEMENTS = 2**20
GRADIENT_ROWS = 256  # Fewer rows in a block would starve the matmuls.
ALIGNMENT = 4  # A GPU's fast matmuls need rows of a multiple of this length.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """MMD² as a scoring rule: a model is rewarded for lying near the data, and for spreading."""

    attraction: float
    """Twice the mean kernel between a sample and a data point."""
    entropy: float
    """Minus the mean kernel between two samples."""
    data_entropy: float
    """The same for the data, on which no model has any bearing."""

    @property
    def score(self) -> float:
        """The kernel score, -C. No distribution expects more than the data's own."""
        return self.attraction + self.entropy

    @property
    def mmd2(self) -> float:
        return -self.score - self.data_entropy


def mmd2(x: Tensor, y: Tensor, kernel: Kernel) -> float:
    """The unbiased MMD² between (N, ...) and (M, ...), exactly, in float64 and in tiles.

    Being unbiased, it is negative about half of the time when the two distributions agree.

    Raises:
        ValueError: If a set has under two rows, another width, or a value that is not finite.
    """
    return _terms(*as_pair(x, y, ("x", "y")), kernel).mmd2


def mmd2_terms(samples: Tensor, data: Tensor, kernel: Kernel) -> Terms:
    """The parts of that MMD², as floats with no gradient. It refuses what `mmd2` does."""
    return _terms(*as_pair(samples, data, ("samples", "data")), kernel)


@torch.no_grad()
def _terms(samples: Tensor, data: Tensor, kernel: Kernel) -> Terms:
    centre = data.mean(0).double()
    samples, data = samples - centre, data - centre
    return Terms(
        attraction=2 * _row_means(samples, data, kernel).mean().item(),
        entropy=-mean_within(samples, kernel).item(),
        data_entropy=-mean_within(data, kernel).item(),
    )


@torch.no_grad()
def witness(points: Tensor, data: Tensor, samples: Tensor, kernel: Kernel) -> Tensor:
    """The function that tells the two apart best, at these points, up to its norm.

    It is positive where the samples have too little mass, and negative where they have too much.

    Returns:
        One value for each of the (P, ...) `points`. Here a set may have a single row.
    """
    data, samples = as_pair(data, samples, ("data", "samples"), least=1)
    points, centre = as_pair(points, data, ("points", "data"), least=1)[0], data.mean(0).double()
    points, data, samples = points - centre, data - centre, samples - centre
    return _row_means(points, data, kernel) - _row_means(points, samples, kernel)


def training_cost(samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
    """The cost C, whose gradient flows to `samples` in closed form. `data` is held constant.

    Returns:
        A scalar tensor: the MMD² less its data-data term. It refuses what `mmd2` does.
    """
    samples, data = as_pair(samples, data, ("samples", "data"))
    cost: Tensor = _TrainingCost.apply(samples, data.detach(), kernel)
    return cost


@torch.no_grad()
def cost_gradient(
    samples: Tensor,
    data: Tensor,
    kernel: Kernel,
    cost: Tensor | None = None,
    *,
    centre: Tensor | None = None,
    eps: float = 0.0,
) -> Tensor:
    """∂C/∂samples, (M, D), by two matmuls. It checks nothing and never waits for the device.

    Training needs only the gradient. If `cost` is given, C is added to it. `centre` is a point amid
    the data, if one is known, and `eps` the matmuls' precision, if that is coarser than the type's.
    """
    (m, dimensions), n, rate = samples.shape, len(data), kernel.rate
    # Each point gets further coordinates of 1. Through them the first matmul adds the rows' norms,
    # and the second sums the rows' pulls, which saves two passes over the M × (M + N) block.
    ones = ALIGNMENT - dimensions % ALIGNMENT if samples.is_cuda else 1
    points = samples.new_empty(m + n, dimensions + ones)
    centred, centre = points[:, :dimensions], data.mean(0) if centre is None else centre
    _subtract(samples, centre, centred[:m])
    _subtract(data, centre, centred[m:])
    points[:, dimensions:].fill_(1)
    norms = squared_norms(centred).mul_(rate)
    left = points[:m] * (-2 * rate)
    left[:, dimensions:].copy_(norms[:m, None] / ones)
    # Distances below the expansion's rounding error are noise, and 1/d would magnify it.
    resolution = torch.finfo(points.dtype)
    error = math.copysign(4 * max(eps, resolution.eps), rate)
    floor = norms.mean().mul_(error).add_(resolution.tiny**0.5)
    among, across = 4 / (m * (m - 1)), -4 / (m * n)
    weighted = points * (across * rate)
    weighted[:m].mul_(among / across)
    # Tensor cores read both factors along the axis that is summed over.
    weighted = weighted.T.contiguous() if eps else weighted.T

    blocks = []
    rows = max(GRADIENT_ROWS, GRADIENT_ELEMENTS // (m + n))
    for start in range(0, m, rows):
        u = product(left[start : start + rows], points, norms)
        if cost is not None:
            values = kernel.value(u.clamp_min(0) if rate > 0 else u.clamp_max(0))
            values.diagonal(start).zero_()
            cost.add_(values[:, :m].sum(), alpha=among / 4)
            cost.add_(values[:, m:].sum(), alpha=across / 2)
        pulls = kernel.slope_(u, floor)
        pulls.diagonal(start).zero_()
        blocks.append(product(pulls, weighted))
    sums = torch.cat(blocks) if len(blocks) > 1 else blocks[0]
    return (centred[:m] * sums[:, -1:]).sub_(sums[:, :dimensions])


def _subtract(x: Tensor, y: Tensor, out: Tensor) -> None:
    if torch.compiler.is_compiling():  # It takes no strided `out`, and fuses the copy itself.
        out.copy_(x - y)
    else:
        torch.sub(x, y, out=out)


class _TrainingCost(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, samples: Tensor, data: Tensor, kernel: Kernel) -> Tensor:
        cost = samples.new_zeros(())
        with torch.autocast(samples.device.type, enabled=False):
            ctx.save_for_backward(cost_gradient(samples, data, kernel, cost))
        return cost

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return upstream * ctx.saved_tensors[0], None, None


def _row_means(x: Tensor, y: Tensor, kernel: Kernel) -> Tensor:
    sums, y_tiles = x.new_zeros(len(x)), _tiles(y)
    for rows, own in zip(_tiles(x), sums.split(TILE), strict=True):
        for columns in y_tiles:
            own += _gram(rows, columns, kernel).sum(1)
    return sums / len(y)


def mean_within(points: Tensor, kernel: Kernel) -> Tensor:
    """The mean of the kernel over pairs of different rows of centred points."""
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
