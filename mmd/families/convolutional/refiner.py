"""The convolutional MMD net: a small U-Net from a sketch and noise to an image."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from mmd.nets.mlp import ACTIVATIONS

NOISE_CHANNELS = 2
EDGE = 0.002  # A sketch's pixels are kept this far inside (0, 1), so that they can still be moved.
FIRST_SHARE = 0.05  # Of its usual weights, what the last layer starts with.


class Refiner(nn.Module):
    """A level for each width, the first at half of the image's sides. Pixels are in [0, 1]."""

    def __init__(self, shape: tuple[int, int, int], widths: Sequence[int], activation: str) -> None:
        super().__init__()
        (channels, *self._sides), first, multiple = shape, widths[0], 2 ** len(widths)
        height, width = (side + -side % multiple for side in self._sides)
        self._padding = 0, width - self._sides[1], 0, height - self._sides[0]
        self.noise_shape = NOISE_CHANNELS, height // 2, width // 2
        self.activation = ACTIVATIONS[activation]()
        self.input = nn.Conv2d(4 * channels + NOISE_CHANNELS, first, 3, padding=1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in pairwise(widths))
        self.blocks = nn.ModuleList(nn.Conv2d(one, one, 3, padding=1) for one in widths)
        self.ups = nn.ModuleList(nn.Conv2d(b, 4 * a, 1) for a, b in pairwise(widths))
        self.output = nn.Conv2d(first, 4 * channels, 3, padding=1)
        with torch.no_grad():
            for parameter in self.output.parameters():
                parameter.mul_(FIRST_SHARE)

    def forward(self, sketches: Tensor, noise: Tensor) -> Tensor:
        planes = functional.pad(4 * sketches - 2, self._padding, "replicate")
        planes = torch.cat(
            [functional.pixel_unshuffle(planes, 2), noise.unflatten(1, self.noise_shape) / 2], 1
        )
        hidden = self._level(self.input(planes.contiguous(memory_format=torch.channels_last)), 0)
        detail = functional.pixel_shuffle(self.output(self.activation(hidden)), 2)
        detail = detail[..., : self._sides[0], : self._sides[1]]
        return sketches.logit(EDGE).add(detail, alpha=2).sigmoid()

    def _level(self, hidden: Tensor, level: int) -> Tensor:
        if level < len(self.downs):
            below = self._level(self.downs[level](self.activation(hidden)), level + 1)
            hidden = hidden + functional.pixel_shuffle(self.ups[level](self.activation(below)), 2)
        change: Tensor = self.blocks[level](self.activation(hidden))
        return hidden + change
