"""The Parzen score: held-out log density under a Gaussian window on each sample.

log p(x) = log( Σ_m exp(-|x - y_m|² / 2σ²) / M )  -  D/2 · log(2πσ²)
"""

import math

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mmd.discrepancy.kernels import LN2, LOWEST_EXPONENT
from mmd.numerics.distances import as_pair, distance_blocks, squared_distances

WIDTH_TOLERANCE = 0.003  # In log σ. It costs at most D · 0.003² nats.


def log_density(points: Tensor, samples: Tensor, width: float) -> Tensor:
    """log p of each of (N, ...) points under a window of σ = `width` on (M, ...) samples."""
    if not 0 < width < math.inf:
        raise ValueError(f"a window's width must be positive and finite, got {width}")
    points, samples = as_pair(points, samples, ("points", "samples"), least=1)
    densities = []
    for squared in distance_blocks(points, samples):
        nearest = squared.amin(1)
        excess = squared.sub_(nearest[:, None])
        densities.append(_log_density(nearest, excess, width, points.shape[1], scratch=excess))
    return torch.cat(densities)


def best_width(points: Tensor, samples: Tensor) -> float:
    """The σ that gives these held-out points the highest mean log density."""
    points, samples = as_pair(points, samples, ("points", "samples"), least=1)
    dimensions = points.shape[1]
    squared = squared_distances(points, samples)
    nearest = squared.amin(1)
    # At a maximum, Dσ² is a weighted mean of each point's squared distances, with the nearer
    # samples weighted more. So it lies between the nearest and the plain mean.
    highest = max(squared.mean().item(), 1e-20)
    lowest = max(nearest.mean().item(), 1e-12 * highest)
    bounds = [0.5 * math.log(bound / dimensions) for bound in sorted((lowest, highest))]
    excess = squared.sub_(nearest[:, None])
    scratch = torch.empty_like(excess)

    def loss(log_width: float) -> float:
        return (
            -_log_density(nearest, excess, math.exp(log_width), dimensions, scratch).mean().item()
        )

    found = minimize_scalar(loss, bounds=bounds, options={"xatol": WIDTH_TOLERANCE})
    return math.exp(found.x)


def _log_density(
    nearest: Tensor, excess: Tensor, width: float, dimensions: int, scratch: Tensor
) -> Tensor:
    """From each point's least squared distance, and by how much the others exceed it."""
    rate = -0.5 / width**2
    mean = torch.mul(excess, rate / LN2, out=scratch).clamp_min_(LOWEST_EXPONENT).exp2_().mean(1)
    normaliser = dimensions / 2 * math.log(2 * math.pi * width**2)
    return mean.double().log() + rate * nearest.double() - normaliser
