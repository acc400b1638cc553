"""What the kernel sees of images: small square patches, at several scales."""

import torch
from torch import Tensor
from torch.nn import functional

SCALES = ((3, 1), (5, 1), (3, 2), (3, 4), (3, 8))  # A patch's side, and that of a pooled pixel.
LEAST_SIDE = 7  # Of a pooled image, for any scale but the first.
FITTED_PATCHES = 32  # Of each image.
WHITENING = 0.125  # The power of each principal axis's variance by which it is divided.
LEAST_VARIANCE = 1e-3
FAINT = 0.02  # Contrast is compressed above this, so that faint patches count too.


class Patches:
    """Those of one scale. It is fitted to (N, C, H, W) images in [0, 1]."""

    def __init__(self, images: Tensor, side: int, pooling: int) -> None:
        count, channels, height, width = images.shape
        self._pooling, self._sides = pooling, (height // pooling, width // pooling)
        side, width, device = min(side, *self._sides), self._sides[1], images.device
        steps = torch.arange(side, device=device)
        self._offsets = (width * steps[:, None] + steps).flatten()
        self._corners = torch.tensor(self._sides, device=device) - side + 1

        places = torch.rand(FITTED_PATCHES * count, 2, generator=torch.Generator().manual_seed(0))
        values = self.pixels(images)[self.indices(places.to(device), count)].flatten(1)
        # Each channel's mean is the sketch's business, and is taken out.
        contrast = torch.kron(torch.eye(side**2) - side**-2, torch.eye(channels)).double()
        variances, axes = torch.linalg.eigh((values.cpu().double() @ contrast).T.cov())
        scales = (variances + LEAST_VARIANCE) ** -WHITENING
        distance = (2 * (variances * scales**2).sum()).clamp_min(LEAST_VARIANCE).sqrt()
        self._axes = (contrast @ axes * scales / distance).float().to(device)

    def pixels(self, images: Tensor) -> Tensor:
        """The pooled images, with a row for each pixel."""
        pooled = functional.avg_pool2d(images, self._pooling) if self._pooling > 1 else images
        return pooled.permute(0, 2, 3, 1).flatten(0, 2)

    def indices(self, places: Tensor, images: int) -> Tensor:
        """Each patch's rows of `pixels`, for (P, 2) places in [0, 1). Images take turns."""
        (height, width), (row, column) = self._sides, (places * self._corners).long().unbind(1)
        image = torch.arange(len(places), device=places.device) % images
        rows: Tensor = ((image * height + row) * width + column)[:, None] + self._offsets
        return rows

    def features(self, values: Tensor) -> Tensor:
        """Of patches' pixels, in order. Two real ones are about 1 apart."""
        points: Tensor = values.view(-1, len(self._axes)) @ self._axes
        return points * points.square().sum(1, keepdim=True).mul(2).add(FAINT).rsqrt().sqrt()


def scales_of(images: Tensor) -> list[Patches]:
    fitting = [one for one in SCALES[1:] if min(images.shape[2:]) // one[1] >= LEAST_SIDE]
    return [Patches(images, *scale) for scale in (SCALES[0], *fitting)]
