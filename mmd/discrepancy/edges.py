"""Fixed features of an image that a shift of a pixel or two hardly changes.

They say how much edge of each direction lies in each neighbourhood, but not where in it. Under the
pixel kernel a digit and its shifted twin are far apart, and their blurred mean is near both.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmd.numerics.planes import as_planes, plane_shape

CELLS = 7  # Neighbourhoods along an image's longer side.


class Edges(nn.Module):
    """From flat images of `shape`, (N, D), to their features, (N, F)."""

    rows: Tensor
    columns: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self._shape, (_, height, width) = shape, plane_shape(shape)
        stride = max(2, max(height, width) / CELLS)
        self.register_buffer("rows", _windows(height - 1, stride))
        self.register_buffer("columns", _windows(width - 1, stride).T.contiguous())

    def forward(self, points: Tensor) -> Tensor:
        images = as_planes(points, self._shape)
        falling = images[..., 1:, 1:] - images[..., :-1, :-1]
        rising = images[..., :-1, 1:] - images[..., 1:, :-1]
        slopes = falling, rising, (falling + rising) / 2**0.5, (falling - rising) / 2**0.5
        pooled = [self.rows @ (slope.abs() @ self.columns) for slope in slopes]
        return torch.cat(pooled, 1).flatten(1)


def _windows(length: int, stride: float) -> Tensor:
    """Overlapping triangles, one a row, that together cover a side evenly."""
    count = max(1, math.ceil(length / stride))
    centres = (torch.arange(count) + 0.5) * length / count - 0.5
    return (1 - (torch.arange(length) - centres[:, None]).abs() / stride).clamp_min(0)
