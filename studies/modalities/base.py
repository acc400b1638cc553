"""The interface of a modality: a kind of data, from reading it to writing samples of it.

`status` reads a modality's attributes, so each method imports what it needs when it is called.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmd.data_spec import VALUES
from studies.data.read_options import ReadOptions
from studies.data.schema import Column, Json, Schema
from studies.errors import InputError
from studies.modalities.transfer import Filling, Output, Pair, Raw, ReadRequest

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from mmd import Model
    from mmd.audit.checks import Check
    from mmd.disclosure import Disclosure
    from mmd.metrics.scorer import Scorer
    from mmd.transforms.base import Transform
    from studies.data.dataset import Dataset
    from studies.modalities.sample_set import SampleSet
    from studies.modalities.sides import Side


class Modality(ABC):
    kind: str
    """Stored in its schemas. Those of one kind with and without columns may be two modalities."""
    structure = VALUES
    """What model families and metrics are told."""
    views: str
    """The name of its template in the report."""
    unit, size = "rows", "shape {shape}"
    """Its word for samples, and for the size of one, from the fields of `Dataset.outline`."""
    suffixes: tuple[str, ...]
    """Of the files that samples can go to, the usual one first. An empty one is a folder."""
    unused_options: tuple[str, ...] = (
        *("group", "header", "encoding", "decimal", "date_order"),
        *("rules", "drop_rules", "find_rules", "table_memory"),
    )
    personal = True
    """Whether `min_people` changes its models, and what their scores mean."""

    @abstractmethod
    def read(self, request: ReadRequest) -> Sequence[Raw] | None:
        """None if that source is another modality's to read."""

    @abstractmethod
    def readable_suffixes(self) -> list[str]: ...

    @abstractmethod
    def holds(self, parts: Sequence[Raw]) -> bool:
        """Whether what was read, by any modality, is of this one."""

    @abstractmethod
    def assemble(self, parts: Sequence[Any], reading: ReadOptions) -> Dataset:
        """Parts that it `holds`, split three ways and under the rule of disclosure."""

    @abstractmethod
    def pair(self, pair: Pair, notes: list[str]) -> list[Side]:
        """Two sources that it `holds`, as points of one space, for `compare`."""

    @abstractmethod
    def restore(self, schema: Schema, values: NDArray[Any], seed: int) -> Any:
        """A model's outputs, in the type and shape that the data had."""

    @abstractmethod
    def write(self, schema: Schema, output: Output) -> None:
        """The same as a file, in flat memory."""

    @abstractmethod
    def read_samples(self, path: Path, dataset: Dataset) -> NDArray[Any]:
        """Any generator's samples, as a model's outputs."""

    @abstractmethod
    def inspect(self, samples: SampleSet, missing: Tensor, excess: Tensor) -> Json:
        """The report's views. `missing` are real and `excess` made, in the witness's order."""

    def checks(self, samples: SampleSet) -> list[Check]:
        """Those that only this kind of data has."""
        from mmd.audit.usefulness import of_points

        return [of_points(samples.made, samples.points, samples.held_out)]

    def scorer(
        self,
        schema: Schema,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        people: int,
    ) -> Scorer:
        from mmd.metrics.scorer import Scorer

        return Scorer(coding, train, points, validation, self.structure)

    def previewer(
        self, schema: Schema, coding: Transform, train: Tensor, disclosure: Disclosure
    ) -> Callable[[Model], bytes]:
        """Gives a PNG file of a model in training, for the dashboard and the report."""
        from studies.modalities.scatter import ScatterPreview

        return ScatterPreview(coding, train, disclosure)

    def fill(self, schema: Schema, data: Any, request: Filling) -> Any:
        """A copy of the data with its empty cells filled: in memory, or in the request's file."""
        raise InputError(f"only a table's model can fill cells, and this is one of {self.unit}")

    def named_columns(self, schema: Schema) -> tuple[Column, ...]:
        """Those that the user knows by name."""
        return ()

    def sheets(self, model: Callable[[], Model], examples: Path) -> dict[str, bytes]:
        """Pictures for a report that has neither an inspection nor the data."""
        return {}

    def real_rows(self, samples: Callable[[], SampleSet]) -> Json:
        """What `report --real-rows` adds. It is never stored."""
        return {}
