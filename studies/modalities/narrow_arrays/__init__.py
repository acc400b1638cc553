"""Arrays with so few values in a row that they are modelled as tables of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mmd.data_spec import COLUMNS
from studies.data.read_options import ReadOptions
from studies.data.schema import Schema
from studies.modalities.arrays import Arrays
from studies.modalities.tables import Tables
from studies.modalities.transfer import Output

if TYPE_CHECKING:
    from studies.data.dataset import Dataset


class NarrowArrays(Arrays):
    structure, views, suffixes = COLUMNS, Tables.views, (".npy", *Tables.suffixes)
    inspect, scorer, real_rows = Tables().inspect, Tables().scorer, Tables().real_rows
    checks = Tables().checks

    def holds(self, parts: Sequence[Any]) -> bool:
        from studies.modalities.arrays.read import NARROW

        return super().holds(parts) and parts[0].values[0].size <= NARROW

    def assemble(self, parts: Sequence[Any], reading: ReadOptions) -> Dataset:
        from studies.modalities.narrow_arrays.assembly import assemble_narrow

        return assemble_narrow(parts, reading)

    def write(self, schema: Schema, output: Output) -> None:
        (Arrays() if output.suffix in Arrays.suffixes else Tables()).write(schema, output)
