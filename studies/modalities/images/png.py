"""Images as PNG files: one alone, or many on a sheet."""

import io
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from studies.modalities.arrays.read import picture_axes

SMALLEST_SIDE = 48  # On a sheet, smaller images are magnified by a whole factor.
GUTTER = 2
GUTTER_GREY = 64


def as_bytes(images: NDArray[np.float32]) -> NDArray[np.uint8]:
    """From [0, 1] to (count, height, width), with a last axis of 3 if they are in colour."""
    axes = picture_axes(images.shape[1:]) or range(images.ndim - 1)
    pixels: NDArray[np.uint8] = np.rint(images * 255).astype(np.uint8)
    pixels = pixels.transpose(0, *(axis + 1 for axis in axes))
    return pixels[..., 0] if pixels.shape[3:] == (1,) else pixels


def as_files(images: NDArray[np.float32], levels: Sequence[float]) -> Iterator[tuple[str, bytes]]:
    """Each image's suffix and content. Grey ones with `levels` get their files' range and depth."""
    if not levels or images.ndim > 3:
        return ((".png", png(pixels)) for pixels in as_bytes(images))
    values = levels[0] + images * (levels[1] - levels[0])
    if isinstance(levels[1], int) and 0 <= levels[0] < levels[1] < 2**16:
        return ((".png", png(pixels)) for pixels in np.rint(values).astype(np.uint16))
    return ((".tif", _saved(pixels, "TIFF")) for pixels in values)


def png(pixels: NDArray[Any]) -> bytes:
    return _saved(pixels, "PNG")


def _saved(pixels: NDArray[Any], kind: str) -> bytes:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind)
    return content.getvalue()


def side_for(shape: tuple[int, ...], pixels: int) -> int:
    """How many images of this shape go across a sheet of about that width. At least two."""
    return max(2, pixels // max(SMALLEST_SIDE, *shape))


def sheet_png(images: NDArray[np.float32], columns: int | None = None) -> bytes:
    """Images in [0, 1], by default laid out as squarely as they go."""
    pictures = as_bytes(images)
    count, height, width, *channels = pictures.shape
    zoom = math.ceil(SMALLEST_SIDE / max(height, width))
    columns = columns or math.ceil(math.sqrt(count))
    across, down = width * zoom + GUTTER, height * zoom + GUTTER
    size = (math.ceil(count / columns) * down + GUTTER, columns * across + GUTTER, *channels)
    sheet = np.full(size, GUTTER_GREY, np.uint8)
    for index, pixels in enumerate(pictures):
        row, column = divmod(index, columns)
        place = sheet[GUTTER + row * down : (row + 1) * down, GUTTER + column * across :]
        place[:, : across - GUTTER] = pixels.repeat(zoom, 0).repeat(zoom, 1)
    return png(sheet)
