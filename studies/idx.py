"""Folders of IDX image files, the format that MNIST comes in.

A file is the bytes 0, 0, 8, 3, then its count, height and width as big-endian 32-bit integers,
then one byte a pixel.
"""

import gzip
import math
import re
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from studies.dataset import Dataset
from studies.errors import InputError

HEADER = struct.Struct(">4sIII")
MAGIC = b"\x00\x00\x08\x03"
GZIP_MAGIC = b"\x1f\x8b"
MAX_PIXELS = 2**31  # In one file: 45 times MNIST, and 8 GB as float32.
MAX_VALIDATION_ROWS = 10_000


def read_folder(folder: Path) -> Dataset:
    """The last sixth of the training file, up to 10,000 images, is held out for validation."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; give --data the folder that holds the IDX files")
    images, test = read_images(_find(folder, "train")), read_images(_find(folder, "t10k"))
    cut = len(images) - min(MAX_VALIDATION_ROWS, len(images) // 6)
    return Dataset.from_pixels(images[:cut], images[cut:], test)


def read_images(path: Path) -> NDArray[np.uint8]:
    """(count, height, width) pixels from a plain or gzipped file."""
    try:
        with path.open("rb") as raw:
            # Browsers unpack a download and keep its name, so the name does not tell.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP_MAGIC else raw
            header = file.read(HEADER.size)
            if len(header) < HEADER.size or not header.startswith(MAGIC):
                raise InputError(f"{path} does not begin as an IDX image file; fetch it again")
            _, *shape = HEADER.unpack(header)
            size = math.prod(shape)
            if not 0 < size <= MAX_PIXELS:
                raise InputError(
                    f"an IDX file may hold from 1 to {MAX_PIXELS:,} pixels, but {path} declares "
                    f"{size:,}; use another file"
                )
            pixels = file.read(size + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is truncated or damaged ({error}); fetch it again") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the file") from error
    if len(pixels) != size:
        problem = "truncated" if len(pixels) < size else "longer than its header says"
        raise InputError(f"{path} is {problem}: it should hold {shape[0]:,} images; fetch it again")
    return np.frombuffer(pixels, np.uint8).reshape(shape)


def _find(folder: Path, split: str) -> Path:
    """Copies of MNIST differ in case, in a dot before `idx3`, in packing and in nesting."""
    name = re.compile(rf"{split}-images[-.]idx3-ubyte(\.gz)?", re.IGNORECASE)
    for pattern in ("*", "*/*", "*/*/*"):
        found = sorted(p for p in folder.glob(pattern) if name.fullmatch(p.name) and p.is_file())
        if len({path.parent for path in found}) > 1:
            raise InputError(
                f"{folder} holds several data sets ({found[0].parent}, {found[-1].parent}); "
                "give --data the folder of one"
            )
        if found:
            return found[0]
    raise InputError(
        f"{folder} has no {split}-images-idx3-ubyte.gz, packed or unpacked; put it there, or "
        "leave out --data to download MNIST"
    )
