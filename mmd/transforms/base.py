"""The transforms of pixels and of arrays, and the interface of all."""

from typing import Any

import torch
from torch import Tensor, nn

from mmd.transforms.rules import Rules


class Transform(nn.Module):
    """Of values that are points already, such as pixels in [0, 1]. `forward` is the way back."""

    calibrates = False
    """Whether the way back is fitted to a generator's outputs."""
    block_rows = 2_000
    """Samples that are drawn at once."""
    rules = Rules()

    def layout(self) -> dict[str, Any]:
        """What `build_transform` needs to make one that takes this one's state."""
        return {}

    def encode(self, values: Tensor) -> Tensor:
        return values

    def forward(self, points: Tensor) -> Tensor:
        return points

    def snap(self, points: Tensor) -> Tensor:
        """A generator's outputs, as the kernel should see them."""
        return points

    def calibrate(self, points: Tensor) -> None:
        """Fit the way back to a generator whose outputs these are."""

    def is_valid(self, values: Tensor) -> bool:
        """False for the samples of a model that has diverged."""
        return bool(values.sum().isfinite())

    def conform(self, drawn: Tensor, points: Tensor) -> Tensor:
        """Points from any distribution, as values that the training `points` could have."""
        return self.forward(drawn.clamp_(points.amin(0), points.amax(0)))

    def own_axes(self, values: Tensor) -> list[int]:
        """The two columns in which these rows can be drawn as they are, if there are such."""
        return []


class RangeTransform(Transform):
    """An array of any scale, as points in [0, 1]. Whole numbers come back whole."""

    low: Tensor
    span: Tensor

    def __init__(self, ranges: int, whole: bool) -> None:
        super().__init__()
        self.whole = whole
        self.register_buffer("low", torch.zeros(ranges, dtype=torch.float64))
        self.register_buffer("span", torch.ones(ranges, dtype=torch.float64))

    @classmethod
    def fit(cls, values: Tensor, whole: bool) -> "RangeTransform":
        """The columns of a matrix have a range each. The cells of a field share one."""
        low, high = values.aminmax(dim=0) if values.ndim == 2 else values.aminmax()
        coding = cls(low.numel(), whole)
        coding.low.copy_(low)
        coding.span.copy_(torch.where(high > low, high.double() - low.double(), 1))
        return coding

    def layout(self) -> dict[str, Any]:
        return {"ranges": len(self.low), "whole": self.whole}

    def encode(self, values: Tensor) -> Tensor:
        return torch.cat([((part - self.low) / self.span).float() for part in values.split(1_024)])

    def forward(self, points: Tensor) -> Tensor:
        values = self.low + points * self.span
        return values.round() if self.whole else values
