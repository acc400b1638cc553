"""Arrays of numbers of any scale, from .npy and .npz files or from memory."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from studies.data.read_options import ReadOptions
from studies.data.schema import Json, Schema
from studies.modalities.base import Modality
from studies.modalities.transfer import Output, Pair, Raw, ReadRequest

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor

    from studies.data.dataset import Dataset
    from studies.modalities.sample_set import SampleSet
    from studies.modalities.sides import Side


class Arrays(Modality):
    kind = views = "array"
    suffixes: tuple[str, ...] = (".npy",)

    def read(self, request: ReadRequest) -> Sequence[Raw] | None:
        from studies.modalities.arrays.read import read_array

        return read_array(request)

    def readable_suffixes(self) -> list[str]:
        return [".npy", ".npz"]

    def holds(self, parts: Sequence[Raw]) -> bool:
        from studies.modalities.arrays.read import RawArray

        return isinstance(parts[0], RawArray)

    def assemble(self, parts: Sequence[Any], reading: ReadOptions) -> Dataset:
        from studies.modalities.arrays.assembly import assemble_array

        return assemble_array(parts, reading)

    def pair(self, pair: Pair, notes: list[str]) -> list[Side]:
        from studies.modalities.arrays.pairs import pair_arrays

        return pair_arrays([parts for parts, _ in pair], notes)

    def restore(self, schema: Schema, values: NDArray[Any], seed: int) -> Any:
        import torch

        array = values.astype(schema.dtype, copy=False).reshape(len(values), *schema.shape)
        return torch.from_numpy(array) if schema.container == "torch" else array

    def write(self, schema: Schema, output: Output) -> None:
        from studies.modalities.arrays.samples import write_array

        write_array(schema, output)

    def read_samples(self, path: Path, dataset: Dataset) -> NDArray[Any]:
        from studies.modalities.arrays.samples import read_samples

        return read_samples(path, dataset, self.unit)

    def inspect(self, samples: SampleSet, missing: Tensor, excess: Tensor) -> Json:
        from studies.modalities.arrays.inspection import views

        return views(samples, missing, excess)
