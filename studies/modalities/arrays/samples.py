"""Samples as .npy files."""

import math
from pathlib import Path

import numpy as np

from studies.data.dataset import Dataset
from studies.data.schema import Schema
from studies.errors import InputError
from studies.files import replacing, require_room
from studies.modalities.transfer import Output, require_enough, spread_over


def write_array(schema: Schema, output: Output) -> None:
    dtype, count, path, blocks = np.dtype(schema.dtype), output.count, output.path, output.blocks
    require_room(count, dtype.itemsize * math.prod(schema.shape), path)
    with replacing(path) as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": (count, *schema.shape)}
        np.lib.format.write_array_header_1_0(file, header)
        for block in blocks:
            file.write(np.ascontiguousarray(block, dtype).data)


def read_samples(path: Path, dataset: Dataset, unit: str) -> np.ndarray:
    """Up to `SAMPLES` rows. The file is mapped, which also rules out pickled objects."""
    try:
        rows = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a .npy array ({error}); give a whole file of numbers, "
            "as `sample` or numpy.save writes it"
        ) from error
    require_enough(path, len(rows) if rows.ndim and rows.dtype.kind in "fiub" else 0)
    shape = dataset.schema.shape
    own, *allowed = (
        [side for side in one if side > 1] for one in (rows.shape[1:], shape, [math.prod(shape)])
    )
    if own not in allowed:
        raise InputError(
            f"the data's {unit} have shape {shape}, but those in {path} have "
            f"{rows.shape[1:]}; give --data the set that they imitate"
        )
    chosen = np.array(rows[spread_over(len(rows))], dataset.test.dtype, order="C")
    if rows.dtype == np.uint8 and unit == "images":
        chosen /= 255
    return chosen.reshape(-1, *dataset.shape)
