"""A run's model together with the form of its data, so that samples look like what was given."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mmd import Model
from studies.errors import InputError, suggestion
from studies.forms import Cell, Column, Form
from tuner.folder import write

RAREST = 1e-4  # The least share of rows that a condition may have to be drawn by rejection.
PATIENCE = 200_000  # Rows that are drawn before that share is judged.


class Synthesiser:
    """`net` is the torch module, and `form` says what its outputs stand for."""

    def __init__(self, net: Model, form: Form) -> None:
        self.net, self.form = net, form

    def __repr__(self) -> str:
        return f"<Synthesiser of {self.form.unit}, by the {self.net.recipe.name} recipe>"

    def sample(self, count: int, seed: int = 0, where: Mapping[Any, Any] | None = None) -> Any:
        """A data frame, an array or a tensor, as the data was. `where` maps columns to values."""
        values = np.concatenate(list(self.blocks(count, seed, where)))
        if self.form.kind == "table":
            from studies.tables.restoring import restore

            return restore(self.form.columns, values)
        if self.form.kind == "images" and self.form.dtype in ("uint8", "bool"):
            values = np.rint(values * (255 if self.form.dtype == "uint8" else 1))
        array = values.astype(self.form.dtype, copy=False).reshape(count, *self.form.shape)
        return torch.from_numpy(array) if self.form.container == "torch" else array

    def blocks(
        self, count: int, seed: int = 0, where: Mapping[Any, Any] | None = None
    ) -> Iterator[NDArray[Any]]:
        """The net's outputs. A class is drawn directly, and any other condition by rejection."""
        if count < 1:
            raise InputError(f"the number of samples must be at least 1, got {count}")
        label, cells = self._conditions(where or {})
        found = drawn = 0
        for block in self.net.sample_blocks(10**15 if cells else count, seed, label):
            values, drawn = block.cpu().numpy(), drawn + len(block)
            for index, cell in cells.items():
                own = values[:, index]
                values = values[np.isnan(own) if math.isnan(cell) else own == cell]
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

        write(Path(path), export(self.net, asdict(self.form)))

    def _conditions(self, where: Mapping[Any, Any]) -> tuple[int | None, dict[int, float]]:
        """The class that is asked for, and the cell that each other column must have."""
        form, label, cells = self.form, None, {}
        names = [str(column.name) for column in form.columns]
        if not (known := [*dict.fromkeys(names + [form.label] * bool(form.label))]) and where:
            raise InputError("this model knows no classes, so --where has none; train with --label")
        for name, value in where.items():
            name = known[_index(name, known, "--where names no column or label")]
            if name == form.label:
                label = _index(value, form.classes, f"{name} is never")
            else:
                cells[names.index(name)] = _cell(form.columns[names.index(name)], value)
        return label, cells


def _cell(column: Column, value: Any) -> float:
    if column.categories:
        return _index(value, column.categories, f"{column.name} is never")
    if value in ("", None):
        return math.nan
    try:
        if column.kind == "date":
            return float(np.datetime64(value, "us").astype(np.int64))
        if column.kind in ("number", "integer"):
            return float(value)
    except ValueError:
        example = "2024-12-31" if column.kind == "date" else "2.5"
        raise InputError(f"{column.name} needs a value such as {example}, got {value!r}") from None
    raise InputError(
        f"--where cannot ask for the {column.kind} {column.name}; choose another column"
    )


def _index(value: object, choices: tuple[Cell, ...] | list[str], complaint: str) -> int:
    """In any letter case. A missing value is spelt as nothing."""
    wanted, *spelt = ("" if one is None else str(one) for one in (value, *choices))
    for spell in (str, lambda text: text.strip().casefold().removesuffix(".0")):
        if spell(wanted) in (known := [*map(spell, spelt)]):
            return known.index(spell(wanted))
    raise InputError(f"{complaint} {wanted!r}; {suggestion(wanted, spelt)}")
