"""Samples as files, in flat memory: an array, a table, a sheet of pictures or a folder of them."""

import math
import shutil
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studies.errors import InputError
from studies.forms import Form
from tuner.folder import replacing, write
from tuner.pictures import as_bytes, png, sheet_png
from tuner.synthesiser import Synthesiser

MAX_PICTURES = 10_000
TABLES = (".csv", ".tsv", ".parquet", ".xlsx")
SUFFIXES = {"images": (".png", ".npy", ""), "array": (".npy", *TABLES), "table": TABLES}

Blocks = Iterator[NDArray[Any]]


def write_samples(
    model: Synthesiser, count: int, seed: int, path: Path, where: Mapping[str, str]
) -> None:
    """The suffix of `path` chooses the format. Without one, it is a folder for images."""
    form, suffix = model.form, path.suffix.lower()
    allowed = SUFFIXES[form.kind] if form.columns or form.kind == "images" else (".npy",)
    if suffix not in allowed:
        choices = " or ".join(one for one in allowed if one)
        folder = ", or a new folder" * (form.kind == "images")
        raise InputError(
            f"for this run's {form.unit}, -o needs a {choices} file{folder}; got {path}"
        )
    blocks = model.blocks(count, seed, where)
    if suffix == ".png":
        _refuse_above(MAX_PICTURES, count, suffix, ".npy")
        write(path, sheet_png(np.concatenate(list(blocks))))
    elif suffix == ".npy":
        _write_array(form, blocks, count, path)
    elif suffix:
        _write_table(form, blocks, count, path)
    else:
        _write_folder(blocks, count, path)


def _write_array(form: Form, blocks: Blocks, count: int, path: Path) -> None:
    dtype = np.dtype("float32" if form.kind == "images" else form.dtype)
    _require_room(count, dtype.itemsize * math.prod(form.shape), path)
    with replacing(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (count, *form.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)


def _write_table(form: Form, blocks: Blocks, count: int, path: Path) -> None:
    from reports import table_files  # It loads pandas, which images do without.

    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _refuse_above(table_files.MAX_WORKBOOK_ROWS, count, suffix, ".csv")
    _require_room(count, len(form.columns), path)
    with replacing(path) as file:
        if suffix == ".parquet":
            table_files.write_parquet(file, form.columns, blocks)
        elif suffix == ".xlsx":
            table_files.write_workbook(file, form.columns, blocks)
        else:
            table_files.write_text(file, form.columns, blocks, "\t" if suffix == ".tsv" else ",")


def _write_folder(blocks: Blocks, count: int, path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use; give -o a new or empty folder")
    _require_room(count, 4_096, path)
    for index, pixels in enumerate(chain.from_iterable(map(as_bytes, blocks))):
        path.mkdir(exist_ok=True)
        (path / f"{index:0{len(str(count - 1))}}.png").write_bytes(png(pixels))


def _refuse_above(limit: int, count: int, suffix: str, other: str) -> None:
    if count > limit:
        raise InputError(
            f"a {suffix} holds at most {limit:,} samples, got {count:,}; write a {other} file"
        )


def _require_room(count: int, least_bytes: int, path: Path) -> None:
    size, free = count * least_bytes, shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"{count:,} samples take at least {size / 1e9:,.1f} GB, but {path.parent} has "
            f"{free / 1e9:,.1f} GB free; lower -n"
        )
