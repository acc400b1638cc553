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

from mmd.disclosure import Disclosure
from mmd.transforms.base import RangeTransform, TableTransform, Transform
from studies.data.dataset import Dataset
from studies.data.read_options import MAX_PIXELS, NO_GROUP, NO_LABEL, ReadOptions
from studies.data.schema import Cell, Schema
from studies.data.splits import Indices, split, subsample
from studies.errors import InputError
from studies.modalities import protection
from studies.modalities.array_files import RawArray, holds_pictures, picture_axes, refuse
from studies.modalities.protection import FEWEST_OF_A_CLASS
from studies.modalities.tables.describing import describe
from studies.modalities.tables.files import from_frame
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.raw_table import RawTable, most_rows
from studies.modalities.tables.table import find, read_table, require_variety

NARROW = 128  # Values in a row, up to which an array is modelled as a table.
MOST_POINT_VALUES = 2**25  # Of a table's training rows, once its categories are spread out.
MAX_CATEGORIES = 10_000
MAX_CLASSES = 1_000
UNASKED_CLASS = 25  # Images' classes are used unasked where each has this many.
RARE_CLASS = 100


def from_sheets(sheets: Sequence[tuple[int, RawTable]], reading: ReadOptions) -> Dataset:
    """Each sheet comes with the index of its split."""
    columns, cells, _ = table = read_table([sheet for _, sheet in sheets], reading)
    first, notes = sheets[0][1], [note for _, sheet in sheets for note in sheet.notes]
    given = np.concatenate([np.full(len(sheet.frame), index) for index, sheet in sheets])
    people = protection.people_of(table, given == 0, reading, first.origin, notes)
    labels, label = None, ""
    if reading.label:
        names = [column.name for column in columns]
        column = names.index(name := find(reading.label, names, first.origin))
        # A category that no row has would leave a gap among the classes.
        used, labels = np.unique(cells[:, column].astype(np.intp), return_inverse=True)
        kept, label = tuple(columns[column].categories[code] for code in used), str(name)
        columns[column], cells[:, column] = replace(columns[column], categories=kept), labels
    schema = Schema(
        kind="table", container="pandas", columns=tuple(columns), label=label, dialect=first.dialect
    )
    return _assemble(cells, given, labels, schema, reading, first.origin, notes, people=people)


def from_blocks(
    blocks: Sequence[RawArray], reading: ReadOptions, container: str = "numpy"
) -> Dataset:
    first, notes = blocks[0], [note for block in blocks for note in block.notes]
    for block in blocks:
        if block.values.shape[1:] != first.values.shape[1:]:
            raise InputError(
                f"the rows of {first.origin} have shape {first.values.shape[1:]}, but those of "
                f"{block.origin} {block.values.shape[1:]}; give data of one kind"
            )
    schema = Schema(
        container=container, shape=first.values.shape[1:], dtype=first.values.dtype.name
    )
    given = np.concatenate([np.full(len(block.values), block.split) for block in blocks])
    labels, schema = _classes(blocks, schema, reading, notes)
    if all(map(holds_pictures, blocks)):
        sides = [schema.shape[axis] for axis in (picture_axes(schema.shape) or (0, 1))[:2]]
        if math.prod(sides) > MAX_PIXELS:
            raise InputError(
                f"an image may have {MAX_PIXELS:,} pixels (128x128), but those of {first.origin} "
                f"have {sides[1]}x{sides[0]}; shrink them, or give a folder, which is resized"
            )
        values = np.concatenate([as_pixels(block.values) for block in blocks])
        schema, known = replace(schema, levels=first.levels), first.pictures
        return _assemble(
            values, given, labels, schema, reading, first.origin, notes, known_images=known
        )
    schema = replace(schema, kind="array")
    if math.prod(schema.shape) > NARROW:
        for block in blocks:
            refuse(np.isnan(block.values), "no number", block.origin)
        values = np.concatenate([block.values for block in blocks])
        values = values.astype(np.result_type(values, np.float32), copy=False)
        return _assemble(values, given, labels, schema, reading, first.origin, notes)
    cells = np.concatenate([as_cells(block) for block in blocks])
    chosen = subsample(len(cells), most_rows(cells.shape[1], first.origin), first.origin, notes)
    sheet = from_frame(pd.DataFrame(cells[chosen]), first.origin)
    numbers = {str(index): "number" for index in range(cells.shape[1])}
    columns, cells, _ = read_table([sheet], ReadOptions(columns=numbers, group=NO_GROUP))
    schema, labels = (
        replace(schema, columns=tuple(columns)),
        None if labels is None else labels[chosen],
    )
    return _assemble(cells, given[chosen], labels, schema, reading, first.origin, notes)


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


