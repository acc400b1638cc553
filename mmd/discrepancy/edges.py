"""Fixed features of an image that a shift of a pixel or two hardly changes.

They say how much edge of each direction lies in each neighbourhood, but not where in it. Under the
pixel kernel a digit and its shifted twin are far apart, and their blurred mean is near both.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

CELLS = 7  # Neighbourhoods along an image's longer side.
SMALLEST_SIDE = 2
MOST_CHANNELS = 4


class Edges(nn.Module):
    """From flat images of `shape`, (N, D), to their features, (N, F)."""

    rows: Tensor
    columns: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        self._shape = (*shape, 1) if len(shape) == 2 else tuple(shape)
        self._channels_last = self._shape[-1] <= MOST_CHANNELS
        *sides, channels = self._shape if self._channels_last else self._shape[::-1]
        if len(sides) != 2 or min(sides) < SMALLEST_SIDE or channels > MOST_CHANNELS:
            raise ValueError(
                f"the edges recipe is for images, but the data's rows have shape {tuple(shape)}; "
                "choose auto"
            )
        height, width = self._shape[:2] if self._channels_last else self._shape[1:]
        stride = max(2, max(sides) / CELLS)
        self.register_buffer("rows", _windows(height - 1, stride))
        self.register_buffer("columns", _windows(width - 1, stride).T.contiguous())

    def forward(self, points: Tensor) -> Tensor:
        images = points.unflatten(1, self._shape)
        images = images.permute(0, 3, 1, 2) if self._channels_last else images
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
