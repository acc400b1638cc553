"""A run's model together with the form of its data, so that samples look like what was given."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmd import Model
from studies.data.schema import Column, Schema
from studies.errors import InputError
from tuner.conditions import conditions, meets
from tuner.storage.folder import RunFolder, write
from tuner.storage.inputs import refuse_to_replace_input

RAREST = 1e-4  # The least share of rows that a condition may have to be drawn by rejection.
PATIENCE = 200_000  # Rows that are drawn before that share is judged.


class Synthesiser:
    """`net` is the torch module, and `schema` says what its outputs stand for."""

    def __init__(self, net: Model, schema: Schema, folder: RunFolder) -> None:
        self.net, self.schema, self.folder = net, schema, folder

    def __repr__(self) -> str:
        return f"<Synthesiser of {self.schema.unit}, by the {self.net.recipe.name} recipe>"

    def sample(self, n: int, seed: int = 0, where: Mapping[Any, Any] | None = None) -> Any:
        """A data frame, an array or a tensor, as the data was. `where` maps columns to values."""
        values = np.concatenate(list(self.blocks(n, seed, where)))
        if self.schema.kind == "table":
            from studies.modalities.tables.dtypes import as_given
            from studies.modalities.tables.restoring import restore

            frame = restore(columns := self.columns(n, seed), values)
            for column in filter(lambda column: column.holder, columns):
                frame[column.name] = as_given(column, frame[column.name])
            return frame
        if self.schema.kind == "images" and self.schema.dtype in ("uint8", "bool"):
            values = np.rint(values * (255 if self.schema.dtype == "uint8" else 1))
        array = values.astype(self.schema.dtype, copy=False).reshape(n, *self.schema.shape)
        return torch.from_numpy(array) if self.schema.container == "torch" else array

    def columns(self, count: int, seed: int) -> list[Column]:
        """A table's, with new identifiers that no other seed gives."""
        from studies.modalities.tables.new_identifiers import for_draw

        return [for_draw(column, count, seed) for column in self.schema.columns]

    def blocks(
        self, count: int, seed: int = 0, where: Mapping[Any, Any] | None = None
    ) -> Iterator[NDArray[Any]]:
        """The net's outputs. A class is drawn directly, and any other condition by rejection."""
        if count < 1:
            raise InputError(f"the number of samples must be at least 1, got {count}")
        label, cells = conditions(self.schema, where or {})
        found = drawn = 0
        for block in self.net.sample_blocks(10**15 if cells else count, seed, label):
            values, drawn = block.cpu().numpy(), drawn + len(block)
            for index, cell in cells.items():
                values = values[meets(self.schema.columns[index], values[:, index], cell)]
            values = values[: count - found]
            found += len(values)
            if len(values):
                yield values
            if found == count:
                return
            if drawn > PATIENCE and found < RAREST * drawn:
                raise InputError(
                    f"only {found} of {drawn:,} samples meet --where; ask for commoner values, or "
                    "train with that column as --label"
                )

    def export(self, path: str | Path) -> None:
        """Write a `torch.export` program that runs without this package."""
        from mmd.export import export

        refuse_to_replace_input(self.folder, path := Path(path))
        write(path, export(self.net, asdict(self.schema)))
