"""Images of any usual shape as planes, (N, C, H, W), and back."""

from collections.abc import Sequence

from torch import Tensor

MOST_CHANNELS = 4


def plane_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    """Channels, height and width.

    Raises:
        ValueError: If rows of this shape are no images.
    """
    full = (*shape, 1) if len(shape) == 2 else tuple(shape)
    if len(full) == 3:
        channels, height, width = (full[2], *full[:2]) if _channels_last(shape) else full
        if channels <= MOST_CHANNELS and min(height, width) >= 2:
            return channels, height, width
    raise ValueError(
        f"this recipe is for images, but the data's rows have shape {tuple(shape)}; choose auto"
    )


def as_planes(points: Tensor, shape: Sequence[int]) -> Tensor:
    channels, height, width = plane_shape(shape)
    if _channels_last(shape):
        return points.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
    return points.reshape(-1, channels, height, width)


def as_flat(planes: Tensor, shape: Sequence[int]) -> Tensor:
    return (planes.permute(0, 2, 3, 1) if _channels_last(shape) else planes).flatten(1)


def _channels_last(shape: Sequence[int]) -> bool:
    return len(shape) == 2 or shape[-1] <= MOST_CHANNELS
