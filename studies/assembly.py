"""From what was read to a data set: its form, its classes, its split and its coding."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mmd.codings import Coding, Columns, Kind, Rescaling
from studies.arrays import Block, holds_pictures, refuse
from studies.dataset import Dataset
from studies.errors import InputError
from studies.forms import Cell, Form
from studies.reading import NO_LABEL, Reading
from studies.splits import Indices, split, subsample
from studies.tables.files import from_frame
from studies.tables.sheet import Sheet, most_rows
from studies.tables.table import find, read_table

NARROW = 128  # Values in a row, up to which an array is modelled as a table.
MOST_POINT_VALUES = 2**25  # Of a table's training rows, once its categories are spread out.
MAX_CLASSES = 1_000
FEWEST_OF_A_CLASS = 8  # Rows. The model of a smaller class would be those rows.
UNASKED_CLASS = 25  # Images' classes are used unasked where each has this many.
RARE_CLASS = 100


def from_sheets(sheets: Sequence[tuple[int, Sheet]], reading: Reading) -> Dataset:
    """Each sheet comes with the index of its split."""
    columns, cells = read_table([sheet for _, sheet in sheets], reading)
    origin, notes = sheets[0][1].origin, [note for _, sheet in sheets for note in sheet.notes]
    given = np.concatenate([np.full(len(sheet.frame), index) for index, sheet in sheets])
    form = Form(kind="table", container="pandas", columns=tuple(columns))
    labels = column = None
    if reading.label:
        names = [column.name for column in columns]
        column = names.index(name := find(reading.label, names, origin))
        # A category that no row has would leave a gap among the classes.
        used, labels = np.unique(cells[:, column].astype(np.intp), return_inverse=True)
        kept = tuple(columns[column].categories[code] for code in used)
        columns[column], cells[:, column] = replace(columns[column], categories=kept), labels
        form = replace(form, columns=tuple(columns), label=str(name), classes=kept)
    return _assemble(cells, given, labels, form, reading, origin, notes, column)


def from_blocks(blocks: Sequence[Block], reading: Reading, container: str = "numpy") -> Dataset:
    first, notes = blocks[0], [note for block in blocks for note in block.notes]
    for block in blocks:
        if block.values.shape[1:] != first.values.shape[1:]:
            raise InputError(
                f"the rows of {first.origin} have shape {first.values.shape[1:]}, but those of "
                f"{block.origin} {block.values.shape[1:]}; give data of one kind"
            )
    form = Form(container=container, shape=first.values.shape[1:], dtype=first.values.dtype.name)
    given = np.concatenate([np.full(len(block.values), block.split) for block in blocks])
    labels, form = _classes(blocks, form, reading, notes)
    if all(map(holds_pictures, blocks)):
        values = np.concatenate([as_pixels(block.values) for block in blocks])
        return _assemble(values, given, labels, form, reading, first.origin, notes)
    form = replace(form, kind="array")
    if math.prod(form.shape) > NARROW:
        for block in blocks:
            refuse(np.isnan(block.values), "no number", block.origin)
        values = np.concatenate([block.values for block in blocks])
        values = values.astype(np.result_type(values, np.float32), copy=False)
        return _assemble(values, given, labels, form, reading, first.origin, notes)
    cells = np.concatenate([as_cells(block) for block in blocks])
    chosen = subsample(len(cells), most_rows(cells.shape[1], first.origin), first.origin, notes)
    sheet = from_frame(pd.DataFrame(cells[chosen]), first.origin)
    numbers = Reading(columns={str(index): "number" for index in range(cells.shape[1])})
    columns, cells = read_table([sheet], numbers)
    form, labels = replace(form, columns=tuple(columns)), None if labels is None else labels[chosen]
    return _assemble(cells, given[chosen], labels, form, reading, first.origin, notes)


def _classes(
    blocks: Sequence[Block], form: Form, reading: Reading, notes: list[str]
) -> tuple[Indices | None, Form]:
    known = [block.labels for block in blocks if block.split == 0 and block.labels is not None]
    if reading.label.lower() == NO_LABEL or not (known or reading.label):
        return None, form
    if not known:
        raise InputError(
            f"{blocks[0].origin} has no classes for --label {reading.label}; they come from a "
            "table's column, an array in an .npz file, IDX label files or subfolders of images"
        )
    codes, names = pd.factorize(np.concatenate(known), sort=True, use_na_sentinel=False)
    sizes = np.bincount(codes)
    if not reading.label and not (1 < len(sizes) <= MAX_CLASSES and sizes.min() >= UNASKED_CLASS):
        notes.append("Its classes are too small to be used unasked; --label uses them.")
        return None, form
    classes: tuple[Cell, ...] = tuple(None if pd.isna(name) else name for name in names.tolist())
    held_out = sum(len(block.values) for block in blocks) - len(codes)
    # Only training rows need a class, and they come first.
    labels = np.concatenate([codes, np.zeros(held_out, codes.dtype)])
    return labels, replace(form, label=reading.label or "label", classes=classes)


def _assemble(
    values: NDArray[Any],
    given: Indices,
    labels: Indices | None,
    form: Form,
    reading: Reading,
    origin: str,
    notes: list[str],
    label_column: int | None = None,
) -> Dataset:
    if labels is not None:
        _check_classes(labels[given == 0], form, origin)
    table = bool(form.columns)
    divided = split(
        values, given, origin=origin, seed=reading.split_seed, labels=labels, table=table
    )
    rows, notes = divided.rows, notes + divided.notes
    if labels is not None and len(np.unique(labels[rows["train"]])) < len(form.classes):
        raise InputError(f"a class of {origin} is copies of a few rows; leave out --label")
    splits = {name: values[own] for name, own in rows.items()}
    train, coding = torch.from_numpy(splits["train"]), Coding()
    if table:
        kinds = [Kind(len(column.categories), column.scale, column.step) for column in form.columns]
        coding = Columns.fit(train, kinds)
        if len(train) > (most := MOST_POINT_VALUES // sum(coding.sizes)):
            notes.append(
                f"The columns' shapes are fitted to {len(train):,} rows, the net to fewer."
            )
            kept = np.arange(most)
            if labels is not None:  # A rare class keeps all of its rows.
                own = labels[rows["train"]]
                kept = np.union1d(kept, np.flatnonzero(np.bincount(own)[own] < RARE_CLASS))
            rows["train"], splits["train"] = rows["train"][kept], splits["train"][kept]
    elif form.kind == "array":
        coding = Rescaling.fit(train, whole=np.dtype(form.dtype).kind != "f")
    if all(np.array_equal(row, splits["train"][0], equal_nan=True) for row in splits["train"]):
        raise InputError(f"all training {form.unit} of {origin} are the same; give varied data")

    digest = hashlib.sha256(repr([(one.name, one.categories) for one in form.columns]).encode())
    for own in (*splits.values(), *([] if labels is None else [labels[rows["train"]]])):
        digest.update(repr(own.shape).encode())
        digest.update(own.data)
    return Dataset(
        **splits,
        fingerprint=digest.hexdigest()[:16],
        form=form,
        coding=coding,
        labels=None if labels is None else labels[rows["train"]],
        label_column=label_column,
        notes=notes,
    )


def _check_classes(labels: Indices, form: Form, origin: str) -> None:
    sizes = np.bincount(labels, minlength=len(form.classes))
    way_out = "leave out --label" + " (--where works without it)" * (form.kind == "table")
    if len(sizes) > MAX_CLASSES:
        raise InputError(
            f"a label may have {MAX_CLASSES:,} classes, but {form.label!r} in {origin} has "
            f"{len(sizes):,}; {way_out}"
        )
    if sizes.min() < FEWEST_OF_A_CLASS:
        name = form.classes[sizes.argmin()]
        raise InputError(
            f"each class needs {FEWEST_OF_A_CLASS} {form.unit}, but {form.label}="
            f"{'' if name is None else name} in {origin} has {sizes.min()}; drop it, or {way_out}"
        )


def as_pixels(values: NDArray[Any]) -> NDArray[np.float32]:
    pixels: NDArray[np.float32] = np.divide(
        values, 255 if values.dtype == np.uint8 else 1, dtype=np.float32
    )
    return pixels


def as_cells(block: Block) -> NDArray[Any]:
    values = block.values.reshape(len(block.values), -1)
    return values.astype(
        {"bool": "uint8", "float16": "float32"}.get(values.dtype.name, values.dtype)
    )
