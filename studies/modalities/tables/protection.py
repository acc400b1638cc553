"""A table under the rule of disclosure, before any model or view is made of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from mmd.disclosure import Disclosure
from mmd.transforms.columns import ColumnSpec
from studies.data.read_options import ReadOptions
from studies.data.schema import Column
from studies.data.splits import FEWEST_PEOPLE, Indices
from studies.errors import InputError
from studies.modalities.assembly import FEWEST_OF_A_CLASS
from studies.modalities.tables.parsing import Cells
from studies.modalities.tables.pooling import pool_categories, pool_numbers
from studies.modalities.tables.table import Table


class Protected(NamedTuple):
    columns: list[Column]
    cells: Cells
    """Of all rows, with rare categories pooled."""
    pooled: Cells
    """Of the training rows, with rare numbers pooled too."""
    kinds: list[ColumnSpec]


def people_of(
    table: Table, known: NDArray[np.bool_], reading: ReadOptions, origin: str, notes: list[str]
) -> Indices | None:
    """Each row's person, if the `known` rows are of enough people to be split by them."""
    if (people := table.people) is None:
        return None
    count, name = people.count(known), people.column
    if count >= FEWEST_PEOPLE:
        notes.append(
            f"Rows with the same {name} count as one person's, and stay in one split: {count:,} "
            "people. Order within a person is not modelled: each sample is a new person's one row."
            + " --group chooses another column, or none."
            * (not reading.group)
        )
        return people.codes
    own = pd.DataFrame(table.cells[known]).groupby(people.codes[known]).nunique(dropna=False).max()
    personal = any(
        most == 1 and pd.Series(table.cells[known, i]).nunique() > 1 for i, most in own.items()
    )
    if reading.group or (personal and reading.min_people > 1):
        raise InputError(
            f"at least {FEWEST_PEOPLE} people are needed, but {name} in {origin} has {count}, so "
            "samples would be those people; give more data, or --group none to count rows instead"
        )
    notes.append(f"{name} has too few values to split by, so each row counts as a person.")
    return None


def protect_table(
    columns: list[Column],
    cells: Cells,
    disclosure: Disclosure,
    known: NDArray[np.bool_],
    train: Indices,
    label: str = "",
) -> Protected:
    """What people share is counted in the `known` rows. Means are of the `train` rows alone."""
    counted, trained = disclosure.of(known), disclosure.of(train)
    columns, by_column = [*columns], cells.T.copy()
    pooled, kinds = np.empty((len(columns), len(train))), []
    for index, (column, own) in enumerate(zip(columns, by_column, strict=True)):
        exact = None
        if column.categories:
            classes = str(column.name) == label and disclosure.least > 1
            least = max(disclosure.least, FEWEST_OF_A_CLASS * classes)
            rule = counted if least == counted.least else Disclosure(counted.people, least)
            column, own[:] = pool_categories(column, own, known, rule)
        pooled[index] = own[train]
        if not column.categories and disclosure.least > 1:
            exact = torch.from_numpy(counted.shared_values(own[known]))
            column, pooled[index] = pool_numbers(column, own[train], exact.numpy(), trained)
        columns[index] = column
        kinds.append(ColumnSpec(len(column.categories), column.scale, column.step, exact))
    return Protected(columns, by_column.T, np.ascontiguousarray(pooled.T), kinds)
