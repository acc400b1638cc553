"""Tables as people save them: files to cells of text, text to values, and samples back again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmd.data_spec import COLUMNS
from studies.data.read_options import ReadOptions
from studies.data.schema import Column, Json, Schema
from studies.modalities.base import Modality
from studies.modalities.transfer import Filling, Output, Pair, Raw, ReadRequest

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from mmd.audit.checks import Check
    from mmd.metrics.scorer import Scorer
    from mmd.transforms.base import Transform
    from studies.data.dataset import Dataset
    from studies.modalities.sample_set import SampleSet
    from studies.modalities.sides import Side


class Tables(Modality):
    kind = views = "table"
    structure, size = COLUMNS, "{columns:,} columns"
    suffixes: tuple[str, ...] = (".csv", ".tsv", ".parquet", ".xlsx")
    unused_options = ("real_images", "image_size")

    def read(self, request: ReadRequest) -> Sequence[Raw] | None:
        from studies.modalities.tables.files import read_raw

        return read_raw(request)

    def readable_suffixes(self) -> list[str]:
        from studies.modalities.tables.files import READERS

        return [*READERS]

    def holds(self, parts: Sequence[Raw]) -> bool:
        from studies.modalities.tables.raw_table import RawTable

        return isinstance(parts[0], RawTable)

    def assemble(self, parts: Sequence[Any], reading: ReadOptions) -> Dataset:
        from studies.modalities.tables.assembly import assemble_table

        return assemble_table(parts, reading)

    def pair(self, pair: Pair, notes: list[str]) -> list[Side]:
        from studies.modalities.tables.pairs import pair_tables

        return pair_tables([parts[0] for parts, _ in pair], [one for _, one in pair], notes)

    def restore(self, schema: Schema, values: NDArray[Any], seed: int) -> Any:
        from studies.modalities.tables.samples import as_frame

        return as_frame(schema, values, seed)

    def write(self, schema: Schema, output: Output) -> None:
        from studies.modalities.tables.samples import write_table

        write_table(schema, output)

    def read_samples(self, path: Path, dataset: Dataset) -> NDArray[Any]:
        from studies.modalities.tables.samples import read_samples

        return read_samples(path, dataset)

    def inspect(self, samples: SampleSet, missing: Tensor, excess: Tensor) -> Json:
        from studies.modalities.tables.inspection import views

        return views(samples, missing, excess)

    def checks(self, samples: SampleSet) -> list[Check]:
        from studies.modalities.tables.checks import checks

        return checks(samples)

    def scorer(
        self,
        schema: Schema,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        people: int,
    ) -> Scorer:
        from mmd.metrics.table_scorer import TableScorer

        return TableScorer(coding, train, points, validation, people, schema.joint_window)

    def fill(self, schema: Schema, data: Any, request: Filling) -> Any:
        from studies.modalities.tables.filling import fill

        return fill(schema, data, request)

    def named_columns(self, schema: Schema) -> tuple[Column, ...]:
        return schema.columns

    def real_rows(self, samples: Callable[[], SampleSet]) -> Json:
        from studies.modalities.tables.inspection import real_rows

        return real_rows(samples())
