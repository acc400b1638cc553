"""All rows of a long table, as two bytes a cell, for a net to train on.

A random part has said what the columns are, and has given the held-out rows. The source is now
read again, a block at a time, and each cell becomes its finest level.
"""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mmd.transforms.levels import Levels
from mmd.transforms.rules import Rules
from mmd.transforms.table import TableTransform
from studies.data.dataset import Dataset, LongTable
from studies.data.schema import Column, Schema
from studies.modalities.assembly import MOST_COPIES
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.people import spelt_alike
from studies.modalities.tables.raw_table import CellError, RawTable, Whole
from studies.modalities.tables.rules import listed
from studies.modalities.tables.table import find, read_cells

MOST_MISFITS = 100  # In one column of a block, before the table is refused.
TEXT_PACE, TYPED_PACE = 2e6, 1e7  # Cells a second.
Codes = NDArray[np.int16]


class AllRows(LongTable):
    """`held_people` are the held-out rows' own names, in the column that the series is called."""

    def __init__(self, part: RawTable, held_people: pd.Series | None, own_rules: int) -> None:
        self.rows, self._blocks = part.whole or Whole(len(part.frame), lambda: iter([part]))
        self.seconds = self.rows * part.frame.shape[1] / (TYPED_PACE if part.typed else TEXT_PACE)
        self._held_people, self._own_rules = held_people, own_rules

    def read(self, dataset: Dataset, most: int) -> Dataset:
        coding, schema = copy.deepcopy(dataset.coding), dataset.schema
        assert isinstance(coding, TableTransform)
        levels = [*map(Levels.finest, coding.margins)]
        found, problems = coding.rules.rules[self._own_rules :], list[str]()
        # Pages of memory are only taken as they are written.
        codes, count = np.empty((min(most, self.rows), len(levels)), np.int16), 0
        held_out = _digests(_codes(np.concatenate([dataset.validation, dataset.test]), levels)[0])
        suspects, misfits = [], 0
        for block in self._chosen(most / self.rows):
            cells, readable = _cells(block, schema, problems)
            own, known = _codes(cells, levels)
            kept = np.flatnonzero(readable & known)
            misfits += len(cells) - len(kept)
            values = torch.from_numpy(cells[kept])
            found = [rule for rule in found if rule.holds(values).all()]
            own = own[kept[: len(codes) - count]]
            codes[count : count + len(own)] = own
            suspects.append(count + np.flatnonzero(pd.Index(_digests(own)).isin(held_out)))
            count += len(own)
        codes = _without_held_out(codes[:count], np.concatenate(suspects))

        before = listed(coding.rules.rules, schema.columns)
        coding.rules = Rules(coding.rules.rules[: self._own_rules] + found, len(levels))
        notes = [note for note in dataset.notes if note not in before]
        which = (
            "all that fit in --table-memory" if most < self.rows else "all that are not held out"
        )
        notes.append(f"The net itself trains on {len(codes):,} rows, which are {which}.")
        if misfits:
            example = problems[0] if problems else "such as a category or a gap that it has not"
            notes.append(f"Left out, as unlike the random part: {misfits:,} rows ({example}).")
        notes += listed(coding.rules.rules, schema.columns)
        return replace(dataset, codes=codes, coding=coding, notes=notes)

    def _chosen(self, share: float) -> Iterator[RawTable]:
        random, held = np.random.RandomState(0), self._held_people
        for block in self._blocks():
            frame = block.frame
            if share < 1:
                frame = frame[random.random_sample(len(frame)) < share]
            if held is not None:
                frame = frame[~spelt_alike(frame[held.name]).isin(held).to_numpy(bool)]
            if len(frame):
                yield replace(block, frame=frame)


def _cells(block: RawTable, schema: Schema, problems: list[str]) -> tuple[Cells, NDArray[np.bool_]]:
    """The cells, and the rows in which all can be read."""
    cells = np.empty((len(block.frame), len(schema.columns)), order="F")
    readable = np.ones(len(cells), bool)
    for index, column in enumerate(schema.columns):
        series = block.frame[find(column.name, block.frame.columns, block.origin)]
        which, distinct = pd.factorize(series, use_na_sentinel=False)
        examples = np.empty(len(distinct), np.intp)
        examples[which] = np.arange(len(which))
        values, read = _values(block, series.iloc[examples], column, schema, problems)
        cells[:, index], readable = values[which], readable & read[which]
    return cells, readable


def _values(
    block: RawTable, distinct: pd.Series, column: Column, schema: Schema, problems: list[str]
) -> tuple[Cells, NDArray[np.bool_]]:
    values, read = np.zeros(len(distinct)), np.ones(len(distinct), bool)
    alone = replace(schema, columns=(column,))
    while read.any():
        sheet = replace(block, frame=distinct[read].to_frame(), dialect=schema.dialect)
        try:
            values[read] = read_cells(sheet, alone)[0][:, 0]
            break
        except CellError as error:
            if (~read).sum() == MOST_MISFITS:
                raise
            read &= distinct.index.get_level_values(1) != error.number
            problems[:] = problems or [str(error).partition(";")[0]]
    return values, read


def _codes(cells: Cells, levels: list[Levels]) -> tuple[Codes, NDArray[np.bool_]]:
    """The levels, and the rows in which each is one that the model has."""
    codes, known = np.empty(cells.shape, np.int16), np.ones(len(cells), bool)
    for index, (own, column) in enumerate(zip(levels, cells.T, strict=True)):
        codes[:, index] = level = own.encode(torch.from_numpy(column)).numpy()
        known &= (own.shares > 0).numpy()[level]
    return codes, known


def _digests(codes: Codes) -> NDArray[Any]:
    weights = np.random.RandomState(0).randint(2**63, size=codes.shape[1], dtype=np.int64)
    return np.asarray(codes @ weights)


def _without_held_out(codes: Codes, suspects: NDArray[np.intp]) -> Codes:
    """`suspects` equal a held-out row. Where very many do, that row is common, and they stay.

    The last rows move into the gaps, so that nothing is copied whole.
    """
    _, which, copies = np.unique(_digests(codes[suspects]), return_inverse=True, return_counts=True)
    gone = suspects[copies[which] <= MOST_COPIES]
    end = len(codes) - len(gone)
    codes[gone[gone < end]] = codes[np.setdiff1d(np.arange(end, len(codes)), gone)]
    return codes[:end]
