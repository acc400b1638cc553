"""Images: folders of files, IDX files, and arrays in their shape. Pixels lie in [0, 1]."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmd.data_spec import PIXELS
from studies.data.read_options import ReadOptions
from studies.data.schema import Json, Schema
from studies.errors import InputError
from studies.modalities.arrays import Arrays
from studies.modalities.transfer import Output, Raw, ReadRequest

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


class Images(Arrays):
    kind = views = unit = "images"
    structure, suffixes, personal = PIXELS, (".png", ".npy", ""), False

    def read(self, request: ReadRequest) -> Sequence[Raw] | None:
        from studies.modalities.images.read import read_images

        return read_images(request)

    def readable_suffixes(self) -> list[str]:
        return []

    def holds(self, parts: Sequence[Any]) -> bool:
        from studies.modalities.arrays.read import holds_pictures

        return super().holds(parts) and all(map(holds_pictures, parts))

    def assemble(self, parts: Sequence[Any], reading: ReadOptions) -> Dataset:
        from studies.modalities.images.read import assemble_images

        return assemble_images(parts, reading)

    def restore(self, schema: Schema, values: NDArray[Any], seed: int) -> Any:
        white = {"uint8": 255, "bool": 1}.get(schema.dtype)
        return super().restore(schema, (values * white).round() if white else values, seed)

    def write(self, schema: Schema, output: Output) -> None:
        from studies.modalities.images.samples import write_images

        write_images(schema, output)

    def read_samples(self, path: Path, dataset: Dataset) -> NDArray[Any]:
        samples = super().read_samples(path, dataset)
        if samples.min() < 0 or samples.max() > 1:
            raise InputError(
                f"pixels must lie in [0, 1], but those in {path} run from {samples.min():g} to "
                f"{samples.max():g}; rescale them"
            )
        return samples

    def scorer(
        self,
        schema: Schema,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        people: int,
    ) -> Scorer:
        from mmd.metrics.image_scorer import ImageScorer

        return ImageScorer(coding, train, points, validation, schema.joint_window)

    def inspect(self, samples: SampleSet, missing: Tensor, excess: Tensor) -> Json:
        from studies.modalities.images.inspection import sheets

        return {"pictures": sheets(samples, missing, excess)}

    def checks(self, samples: SampleSet) -> list[Check]:
        from mmd.audit.appearance import of_images

        sets = samples.made, samples.points, samples.held_out
        return [of_images(*sets, samples.dataset.shape), *super().checks(samples)]

    def previewer(
        self, schema: Schema, coding: Transform, train: Tensor, disclosure: Disclosure
    ) -> Callable[[Model], bytes]:
        from studies.modalities.images.inspection import preview

        return preview

    def sheets(self, model: Callable[[], Model], examples: Path) -> dict[str, bytes]:
        from studies.modalities.images.inspection import sheets_without_data

        return sheets_without_data(model(), examples)
