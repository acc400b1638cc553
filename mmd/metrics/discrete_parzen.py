"""The Parzen score of a table: a window that is a probability on a finite grid of rows.

Each column is cut into at most `LEVELS` levels by the training data alone. With π a level's share
of the training rows and φ its mean coordinates, the window on a sample y is

    K(x | y) = Π_c  π(x_c) exp(-|φ(x_c) - φ(y_c)|² / 2σ²) / Z_c(y_c)

where Z_c makes each factor sum to one over its column's levels. So the score is a log probability:
never above 0, whatever is discrete or constant. A wide window gives independent columns, and a
collapsed model can do little better than that.
"""

import math
from collections.abc import Sequence

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from mmd.discrepancy.kernels import LN2, LOWEST_EXPONENT
from mmd.numerics.distances import distance_blocks, squared_distances, thin

LEVELS = 128
WIDTHS = (0.005, 50.0)
WIDTH_TOLERANCE = 0.02  # In log σ.


class DiscreteParzen:
    """From the training rows' points, and the number of coordinates of each column."""

    def __init__(self, train: Tensor, sizes: Sequence[int]) -> None:
        self._sizes = list(sizes)
        self._edges, self._centres, self.shares = [], [], []
        for coordinates in train.split(self._sizes, 1):
            keys = _keys(coordinates)
            if len(marks := keys.unique()) > LEVELS:
                marks = torch.cat([thin(keys.sort().values, LEVELS - 1), marks[-1:]]).unique()
            self._edges.append((marks[1:] + marks[:-1]) / 2)
            levels = torch.bucketize(keys, self._edges[-1]).cpu()
            counts = levels.bincount()
            sums = [levels.bincount(one.cpu().double()) for one in coordinates.T]
            self._centres.append((torch.stack(sums, 1) / counts[:, None]).to(train.device))
            self.shares.append(counts.double().to(train.device) / len(train))
        self._squared = [torch.cdist(centres, centres).square() for centres in self._centres]

    def levels(self, points: Tensor) -> list[Tensor]:
        """Each column's (N,) levels. A value that no training row has takes the nearest."""
        pairs = zip(points.split(self._sizes, 1), self._edges, strict=True)
        return [torch.bucketize(_keys(coordinates), edges) for coordinates, edges in pairs]

    def log_probability(self, rows: list[Tensor], samples: list[Tensor], width: float) -> Tensor:
        """Of each row, under windows on the samples. Both are given by their levels."""
        log_weights = self._log_weights(samples, width)
        blocks = distance_blocks(self._points(rows), self._points(samples))
        windows = torch.cat([_log_mean(squared, log_weights, width) for squared in blocks])
        pairs = zip(self.shares, rows, strict=True)
        return sum((shares.log()[levels] for shares, levels in pairs), windows)

    def best_width(self, rows: list[Tensor], samples: list[Tensor]) -> float:
        squared = squared_distances(self._points(rows), self._points(samples)).float()

        def loss(log_width: float) -> float:
            width = math.exp(log_width)
            return -_log_mean(squared, self._log_weights(samples, width), width).mean().item()

        bounds = [math.log(width) for width in WIDTHS]
        return math.exp(minimize_scalar(loss, bounds=bounds, options={"xatol": WIDTH_TOLERANCE}).x)

    def _points(self, levels: list[Tensor]) -> Tensor:
        pairs = zip(self._centres, levels, strict=True)
        return torch.cat([centres.float()[own] for centres, own in pairs], 1)

    def _log_weights(self, samples: list[Tensor], width: float) -> Tensor:
        """-Σ log Z_c of each sample."""
        columns = zip(self._squared, self.shares, samples, strict=True)
        logs = [((d2 / (-2 * width**2)).exp() @ shares).log()[own] for d2, shares, own in columns]
        return -torch.stack(logs).sum(0)


def _keys(coordinates: Tensor) -> Tensor:
    """One number a row that tells a column's values apart. Later coordinates are flags."""
    weights = torch.arange(coordinates.shape[1], device=coordinates.device) * 100.0
    return (coordinates.double() * weights.clamp_min(1)).sum(1)


def _log_mean(squared: Tensor, log_weights: Tensor, width: float) -> Tensor:
    exponents = torch.add(
        (log_weights / LN2).to(squared.dtype), squared, alpha=-0.5 / (LN2 * width**2)
    )
    top = exponents.amax(1)
    mean = exponents.sub_(top[:, None]).clamp_min_(LOWEST_EXPONENT).exp2_().mean(1)
    return mean.double().log() + LN2 * top.double()
