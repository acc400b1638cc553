"""What every modality does to make a data set: the split, its checks and its fingerprint."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmd.disclosure import Disclosure
from studies.data.dataset import Dataset
from studies.data.read_options import MIN_PEOPLE, ReadOptions
from studies.data.schema import FEW_VALUES, Column, Schema
from studies.data.splits import Indices, split
from studies.errors import InputError

MAX_CLASSES = 1_000
FEWEST_OF_A_CLASS = 8  # The model of a smaller class would be those people.
MOST_COPIES = 20  # A row with more is common, and no accident of saving.


@dataclass
class Assembly:
    """All rows of the data. Call `split`, protects the training rows, then `finish`."""

    values: NDArray[Any]
    given: Indices
    """Each row's index in `SPLITS`, as its source has it."""
    labels: Indices | None
    schema: Schema
    reading: ReadOptions
    origin: str
    notes: list[str]
    unit: str = "rows"

    def split(
        self,
        *,
        repeats: bool = False,
        people: Indices | None = None,
        personal: bool = True,
        classes_final: bool = True,
    ) -> None:
        """`repeats` says that equal rows may be chance, and `people` whose each row is."""
        if classes_final:
            self.check_classes()
        values, labels, seed = self.values, self.labels, self.reading.split_seed
        divided = split(
            values,
            self.given,
            origin=self.origin,
            seed=seed,
            labels=labels,
            table=repeats,
            people=people,
        )
        self.rows, self._as_read = divided.rows, (self.schema, values, labels)
        self.notes += divided.notes
        if people is None:
            people = _copies_as_people(values, divided.copies, self.schema.columns)
        self.everyone = Disclosure(people, self.reading.min_people if personal else 1)
        if personal:
            _require_people(self.disclosure, self.origin, self.notes)

    @property
    def disclosure(self) -> Disclosure:
        """Of the training rows."""
        return self.everyone.of(self.rows["train"])

    def check_classes(self, way_out: str = "leave out --label") -> None:
        if self.labels is None:
            return
        schema = self.schema
        sizes = np.bincount(self.labels[self.given == 0], minlength=len(schema.classes))
        if len(sizes) > MAX_CLASSES:
            raise InputError(
                f"a label may have {MAX_CLASSES:,} classes, but {schema.label!r} in {self.origin} "
                f"has {len(sizes):,}; {way_out}"
            )
        if sizes.min() < FEWEST_OF_A_CLASS:
            name = schema.classes[sizes.argmin()]
            raise InputError(
                f"each class needs {FEWEST_OF_A_CLASS} {self.unit}, but {schema.label}="
                f"{'' if name is None else name} in {self.origin} has {sizes.min()}; drop it, or "
                f"{way_out}"
            )

    def finish(self, train: NDArray[Any], **fields: Any) -> Dataset:
        """`fields` are the data set's others."""
        labels, origin = (
            None if self.labels is None else self.labels[self.rows["train"]],
            self.origin,
        )
        if labels is not None and len(np.unique(labels)) < len(self.schema.classes):
            raise InputError(f"a class of {origin} is copies of a few rows; leave out --label")
        if all(np.array_equal(row, train[0], equal_nan=True) for row in train):
            raise InputError(f"all training {self.unit} of {origin} are the same; give varied data")
        if self.reading.rules and not self.schema.columns:
            raise InputError(f"--rule is for tables, but {origin} is not one")
        return Dataset(
            train=train,
            validation=self.values[self.rows["validation"]],
            test=self.values[self.rows["test"]],
            fingerprint=_fingerprint(*self._as_read, self.rows),
            schema=self.schema,
            disclosure=self.disclosure,
            labels=labels,
            rows=self.rows["train"],
            notes=self.notes,
            **fields,
        )


def _copies_as_people(
    values: NDArray[Any], copies: Indices, columns: tuple[Column, ...]
) -> Indices:
    """A measured row that was saved twice is one person. Rows of categories repeat by nature."""
    alone, sizes = len(copies) + np.arange(len(copies)), np.bincount(copies)
    if sizes.max() == 1:
        return copies
    measured = not columns or any(
        not column.categories and len(pd.unique(cells)) > FEW_VALUES
        for column, cells in zip(columns, values.T, strict=True)
    )
    return np.where(measured & (sizes[copies] <= MOST_COPIES), copies, alone)


def _require_people(disclosure: Disclosure, origin: str, notes: list[str]) -> None:
    if (count := len(disclosure.firsts)) < (least := disclosure.least):
        raise InputError(
            f"--min-people is {least}, but the training rows of {origin} are of {count}; lower it"
        )
    if least < MIN_PEOPLE:
        notes.append(f"With --min-people {least}, the model and its samples hold real values.")
    else:
        notes.append(
            f"Values that fewer than {least} people share are pooled; --min-people 1 keeps them."
        )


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