def _assemble(
    values: NDArray[Any],
    given: Indices,
    labels: Indices | None,
    schema: Schema,
    reading: ReadOptions,
    origin: str,
    notes: list[str],
    *,
    people: Indices | None = None,
    known_images: bool = False,
) -> Dataset:
    if labels is not None and schema.kind != "table":
        _check_classes(labels[given == 0], schema, origin)
    table, seed = bool(schema.columns), reading.split_seed
    divided = split(
        values, given, origin=origin, seed=seed, labels=labels, table=table, people=people
    )
    rows, notes = divided.rows, notes + divided.notes
    if people is None:
        people = protection.copies_as_people(values, divided.copies, schema.columns)
    everyone = Disclosure(people, 1 if known_images else reading.min_people)
    if not known_images:
        protection.require_people(everyone.of(rows["train"]), origin, notes)

    as_read = schema, values, labels
    coding, pooled, label_column = Transform(), None, None
    if table:
        schema, values, pooled, coding = _coded_table(schema, values, everyone, given, rows, origin)
        if schema.kind == "table" and labels is not None:
            label_column = [str(column.name) for column in schema.columns].index(schema.label)
            labels = values[:, label_column].astype(np.intp)
            schema = replace(schema, classes=schema.columns[label_column].categories)
            _check_classes(labels[given == 0], schema, origin)
        kept = _affordable(coding, rows["train"], labels, notes)
        rows["train"], pooled = rows["train"][kept], pooled[kept]
    if labels is not None and len(np.unique(labels[rows["train"]])) < len(schema.classes):
        raise InputError(f"a class of {origin} is copies of a few rows; leave out --label")
    splits = {name: values[own] for name, own in rows.items()}
    train, disclosure = splits["train"], everyone.of(rows["train"])
    if not table:
        protection.protect_array(train, disclosure)
        if schema.kind == "array":
            coding = RangeTransform.fit(
                torch.from_numpy(train), whole=np.dtype(schema.dtype).kind != "f"
            )
    if all(np.array_equal(row, train[0], equal_nan=True) for row in train):
        raise InputError(f"all training {schema.unit} of {origin} are the same; give varied data")
    shows_images = known_images if reading.real_images is None else reading.real_images
    if schema.kind == "images" and not known_images and reading.real_images is None:
        notes.append("It is modelled as images, but may be none; --real-images shows real ones.")
    return Dataset(
        **splits,
        fingerprint=_fingerprint(*as_read, rows),
        schema=schema,
        disclosure=disclosure,
        pooled=pooled,
        shows_images=shows_images,
        coding=coding,
        labels=None if labels is None else labels[rows["train"]],
        label_column=label_column,
        notes=notes,
    )


def _coded_table(
    schema: Schema,
    cells: Cells,
    disclosure: Disclosure,
    given: Indices,
    rows: dict[str, Indices],
    origin: str,
) -> tuple[Schema, Cells, Cells, TableTransform]:
    """With its cells and its pooled training rows, to which alone the coding is fitted."""
    columns, cells, pooled, kinds = protection.protect_table(
        [*schema.columns], cells, disclosure, given == 0, rows["train"], schema.label
    )
    for column in columns:
        if len(column.categories) > MAX_CATEGORIES + (None in column.categories[-1:]):
            raise InputError(
                f"a column may have {MAX_CATEGORIES:,} categories, but {column.name!r} in {origin} "
                f'has {len(column.categories):,}; take it for an "identifier", or "ignore" it'
            )
    require_variety(columns, pooled, origin, "lower --min-people, which has pooled all that varies")
    schema = replace(schema, columns=tuple(map(describe, columns, pooled.T)))
    return schema, cells, pooled, TableTransform.fit(torch.from_numpy(pooled), kinds)


def _affordable(
    coding: TableTransform, train: Indices, labels: Indices | None, notes: list[str]
) -> Indices:
    """The positions of the training rows that the net sees."""
    kept = np.arange(min(len(train), MOST_POINT_VALUES // sum(coding.sizes)))
    if len(kept) < len(train):
        notes.append(f"The columns' shapes are fitted to {len(train):,} rows, the net to fewer.")
        if labels is not None:  # A rare class keeps all of its rows.
            own = labels[train]
            kept = np.union1d(kept, np.flatnonzero(np.bincount(own)[own] < RARE_CLASS))
    return kept


def _fingerprint(
    schema: Schema, values: NDArray[Any], labels: Indices | None, rows: dict[str, Indices]
) -> str:
    """Of the data as it was read and split, before anything was pooled."""
    names = [one.name for one in schema.columns]
    if schema.dialect.separator:  # A header that is marked as a comment names the same data.
        names = [str(name).removeprefix("# ") for name in names]
    categories = [one.categories for one in schema.columns]
    digest = hashlib.sha256(repr([*zip(names, categories, strict=True)]).encode())
    parts = [(values, own) for own in rows.values()]
    for source, own in parts + ([] if labels is None else [(labels, rows["train"])]):
        digest.update(repr((len(own), *source.shape[1:])).encode())
        for block in np.array_split(own, 1 + len(own) // 1_000):
            digest.update(np.ascontiguousarray(source[block]).data)
    return digest.hexdigest()[:16]


def _check_classes(labels: Indices, schema: Schema, origin: str) -> None:
    sizes = np.bincount(labels, minlength=len(schema.classes))
    way_out = "leave out --label" + " (--where works without it)" * (schema.kind == "table")
    if len(sizes) > MAX_CLASSES:
        raise InputError(
            f"a label may have {MAX_CLASSES:,} classes, but {schema.label!r} in {origin} has "
            f"{len(sizes):,}; {way_out}"
        )
    if sizes.min() < FEWEST_OF_A_CLASS:
        name = schema.classes[sizes.argmin()]
        raise InputError(
            f"each class needs {FEWEST_OF_A_CLASS} {schema.unit}, but {schema.label}="
            f"{'' if name is None else name} in {origin} has {sizes.min()}; drop it, or {way_out}"
        )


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
