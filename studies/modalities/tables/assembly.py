"""From raw tables to a data set: whose the rows are, their classes, their pooling and coding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from mmd.transforms.table import TableTransform
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.data.schema import Column, Schema
from studies.data.splits import Indices
from studies.errors import InputError
from studies.modalities.assembly import Assembly
from studies.modalities.tables.describing import describe
from studies.modalities.tables.find_rules import rules_of
from studies.modalities.tables.long_table import AllRows
from studies.modalities.tables.people import People, spelt_alike
from studies.modalities.tables.protection import people_of, protect_table
from studies.modalities.tables.raw_table import RawTable
from studies.modalities.tables.table import find, read_table, require_variety

MOST_POINT_VALUES = 2**25  # Of a table's training rows, once its categories are spread out.
MAX_CATEGORIES = 10_000
RARE_CLASS = 100


def assemble_table(sheets: Sequence[RawTable], reading: ReadOptions) -> Dataset:
    columns, cells, _ = table = read_table(sheets, reading)
    first, notes = sheets[0], [note for sheet in sheets for note in sheet.notes]
    given = np.concatenate([np.full(len(sheet.frame), sheet.split) for sheet in sheets])
    people = people_of(table, given == 0, reading, first.origin, notes)
    labels, label, column = None, "", None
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
    assembly = Assembly(cells, given, labels, schema, reading, first.origin, notes)
    assembly.split(repeats=True, people=people, classes_final=False)
    train = assembly.rows["train"]
    lines = first.frame.index.append([sheet.frame.index for sheet in sheets[1:]])
    dataset = replace(finish_table(assembly, column, first.padded), lines=lines)
    if first.whole is None and len(dataset.train) == len(train):
        return dataset
    held = (
        _held_people(sheets, table.people, train) if table.people and people is not None else None
    )
    return replace(dataset, long=AllRows(first, held, len(reading.rules)))


def finish_table(
    table: Assembly,
    label_column: int | None = None,
    padded: Mapping[Any, Mapping[str, str]] | None = None,
) -> Dataset:
    """The coding is fitted to the pooled training rows alone."""
    schema, origin, train = table.schema, table.origin, table.rows["train"]
    columns, table.values, pooled, kinds = protect_table(
        [*schema.columns], table.values, table.everyone, table.given == 0, train, schema.label
    )
    for column in columns:
        if len(column.categories) > MAX_CATEGORIES + (None in column.categories[-1:]):
            raise InputError(
                f"a column may have {MAX_CATEGORIES:,} categories, but {column.name!r} in {origin} "
                f'has {len(column.categories):,}; take it for an "identifier", or "ignore" it'
            )
    require_variety(columns, pooled, origin, "lower --min-people, which has pooled all that varies")
    columns = [
        _with_padding(describe(one, cells), padded or {})
        for one, cells in zip(columns, pooled.T, strict=True)
    ]
    table.schema = replace(schema, columns=tuple(columns), joint_window=table.reading.joint_window)
    coding = TableTransform.fit(torch.from_numpy(pooled), kinds)
    coding.rules = rules_of(
        columns, table.values[train], table.disclosure, table.reading, table.notes
    )
    if label_column is not None:
        table.labels = table.values[:, label_column].astype(np.intp)
        table.schema = replace(table.schema, classes=columns[label_column].categories)
        table.check_classes("leave out --label (--where works without it)")
    kept = _affordable(coding, train, table.labels, table.notes)
    table.rows["train"] = train[kept]
    return table.finish(
        table.values[train[kept]], coding=coding, pooled=pooled[kept], label_column=label_column
    )


def _held_people(sheets: Sequence[RawTable], people: People, train: Indices) -> pd.Series:
    """The names of those who are not trained on. A blank or a `guest` is on both sides."""
    name = people.column
    parts = [one.frame.get(name, pd.Series(None, one.frame.index, object)) for one in sheets]
    names = spelt_alike(pd.concat(parts).rename(name))
    return names[~names.isin(names.iloc[train])].drop_duplicates()


def _with_padding(column: Column, padded: Mapping[Any, Mapping[str, str]]) -> Column:
    own = padded.get(column.name, {})
    kept = tuple(own[str(name)] for name in column.categories if name in own)
    return replace(column, spelling=replace(column.spelling, padded=kept))


def _affordable(
    coding: TableTransform, train: Indices, labels: Indices | None, notes: list[str]
) -> Indices:
    """The positions of the training rows that the net sees."""
    kept = np.arange(min(len(train), MOST_POINT_VALUES // sum(coding.sizes)))
    if len(kept) < len(train):
        notes.append(
            f"The columns' shapes are fitted to {len(train):,} rows, and {len(kept):,} are used."
        )
        if labels is not None:  # A rare class keeps all of its rows.
            own = labels[train]
            kept = np.union1d(kept, np.flatnonzero(np.bincount(own)[own] < RARE_CLASS))
    return kept
