"""Fixed features of images: how strongly small filters respond, and where things lie."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from mmd.nets.mlp import seeded
from mmd.numerics.distances import joined, thin
from mmd.numerics.planes import as_planes, plane_shape

FILTERS, SIDE, SCALES = 24, 3, 3
AXES = 8  # Of each part. A window in more dimensions is too wide to see much.
COLOUR_PARTS = 4  # Of the texture. That of grey images has one.
FITTED_ROWS = 2_000
FAINTEST = 0.003  # Of the pixels' range. A weaker response is lost when an image is saved as bytes.
BLOCK_PIXELS = 2**15


class ImageFeatures:
    """Fitted to flat training images in [0, 1], among which every feature has a variance of 1."""

    def __init__(self, points: Tensor, shape: Sequence[int], joint_window: bool = False) -> None:
        self._shape, (channels, *sides) = shape, plane_shape(shape)
        self._block, side = max(1, BLOCK_PIXELS // (sides[0] * sides[1])), min(SIDE, *sides)
        self._poolings = [2**scale for scale in range(SCALES) if min(sides) >= side * 2**scale]
        random = torch.Generator().manual_seed(0)
        filters = torch.randn(FILTERS, channels, side, side, generator=random)
        filters -= filters.mean((2, 3), keepdim=True)
        self._filters = functional.normalize(filters, dim=(1, 2, 3)).to(points.device)
        rows = thin(points, FITTED_ROWS).float()
        parts = 1 if channels < 3 or joint_window else COLOUR_PARTS
        self._texture = _Whitening(self._responses(rows), parts * AXES)
        self._layout = _Whitening(rows, AXES)

    def __call__(self, points: Tensor) -> tuple[Tensor, ...]:
        """The parts of their texture, and their layout."""
        texture = self._texture(self._responses(points.float()))
        return *texture.split(AXES, 1), self._layout(points.float())

    def _responses(self, points: Tensor) -> Tensor:
        return joined(map(self._of_block, points.split(self._block)), len(points))

    def _of_block(self, points: Tensor) -> Tensor:
        planes, strengths = as_planes(points, self._shape), []
        for pooling in self._poolings:
            pooled = functional.avg_pool2d(planes, pooling)
            sizes = functional.conv2d(pooled, self._filters).abs_()
            strengths += [sizes.mean((2, 3)), sizes.square_().mean((2, 3)).sqrt_()]
        return torch.cat(strengths, 1).add_(FAINTEST).log_()


class _Whitening:
    def __init__(self, rows: Tensor, count: int) -> None:
        self._mean = rows.mean(0)
        centred = (rows - self._mean).cpu()
        with seeded(0):
            _, spreads, axes = torch.svd_lowrank(centred, min(2 * count, *rows.shape), niter=4)
        spreads = spreads.clamp_min(1e-3 * spreads[0] + 1e-6) / len(rows) ** 0.5
        self._axes = (axes / spreads)[:, :count].to(rows.device)

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows - self._mean).matmul(self._axes)
