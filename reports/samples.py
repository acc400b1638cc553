"""Samples as files: an array, or a sheet of pictures."""

import io
import math
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mmd import Model
from studies.errors import InputError
from tuner.folder import replacing, write

MAX_PICTURES = 10_000
SMALLEST_SIDE = 48  # Smaller images are magnified by a whole factor.
GUTTER = 2
GUTTER_GREY = 64


def write_samples(model: Model, count: int, seed: int, path: Path) -> None:
    """`path` ends in .png or .npy. An array is written a block at a time, in flat memory."""
    if path.suffix.lower() == ".png":
        if count > MAX_PICTURES:
            raise InputError(
                f"a .png holds at most {MAX_PICTURES:,} samples, got {count:,}; write a .npy file"
            )
        write(path, sheet_png(model.sample(count, seed).numpy()))
        return
    size, free = 4 * count * math.prod(model.shape), shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"{count:,} samples take {size / 1e9:,.1f} GB, but {path.parent} has "
            f"{free / 1e9:,.1f} GB free; lower -n"
        )
    with replacing(path) as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, *model.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in model.sample_blocks(count, seed):
            file.write(block.numpy().astype("<f4", copy=False).data)


def sheet_png(images: NDArray[np.float32]) -> bytes:
    """(count, height, width) images in [0, 1], laid out as squarely as they go."""
    count, height, width = images.shape
    zoom = math.ceil(SMALLEST_SIDE / max(height, width))
    columns = math.ceil(math.sqrt(count))
    across, down = width * zoom + GUTTER, height * zoom + GUTTER
    size = (columns * across + GUTTER, math.ceil(count / columns) * down + GUTTER)
    sheet = Image.new("L", size, GUTTER_GREY)
    for index, pixels in enumerate(np.rint(images * 255).astype(np.uint8)):
        row, column = divmod(index, columns)
        picture = Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1))
        sheet.paste(picture, (GUTTER + column * across, GUTTER + row * down))
    content = io.BytesIO()
    sheet.save(content, "PNG")
    return content.getvalue()
