"""A data set, split three ways."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.transforms.base import Transform
from studies.data.schema import Schema
from studies.data.splits import MIN_ROWS
from studies.errors import InputError


class LongTable(ABC):
    """The source of a data set that has more `rows` than the data set holds."""

    rows: int
    seconds: float
    """That reading them should take."""

    @abstractmethod
    def read(self, dataset: "Dataset", most: int) -> "Dataset":
        """With the `codes` of at most so many rows."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Trials see `train` and `validation`, and never `test`.

    Rows are images as float32 in [0, 1], an array's own values, or a table's float64 cells.
    """

    train: NDArray[Any]
    validation: NDArray[Any]
    test: NDArray[Any]
    fingerprint: str
    """A hash of the three splits, the same however their files were packed or named."""
    schema: Schema
    disclosure: Disclosure
    """Whose the training rows are."""
    pooled: NDArray[Any] | None = None
    """A table's training rows with only what enough people share. Views of the data show these."""
    shows_images: bool = False
    """Whether training images may be stored and shown."""
    coding: Transform = field(default_factory=Transform)
    labels: NDArray[np.intp] | None = None
    """Each training row's index in `schema.classes`."""
    label_column: int | None = None
    rows: NDArray[np.intp] | None = None
    """Each training row's number among those that were read, from 0."""
    lines: Sequence[tuple[str, Any]] | None = None
    """Of a table: the file and line of each row that was read."""
    long: LongTable | None = None
    codes: NDArray[np.int16] | None = None
    """All training rows of a long table, as each column's finest levels."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of how it was read."""

    @classmethod
    def from_pixels(
        cls,
        train: NDArray[np.uint8],
        validation: NDArray[np.uint8],
        test: NDArray[np.uint8],
        white: int = 255,
    ) -> "Dataset":
        digest = hashlib.sha256()
        splits = {"train": train, "validation": validation, "test": test}
        for name, pixels in splits.items():
            if len(pixels) < MIN_ROWS:
                raise InputError(
                    f"each split needs at least {MIN_ROWS} images, but the {name} split has "
                    f"{len(pixels)}; give more data"
                )
            if pixels.shape[1:] != train.shape[1:]:
                raise InputError(
                    f"all images need one size, but the training images are {train.shape[1:]} and "
                    f"the {name} images {pixels.shape[1:]}; use files of the same data set"
                )
            if np.array_equal(pixels.min(0), pixels.max(0)):
                raise InputError(f"all {len(pixels)} {name} images are the same; give varied data")
            digest.update(repr(pixels.shape).encode())
            digest.update(np.ascontiguousarray(pixels).data)
        scaled: dict[str, Any] = {
            name: np.divide(pixels, white, dtype=np.float32) for name, pixels in splits.items()
        }
        return cls(
            **scaled,
            fingerprint=digest.hexdigest()[:16],
            schema=Schema(shape=train.shape[1:]),
            disclosure=Disclosure.unprotected(len(train)),
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.shape[1:]

    @cached_property
    def points(self) -> Tensor:
        """The training rows as the nets see them."""
        return self.coding.encode(torch.from_numpy(self.train))

    def place(self, row: int) -> str:
        """Where a training row is in the user's data."""
        if self.rows is None:
            return f"training row {row + 1:,}"
        if self.lines is None:
            return f"index {self.rows[row]:,}"
        origin, number = self.lines[self.rows[row]]
        return f"{origin.rpartition(', ')[2]} {number}"

    def outline(self) -> dict[str, Any]:
        """Its kind and its sizes."""
        schema, splits = self.schema, (self.train, self.validation, self.test)
        outline = {"kind": schema.kind, "shape": schema.shape, "splits": [*map(len, splits)]}
        return outline | ({"columns": len(schema.columns)} if schema.columns else {})
