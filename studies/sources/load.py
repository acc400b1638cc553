"""Any data that a user gives, as a data set: a path, a data frame, an array or a tensor."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.errors import InputError, suggestion
from studies.modalities import array_files, assembly
from studies.modalities.array_files import RawArray
from studies.modalities.images import folders, idx
from studies.modalities.tables import files
from studies.modalities.tables.raw_table import RawTable
from studies.modalities.tables.totals import without_totals

ARRAY_READERS = {".npy": array_files.read_npy, ".npz": array_files.read_npz}


@dataclass(frozen=True, kw_only=True)
class Source:
    """Each is a path or is in memory."""

    data: Any
    validation: Any = None
    test: Any = None
    labels: Any = None
    """Of the rows of an array in memory."""


def load(given: Source, reading: ReadOptions) -> Dataset:
    data, held_out = given.data, [given.validation, given.test]
    for index, path in enumerate((reading.validation, reading.test)):
        held_out[index] = path or None if held_out[index] is None else held_out[index]
    if (
        _is_path(data)
        and idx.holds_both_splits(Path(data))
        and all(one is None for one in held_out)
    ):
        dataset = idx.read_folder(Path(data), reading.label, unasked=True)
        _refuse_resizing(reading, dataset.shape, data)
        return replace(dataset, shows_images=reading.real_images is not False)
    main = read(data, reading, "the data", given.labels)
    if isinstance(main, RawTable):
        sheets = [(0, main)]
        for index, name, other in _others(held_out):
            if not isinstance(sheet := read(other, reading, name), RawTable):
                raise InputError(f"{main.origin} is a table, so {name} must be one")
            sheets.append((index, sheet))
        return assembly.from_sheets(sheets, reading)
    height, width, *_ = (*main[0].values.shape[1:], 0, 0)
    _refuse_resizing(reading, (height, width), main[0].origin)
    alike = replace(reading, label="", image_size=f"{width}x{height}" if main[0].pictures else "")
    for index, name, other in _others(held_out):
        if isinstance(blocks := read(other, alike, name, levels=main[0].levels), RawTable):
            raise InputError(f"{main[0].origin} is no table, so {name} cannot be one")
        main = [block for block in main if block.split != index]
        main += [replace(block, split=index) for block in blocks]
    if reading.columns or reading.names_group:
        option = "[columns]" if reading.columns else "--group"
        raise InputError(f"{option} is for tables, but {main[0].origin} is not one")
    return assembly.from_blocks(main, reading, "torch" if torch.is_tensor(data) else "numpy")


def read(
    data: Any, reading: ReadOptions, name: str, labels: Any = None, levels: folders.Levels = ()
) -> RawTable | list[RawArray]:
    """`name` stands for data in memory in messages. `levels` are those of images to go with."""
    if isinstance(data, pd.DataFrame):
        return without_totals(files.from_frame(data, name))
    if torch.is_tensor(data):
        data = data.detach().cpu()
        data = (data.float() if data.dtype == torch.bfloat16 else data).numpy()
    if not _is_path(data):
        return [array_files.from_array(data, name, labels)]
    path = Path(data).expanduser()
    try:
        return _read_folder(path, reading, levels) if path.is_dir() else _read_file(path, reading)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}); check it") from error


def _read_file(path: Path, reading: ReadOptions) -> RawTable | list[RawArray]:
    if not path.exists():
        raise InputError(f"{path} does not exist; give the path of a table, an array or a folder")
    if not path.is_file() or path.stat().st_size == 0:
        raise InputError(f"{path} is empty; give a file with data")
    if idx.is_image_file(path):
        return [idx.read_block(path)]
    suffix = path.suffix.lower()
    if suffix in files.READERS:
        return without_totals(files.READERS[suffix](path, reading))
    if suffix in ARRAY_READERS:
        return ARRAY_READERS[suffix](path, reading)
    if suffix in folders.SUFFIXES:
        raise InputError(f"{path} is one image; give the folder that holds all of them")
    hint = suggestion("", [*files.READERS, *ARRAY_READERS])
    raise InputError(f"{path} has a suffix that is not read; {hint}")


def _read_folder(folder: Path, reading: ReadOptions, levels: folders.Levels) -> list[RawArray]:
    if paths := folders.find_pictures(folder):
        return folders.read_pictures(folder, paths, reading.size, levels)
    if found := [path for path in sorted(folder.iterdir()) if idx.is_image_file(path)]:
        return [idx.read_block(found[-1])]  # Of `t10k` and `train`, the latter.
    raise InputError(f"{folder} holds no PNG, JPEG, PGM or IDX images; for a table, give its file")


def _refuse_resizing(reading: ReadOptions, shape: tuple[int, ...], origin: object) -> None:
    if reading.size and reading.size != (shape[1], shape[0]):
        raise InputError(f"--image-size resizes image files, but {origin} is an array")


def _others(held_out: list[Any]) -> list[tuple[int, str, Any]]:
    named = zip((1, 2), ("the validation data", "the test data"), held_out, strict=True)
    return [(index, name, data) for index, name, data in named if data is not None]


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)
