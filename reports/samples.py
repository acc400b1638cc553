"""Samples as files, in flat memory: an array, a table, a sheet of pictures or a folder of them."""

import math
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from studies.data.schema import Column, Dialect, Schema
from studies.errors import InputError
from studies.modalities.images.png import as_files, sheet_png
from tuner.storage.folder import replacing, write
from tuner.storage.inputs import refuse_to_replace_input
from tuner.synthesiser import Synthesiser

MAX_PICTURES = 10_000
TABLES = (".csv", ".tsv", ".parquet", ".xlsx")
SUFFIXES = {"images": (".png", ".npy", ""), "array": (".npy", *TABLES), "table": TABLES}

Blocks = Iterator[NDArray[Any]]


def write_samples(
    model: Synthesiser,
    count: int,
    seed: int,
    path: Path,
    where: Mapping[str, str],
    plain: bool = False,
) -> None:
    """The suffix of `path` chooses the format. Without one, it is a folder for images.

    A table is spelt as the data's file was, unless it is to be `plain`.
    """
    refuse_to_replace_input(model.folder, path)
    schema, suffix = model.schema, path.suffix.lower()
    allowed = SUFFIXES[schema.kind] if schema.columns or schema.kind == "images" else (".npy",)
    if suffix not in allowed:
        choices = " or ".join(one for one in allowed if one)
        folder = ", or a new folder" * (schema.kind == "images")
        raise InputError(
            f"for this run's {schema.unit}, -o needs a {choices} file{folder}; got {path}"
        )
    blocks = model.blocks(count, seed, where)
    if suffix == ".png":
        _refuse_above(MAX_PICTURES, count, suffix, ".npy")
        write(path, sheet_png(np.concatenate(list(blocks))))
    elif suffix == ".npy":
        _write_array(schema, blocks, count, path)
    elif suffix:
        columns = [one.plain() if plain else one for one in model.columns(count, seed)]
        _write_table(columns, Dialect() if plain else schema.dialect, blocks, count, path)
    else:
        _write_folder(schema, blocks, count, path)


def _write_array(schema: Schema, blocks: Blocks, count: int, path: Path) -> None:
    dtype = np.dtype("float32" if schema.kind == "images" else schema.dtype)
    _require_room(count, dtype.itemsize * math.prod(schema.shape), path)
    with replacing(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (count, *schema.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)


def _write_table(
    columns: list[Column], dialect: Dialect, blocks: Blocks, count: int, path: Path
) -> None:
    from studies.modalities.tables import write  # It loads pandas, which images do without.

    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _refuse_above(write.MAX_WORKBOOK_ROWS, count, suffix, ".csv")
    _require_room(count, len(columns), path)
    with replacing(path) as file:
        if suffix == ".parquet":
            write.write_parquet(file, columns, blocks)
        elif suffix == ".xlsx":
            write.write_workbook(file, columns, blocks)
        else:
            separator = "\t" if suffix == ".tsv" else dialect.separator.strip(" ") or ","
            write.write_text(file, columns, blocks, replace(dialect, separator=separator))


def _write_folder(schema: Schema, blocks: Blocks, count: int, path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use; give -o a new or empty folder")
    _require_room(count, 4_096, path)
    files = chain.from_iterable(as_files(block, schema.levels) for block in blocks)
    for index, (suffix, content) in enumerate(files):
        path.mkdir(exist_ok=True)
        (path / f"{index:0{len(str(count - 1))}}{suffix}").write_bytes(content)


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
