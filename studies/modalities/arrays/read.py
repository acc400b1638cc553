"""Arrays: .npy and .npz files, and those in memory."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from studies.data.read_options import MAX_PIXELS, ReadOptions
from studies.data.splits import MOST_ROWS, subsample
from studies.errors import InputError, suggestion
from studies.modalities.transfer import Raw, ReadRequest

MAX_ROW_VALUES = 3 * MAX_PIXELS
MOST_VALUES = 2**28  # 1 GB as float32. A longer array is subsampled.
MAX_PACKED_BYTES = 4 * 10**9
NARROW = 128  # Values in a row, up to which an array is modelled as a table.
SMALLEST_IMAGE = 4
SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2}
UNREADABLE = (ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, kw_only=True)
class RawArray(Raw):
    noun = "an array"
    values: NDArray[Any]
    labels: NDArray[Any] | None = None
    container: str = "numpy"
    pictures: bool = False
    """Whether it is known to hold images."""
    levels: tuple[float, ...] = ()
    """See `Schema.levels`."""
    names: Sequence[Path] | NDArray[np.intp] = ()
    """Of each row in its source, where that is not its position here."""


def read_array(request: ReadRequest) -> list[RawArray] | None:
    data, reading = request.data, request.reading
    if request.suffix == ".npz":  # Only training rows need a class.
        return read_npz(data, replace(reading, label="") if request.like else reading)
    if isinstance(data, Path):
        return read_npy(data) if request.suffix == ".npy" else None
    if not torch.is_tensor(data):
        return [from_array(data, request.name, request.labels)]
    data = (data.float() if data.dtype == torch.bfloat16 else data).detach().cpu().numpy()
    return [replace(from_array(data, request.name, request.labels), container="torch")]


def read_npy(path: Path) -> list[RawArray]:
    """The file is mapped, which also rules out pickled objects."""
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except UNREADABLE as error:
        raise _unreadable(str(path), error) from error
    return [from_array(values, str(path))]


def read_npz(path: Path, reading: ReadOptions) -> list[RawArray]:
    """Its one array of rows, or those named like `x_train` and `x_test`."""
    try:
        with zipfile.ZipFile(path) as packed:
            size = sum(member.file_size for member in packed.infolist())
        if size > MAX_PACKED_BYTES:
            raise InputError(
                f"an .npz file may unpack to {MAX_PACKED_BYTES / 1e9:.0f} GB, but {path} unpacks "
                f"to {size / 1e9:,.0f}; save the array as .npy, which is mapped"
            )
        with np.load(path, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except InputError:
        raise
    except (*UNREADABLE, MemoryError) as error:
        raise _unreadable(str(path), error) from error

    def named(name: str, split: int) -> str:
        """`y` also stands for `y_train` and `y_test`."""
        same = [one for one in arrays if _stem(one) == (_stem(name)[0], split)]
        if not same:
            raise InputError(f"{path} has no array {name!r}; {suggestion(name, arrays)}")
        return str(same[0])

    rows = [name for name, array in arrays.items() if array.ndim > 1 and array.size > len(array)]
    if reading.part:
        chosen = [reading.part if reading.part in arrays else named(reading.part, 0)]
    else:
        chosen = rows or [*arrays]
        if len({_stem(name)[0] for name in chosen}) != 1:
            raise InputError(f"{path} holds {', '.join(chosen) or 'nothing'}; choose with --part")
    blocks = []
    for name in chosen:
        split = _stem(name)[1]
        labels = arrays[named(reading.label, split)] if reading.label else None
        split *= len(chosen) > 1
        blocks.append(from_array(arrays[name], f"{path}, array {name}", labels, split))
    return sorted(blocks, key=lambda block: block.split)


def from_array(array: Any, origin: str, labels: Any = None, split: int = 0) -> RawArray:
    try:
        values = np.asanyarray(array)
    except ValueError:
        shapes = [np.shape(np.asarray(row, object)) for row in array]
        row = next((index for index, shape in enumerate(shapes) if shape != shapes[0]), 0)
        raise InputError(f"{origin} is ragged at row {row}; give rows of one shape") from None
    if values.dtype.kind not in "biuf":
        raise InputError(f"{origin} holds {values.dtype}; give real numbers, or a table")
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"{origin} has shape {values.shape}; give an array of rows")
    if (width := values[0].size) > MAX_ROW_VALUES:
        raise InputError(
            f"a row may have {MAX_ROW_VALUES:,} values, but those of {origin} have {width:,}; "
            "shrink them, or give images as a folder, which is resized"
        )
    if labels is not None and np.size(labels := np.asarray(labels)) != len(values):
        raise InputError(f"{origin} has {len(values):,} rows, but {np.size(labels):,} labels")
    notes: list[str] = []
    most = min(MOST_ROWS, MOST_VALUES // width // max(1, values.itemsize // 4))
    chosen = subsample(len(values), most, origin, notes)
    if notes and isinstance(values, np.memmap):
        notes.append("The file is mapped, and only those rows are read.")
    values = np.asarray(values[chosen], values.dtype.newbyteorder("="), order="C")
    if values.dtype.kind == "f":
        refuse(np.isinf(values), "an infinity", origin, chosen)
    labels = None if labels is None else labels.ravel()[chosen]
    names = chosen if notes else ()
    return RawArray(
        origin=origin, values=values, labels=labels, split=split, names=names, notes=notes
    )


def refuse(bad: NDArray[np.bool_], what: str, origin: str, rows: Any = None) -> None:
    if bad.any():
        row, *rest = map(int, np.unravel_index(bad.argmax(), bad.shape))
        place = [row if rows is None else int(rows[row]), *rest]
        raise InputError(f"{origin} has {what} at {place}; mend that value or drop its row")


def holds_pictures(block: RawArray) -> bool:
    """Bytes, or floats in [0, 1], in the shape of grey or colour images."""
    values = block.values
    if block.pictures or picture_axes(values.shape[1:]) is None:
        return block.pictures
    if values.dtype.kind == "f":
        return bool(values.min() >= 0 and values.max() <= 1)
    return values.dtype in (np.uint8, np.bool_)


def picture_axes(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    """The order of an image's axes that is height, width and any channels."""
    if len(shape) == 2 and min(shape) >= SMALLEST_IMAGE:
        return 0, 1
    for axes in ((0, 1, 2), (1, 2, 0)):
        *sides, channels = (shape[axis] for axis in axes) if len(shape) == 3 else (0, 0)
        if channels in (1, 3) and min(sides) >= SMALLEST_IMAGE:
            return axes
    return None


def as_pixels(values: NDArray[Any]) -> NDArray[np.float32]:
    pixels: NDArray[np.float32] = np.divide(
        values, 255 if values.dtype == np.uint8 else 1, dtype=np.float32
    )
    return pixels


def as_cells(block: RawArray) -> NDArray[Any]:
    values = block.values.reshape(len(block.values), -1)
    return values.astype(
        {"bool": "uint8", "float16": "float32"}.get(values.dtype.name, values.dtype)
    )


def _stem(name: str) -> tuple[str, int]:
    """A name without its word for a split, and that split's index."""
    words = re.split(r"[_\W]+", name.lower())
    splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
    return "_".join(word for word in words if word not in SPLIT_WORDS), max(splits, default=0)


def _unreadable(origin: str, error: Exception) -> InputError:
    if re.search("pickle|object", str(error), re.IGNORECASE):
        return InputError(
            f"{origin} cannot be read: it holds pickled objects or ragged rows, and opening those "
            "could run code; save a rectangular array of numbers with numpy.save"
        )
    return InputError(f"{origin} cannot be read as an array ({error}); save it again with numpy")
