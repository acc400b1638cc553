"""Samples as a sheet, an array or a folder of files."""

import re
from dataclasses import replace

import numpy as np

from studies.data.schema import Schema
from studies.errors import InputError
from studies.files import refuse_above, require_room, write
from studies.modalities.arrays.samples import write_array
from studies.modalities.images.png import as_files, sheet_png
from studies.modalities.transfer import Output

MAX_PICTURES = 10_000
LONGEST_NAME = 60


def write_images(schema: Schema, output: Output) -> None:
    if output.suffix == ".png":
        refuse_above(MAX_PICTURES, output.count, ".png", ".npy")
        write(output.path, sheet_png(np.concatenate([*output.blocks])))
    elif output.suffix:
        write_array(replace(schema, dtype="float32"), output)
    else:
        _write_folder(schema, output)


def _write_folder(schema: Schema, output: Output) -> None:
    count, path = output.count, output.path
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} is in use; give -o a new or empty folder")
    require_room(count, 4_096, path)
    names = _folder_names(schema) if output.by_class else [""]
    blocks = output.by_class or ((0, block) for block in output.blocks)
    files = ((number, one) for number, block in blocks for one in as_files(block, schema.levels))
    for index, (number, (suffix, content)) in enumerate(files):
        path.mkdir(exist_ok=True)
        (folder := path / names[number]).mkdir(exist_ok=True)
        (folder / f"{index:0{len(str(count - 1))}}{suffix}").write_bytes(content)


def _folder_names(schema: Schema) -> list[str]:
    """A class's name may be any text, but its folder must be its own, and lie inside the output."""
    names = [
        re.sub(r'[\x00-\x1f/\\:*?"<>|]|^[. ]|[. ]$|^$', "_", str(one)[:LONGEST_NAME])
        for one in schema.classes
    ]
    distinct = len({name.casefold() for name in names}) == len(names)
    return names if distinct else [f"{number}-{name}" for number, name in enumerate(names)]
