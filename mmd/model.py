"""A trained model: noise in, samples out. It is stored as safetensors, which hold no code."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.families.registry import family_named, family_of
from mmd.nets.mlp import seeded
from mmd.nets.parts import OURS, Parts
from mmd.transforms.base import Transform
from mmd.transforms.classes import Classes
from mmd.transforms.layouts import build_transform

FORMAT = 3
CALIBRATION_ELEMENTS = 2**21
CALIBRATION_ROWS = (16_384, 131_072)
CALIBRATION_SEED = 2


class Model(nn.Module):
    """A generative model, from `Trainer.model` or `Model.load`. Calling it maps noise to samples.

    Its family's `nets` make points of `shape`, which their `coding` turns into the data's values.
    """

    def __init__(
        self,
        recipe: Recipe,
        shape: Sequence[int],
        seed: int = 0,
        coding: Transform | None = None,
        classes: Classes | None = None,
        parts: Parts = OURS,
    ) -> None:
        super().__init__()
        self.recipe, self.shape, self.parts = recipe, tuple(shape), parts
        nets_type = family_of(recipe).nets_type()
        with seeded(seed):
            self.nets = nets_type(recipe, self.shape, coding or Transform(), classes, parts)
        self.noise_size = self.nets.noise_size

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def coding(self) -> Transform:
        return self.nets.coding

    @property
    def classes(self) -> Classes | None:
        return self.nets.classes

    def forward(self, noise: Tensor) -> Tensor:
        return self._values(self.nets(noise), noise)

    def sample(self, n: int, seed: int = 0, label: int | None = None) -> Tensor:
        """`n` samples on the model's device, all of class number `label` if that is given.

        Raises:
            ValueError: If `n` is below 1, or the model has no such class.
        """
        return torch.cat(list(self.sample_blocks(n, seed, label)))

    @torch.no_grad()
    def sample_blocks(
        self, count: int, seed: int = 0, label: int | None = None
    ) -> Iterator[Tensor]:
        """The same samples, a block at a time. Every device gets the same noise."""
        if count < 1:
            raise ValueError(f"the number of samples must be at least 1, got {count}")
        if label is not None and label not in range(self.classes.count if self.classes else 0):
            raise ValueError(f"the model has no class number {label}")
        random = torch.Generator().manual_seed(seed)
        block = self.coding.block_rows
        for start in range(0, count, block):
            noise = self._noise(block, min(block, count - start), random, label)
            yield self._values(self._evaluate(noise), noise)

    @torch.no_grad()
    def paths(self, count: int, steps: int, seed: int = 0) -> Tensor:
        """The points along `count` paths between two draws of the net's input, path by path."""
        noise = self._noise(2 * count, 2 * count, torch.Generator().manual_seed(seed))
        return self.nets.between(noise, torch.linspace(0, 1, steps, device=self.device)[:, None])

    @torch.no_grad()
    def calibrate(self) -> None:
        """Cut a table's columns anew, for the generator as it now is."""
        if self.coding.calibrates:
            fewest, most = CALIBRATION_ROWS
            rows = max(fewest, min(most, CALIBRATION_ELEMENTS // self.shape[0]))
            noise = self._noise(rows, rows, torch.Generator().manual_seed(CALIBRATION_SEED))
            self.coding.calibrate(self._evaluate(noise).nan_to_num_())

    def to_bytes(self, notes: Mapping[str, str] | None = None) -> bytes:
        """The content of a model file, with `notes` added to its metadata."""
        about = {
            "format": FORMAT,
            "recipe": asdict(self.recipe),
            "shape": self.shape,
            "coding": self.coding.layout(),
            "classes": self.classes and [self.classes.count, self.classes.column],
            "own_generator": self.parts.generator is not None,
        }
        tensors = {name: t.cpu().contiguous().clone() for name, t in self.nets.state_dict().items()}
        return safetensors.torch.save(tensors, {**(notes or {}), "model": json.dumps(about)})

    @classmethod
    def load(cls, path: str | Path, parts: Parts = OURS) -> "Model":
        """Read a model file onto the CPU. One with a user's own generator needs that again.

        Raises:
            ValueError: If the file is no model, or is of a later format.
        """
        try:
            with safetensors.safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["model"])
                if about["format"] > FORMAT:
                    raise ValueError(
                        f"its format is {about['format']} and this release reads up to {FORMAT}"
                    )
                if about.get("own_generator") and parts.generator is None:
                    raise ValueError(
                        "its generator is the user's own, and a model file holds no code; open "
                        "it from Python, with tuner.load(RUN, generator=...)"
                    )
                fields = about["recipe"] | {"widths": tuple(about["recipe"]["widths"])}
                recipe = family_named(fields["space"]).recipe_type(**fields)
                classes = Classes(*about["classes"]) if about.get("classes") else None
                coding = build_transform(about.get("coding", {}))
                model = cls(recipe, about["shape"], 0, coding, classes, parts)
                model.nets.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (
            safetensors.SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} cannot be read as a model: {error}") from error
        return model.eval()

    def _noise(
        self, drawn: int, rows: int, random: torch.Generator, label: int | None = None
    ) -> Tensor:
        noise = torch.randn(drawn, self.noise_size, generator=random)[:rows]
        if self.classes is not None or self.nets.stratified:
            # Stratified, and in random order: each class and cluster gets its share of the rows.
            low, high = 1e-7, 1 - 1e-7
            if self.classes is not None and label is not None:
                low, high = self.classes.interval(label)
            strata = torch.randperm(rows, generator=random) + torch.special.ndtr(
                noise[:, -1].double()
            )
            noise[:, -1] = torch.special.ndtri(low + (high - low) * strata / rows)
        return noise.to(self.device)

    def _evaluate(self, noise: Tensor) -> Tensor:
        """The points, with any dropout or batch statistics of a user's generator turned off."""
        self.nets.generator.eval()
        blocks = [self.nets(part) for part in noise.split(self.nets.block_rows or len(noise))]
        self.nets.generator.train(self.training)
        return torch.cat(blocks) if len(blocks) > 1 else blocks[0]

    def _values(self, points: Tensor, noise: Tensor) -> Tensor:
        values: Tensor = self.coding(points)
        if self.classes is not None and self.classes.column is not None:
            values[:, self.classes.column] = self.classes(noise)
        return values
