"""Samples as a sheet, an array or a folder of files."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from studies.data.schema import Schema
from studies.errors import InputError
from studies.files import refuse_above, require_room, write
from studies.modalities.arrays.samples import write_array
from studies.modalities.images.png import as_files, sheet_png
from studies.modalities.transfer import Output

MAX_PICTURES = 10_000


def write_images(schema: Schema, output: Output) -> None:
    if output.suffix == ".png":
        refuse_above(MAX_PICTURES, output.count, ".png", ".npy")
        write(output.path, sheet_png(np.concatenate([*output.blocks])))
    elif output.suffix:
        write_array(replace(schema, dtype="float32"), output)
    else:
        _write_folder(schema, output.blocks, output.count, output.path)


def _write_folder(schema: Schema, blocks: Iterator[Any], count: int, path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use; give -o a new or empty folder")
    require_room(count, 4_096, path)
    files = chain.from_iterable(as_files(block, schema.levels) for block in blocks)
    for index, (suffix, content) in enumerate(files):
        path.mkdir(exist_ok=True)
        (path / f"{index:0{len(str(count - 1))}}{suffix}").write_bytes(content)
