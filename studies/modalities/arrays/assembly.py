"""From arrays to a data set, and what images and narrow arrays share of that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mmd.transforms.base import RangeTransform
from studies.data.dataset import Dataset
from studies.data.read_options import NO_LABEL, ReadOptions
from studies.data.schema import Cell, Schema
from studies.data.splits import Indices
from studies.errors import InputError
from studies.modalities.arrays.read import RawArray, refuse
from studies.modalities.assembly import MAX_CLASSES, Assembly

UNASKED_CLASS = 25  # Images' classes are used unasked where each has this many.


def assemble_array(blocks: Sequence[RawArray], reading: ReadOptions) -> Dataset:
    assembly = gather(blocks, reading, "array", lambda block: block.values)
    for block in blocks:
        refuse(np.isnan(block.values), "no number", block.origin)
    values = assembly.values
    assembly.values = values.astype(np.result_type(values, np.float32), copy=False)
    assembly.split()
    train, whole = protected_rows(assembly), np.dtype(assembly.schema.dtype).kind != "f"
    return assembly.finish(train, coding=RangeTransform.fit(torch.from_numpy(train), whole))


def gather(
    blocks: Sequence[RawArray],
    reading: ReadOptions,
    kind: str,
    values_of: Callable[[RawArray], NDArray[Any]],
) -> Assembly:
    """All rows, with their classes."""
    first, notes = blocks[0], [note for block in blocks for note in block.notes]
    refuse_resizing(reading, first.values.shape[1:], first.origin)
    if reading.columns or reading.names_group:
        option = "[columns]" if reading.columns else "--group"
        raise InputError(f"{option} is for tables, but {first.origin} is not one")
    for block in blocks:
        if block.values.shape[1:] != first.values.shape[1:]:
            raise InputError(
                f"the rows of {first.origin} have shape {first.values.shape[1:]}, but those of "
                f"{block.origin} {block.values.shape[1:]}; give data of one kind"
            )
    shape, dtype = first.values.shape[1:], first.values.dtype.name
    schema = Schema(
        kind=kind, container=first.container, shape=shape, dtype=dtype, levels=first.levels
    )
    labels, schema = _classes(blocks, schema, reading, notes)
    given = np.concatenate([np.full(len(block.values), block.split) for block in blocks])
    values = np.concatenate([*map(values_of, blocks)])
    return Assembly(values, given, labels, schema, reading, first.origin, notes)


def protected_rows(assembly: Assembly) -> NDArray[Any]:
    """The training rows, cut to ends that are no one row's, since a model keeps their ranges."""
    train: NDArray[Any] = assembly.values[assembly.rows["train"]]
    if (disclosure := assembly.disclosure).least > 1:
        rows = train.reshape(len(train), -1)
        np.clip(rows, *disclosure.ends(rows), out=rows)
    return train


def refuse_resizing(reading: ReadOptions, shape: tuple[int, ...], origin: object) -> None:
    if reading.size and reading.size[::-1] != shape[:2]:
        raise InputError(f"--image-size resizes image files, but {origin} is an array")


def _classes(
    blocks: Sequence[RawArray], schema: Schema, reading: ReadOptions, notes: list[str]
) -> tuple[Indices | None, Schema]:
    known = [block.labels for block in blocks if block.split == 0 and block.labels is not None]
    if reading.label.lower() == NO_LABEL or not (known or reading.label):
        return None, schema
    if not known:
        raise InputError(
            f"{blocks[0].origin} has no classes for --label {reading.label}; they come from a "
            "table's column, an array in an .npz file, IDX label files or subfolders of images"
        )
    codes, names = pd.factorize(np.concatenate(known), sort=True, use_na_sentinel=False)
    sizes = np.bincount(codes)
    if not reading.label and not (1 < len(sizes) <= MAX_CLASSES and sizes.min() >= UNASKED_CLASS):
        notes.append("Its classes are too small to be used unasked; --label uses them.")
        return None, schema
    classes: tuple[Cell, ...] = tuple(None if pd.isna(name) else name for name in names.tolist())
    held_out = sum(len(block.values) for block in blocks) - len(codes)
    # Only training rows need a class, and they come first.
    labels = np.concatenate([codes, np.zeros(held_out, codes.dtype)])
    return labels, replace(schema, label=reading.label or "label", classes=classes)
