"""Folders of IDX image files, the format that MNIST comes in.

A file is the bytes 0, 0, 8, 3, then its count, height and width as big-endian 32-bit integers,
then one byte a pixel. A file of labels has 1 for the 3, and a count alone.
"""

import gzip
import math
import re
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from studies.data.dataset import Dataset
from studies.data.read_options import NO_LABEL
from studies.errors import InputError
from studies.modalities.arrays.read import RawArray, from_array

IMAGES = r"images[-.]idx3-ubyte(\.gz)?"
GZIP_MAGIC = b"\x1f\x8b"
MAX_PIXELS = 2**31  # In one file: 45 times MNIST, and 8 GB as float32.
MAX_VALIDATION_ROWS = 10_000


def read_folder(folder: Path, label: str = "", unasked: bool = False) -> Dataset:
    """The last sixth of the training file, up to 10,000 images, is held out for validation.

    `label` asks for the classes, under that name. `unasked` takes them if they are there.
    """
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {problem}; give --data the folder that holds the IDX files")
    path = _find(folder, "train")
    images, test = read_images(path), read_images(_find(folder, "t10k"))
    cut = len(images) - min(MAX_VALIDATION_ROWS, len(images) // 6)
    dataset = Dataset.from_pixels(images[:cut], images[cut:], test)
    if label.lower() == NO_LABEL or not (label or unasked):
        return dataset
    if (labels := _labels_of(path, len(images))) is None:
        if label:
            raise InputError(
                f"--label needs train-labels-idx1-ubyte.gz beside {path}; put it there"
            )
        return dataset
    classes, codes = np.unique(labels[:cut], return_inverse=True)
    schema = replace(dataset.schema, label=label or "label", classes=tuple(classes.tolist()))
    return replace(dataset, schema=schema, labels=codes)


def read_block(path: Path) -> RawArray:
    """One file of images, with any labels beside it."""
    images = read_images(path)
    return replace(from_array(images, str(path), _labels_of(path, len(images))), pictures=True)


def holds_both_splits(folder: Path) -> bool:
    return folder.is_dir() and all(_search(folder, split) for split in ("train", "t10k"))


def is_image_file(path: Path) -> bool:
    return bool(re.search(r"idx3-ubyte(\.gz)?$", path.name, re.IGNORECASE)) and path.is_file()


def read_images(path: Path) -> NDArray[np.uint8]:
    """(count, height, width) pixels from a plain or gzipped file."""
    return _read(path, 3, "image")


def _labels_of(images: Path, count: int) -> NDArray[np.uint8] | None:
    prefix = re.sub(f"{IMAGES}$", "", images.name, flags=re.IGNORECASE)
    name = re.compile(rf"{re.escape(prefix)}labels[-.]idx1-ubyte(\.gz)?", re.IGNORECASE)
    for path in sorted(images.parent.iterdir()):
        if name.fullmatch(path.name) and path.is_file():
            if len(labels := _read(path, 1, "label")) != count:
                raise InputError(f"{path} has {len(labels):,} labels for {count:,} images; mend it")
            return labels
    return None


def _read(path: Path, dimensions: int, content: str) -> NDArray[np.uint8]:
    layout = struct.Struct(">4s" + "I" * dimensions)
    try:
        with path.open("rb") as raw:
            # Browsers unpack a download and keep its name, so the name does not tell.
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP_MAGIC else raw
            header = file.read(layout.size)
            if len(header) < layout.size or not header.startswith(bytes([0, 0, 8, dimensions])):
                raise InputError(f"{path} does not begin as an IDX {content} file; fetch it again")
            _, *shape = layout.unpack(header)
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
        raise InputError(
            f"{path} is {problem}: it should hold {shape[0]:,} {content}s; fetch it again"
        )
    return np.frombuffer(pixels, np.uint8).reshape(shape)


def _find(folder: Path, split: str) -> Path:
    if found := _search(folder, split):
        return found
    raise InputError(
        f"{folder} has no {split}-images-idx3-ubyte.gz, packed or unpacked; put it there, or "
        "leave out --data to download MNIST"
    )


def _search(folder: Path, split: str) -> Path | None:
    """Copies of MNIST differ in case, in a dot before `idx3`, in packing and in nesting."""
    name = re.compile(f"{split}-{IMAGES}", re.IGNORECASE)
    for pattern in ("*", "*/*", "*/*/*"):
        found = sorted(p for p in folder.glob(pattern) if name.fullmatch(p.name) and p.is_file())
        if len({path.parent for path in found}) > 1:
            raise InputError(
                f"{folder} holds several data sets ({found[0].parent}, {found[-1].parent}); "
                "give --data the folder of one"
            )
        if found:
            return found[0]
    return None
