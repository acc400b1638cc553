"""A trained model: noise in, samples out. It is stored as safetensors, which hold no code."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.nets.clusters import ClusteredNoise
from mmd.nets.low_rank_noise import LowRankClusteredNoise
from mmd.nets.mlp import MLP, BoundedMLP, ResidualMLP, seeded
from mmd.nets.parts import OURS, Parts
from mmd.transforms.base import TableTransform, Transform, build_transform
from mmd.transforms.classes import Classes

FORMAT = 3
SAMPLE_BLOCK = 2_000
TABLE_BLOCK = 16_000  # Each column is decoded apart, which only long blocks repay.
CACHED_ROWS = 500
DECODER_LAYERS = 3
CALIBRATION_ELEMENTS = 2**21
CALIBRATION_ROWS = (16_384, 131_072)
CALIBRATION_SEED = 2


class Model(nn.Module):
    """The MMD net, `generator`, and the `decoder` that follows it when it was trained on codes.

    They make points of `shape`, which `coding` turns into the data's own values.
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
        self.coding, self.classes = coding or Transform(), classes
        latent, dimensions = recipe.latent_size, math.prod(shape)
        class_count = classes.count if classes else 0
        clusters = max(recipe.clusters, class_count)
        self.generator: MLP
        self.decoder: BoundedMLP | None = None
        with seeded(seed):
            if recipe.space == "data":
                sizes = [latent + class_count, *recipe.widths, dimensions]
                self.generator = BoundedMLP(sizes, recipe.activation, parts.generator)
                self.noise_size = latent + bool(classes)
                return
            if recipe.space == "code":
                # The decoder comes first, so that its weights do not depend on the generator's.
                widths = [recipe.decoder_width] * DECODER_LAYERS
                self.decoder = BoundedMLP([latent, *widths, dimensions], "relu")
                size, noise = latent, ClusteredNoise(clusters, latent)
            else:
                size, noise = dimensions, LowRankClusteredNoise(clusters, dimensions, recipe.spread)
            sizes = [size, *recipe.widths, size]
            self.generator = ResidualMLP(sizes, recipe.activation, noise, parts.generator)
            self.noise_size = noise.input_size

    @property
    def device(self) -> torch.device:
        return self.generator.output.weight.device

    def generate(self, noise: Tensor) -> Tensor:
        """The MMD net's outputs, from standard normal noise of (M, noise_size)."""
        if self.classes is not None and self.recipe.space == "data":
            noise = torch.cat([noise[:, :-1], self.classes.one_hot(self.classes(noise))], 1)
        outputs: Tensor = self.generator(noise)
        return outputs

    def forward(self, noise: Tensor) -> Tensor:
        return self._values(self._points(noise), noise)

    def sample(self, n: int, seed: int = 0, label: int | None = None) -> Tensor:
        """`n` samples on the model's device, all of class number `label` if that is given."""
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
        block = TABLE_BLOCK if isinstance(self.coding, TableTransform) else SAMPLE_BLOCK
        for start in range(0, count, block):
            noise = self._noise(block, min(block, count - start), random, label)
            yield self._values(self._evaluate(noise), noise)

    @torch.no_grad()
    def paths(self, count: int, steps: int, seed: int = 0) -> Tensor:
        """The points along `count` paths between two draws of the net's input, path by path."""
        noise = self._noise(2 * count, 2 * count, torch.Generator().manual_seed(seed))
        shares = torch.linspace(0, 1, steps, device=self.device)[:, None]
        if isinstance(self.generator, ResidualMLP):
            # After the clusters, since the noise that picks one would jump among them all.
            start, end = self.generator.noise(noise)[:, None].chunk(2)
            return self._decoded(self.generator.corrected(start.lerp(end, shares).flatten(0, 1)))
        # Along an arc, on which every point is standard normal. A line would pass near the mean.
        (start, end), angles = noise[:, None].chunk(2), shares * math.pi / 2
        between = start * angles.cos() + end * angles.sin()
        if self.classes is not None:
            between[..., -1] = start[..., -1]
        return self._points(between.flatten(0, 1))

    @torch.no_grad()
    def calibrate(self) -> None:
        """Cut a table's columns anew, for the generator as it now is."""
        if isinstance(self.coding, TableTransform):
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
        tensors = {name: t.cpu().contiguous().clone() for name, t in self.state_dict().items()}
        return safetensors.torch.save(tensors, {**(notes or {}), "model": json.dumps(about)})

    @classmethod
    def load(cls, path: str | Path, parts: Parts = OURS) -> "Model":
        """Read a model file onto the CPU. One with a user's own generator needs that again."""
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
                recipe = Recipe(**about["recipe"] | {"widths": tuple(about["recipe"]["widths"])})
                classes = Classes(*about["classes"]) if about.get("classes") else None
                coding = build_transform(about.get("coding", {}))
                model = cls(recipe, about["shape"], 0, coding, classes, parts)
                model.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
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
        if self.classes is not None or self.recipe.space == "table":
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
        training, rows = self.training, CACHED_ROWS if self.recipe.space == "table" else len(noise)
        self.generator.eval()
        blocks = [self._points(part) for part in noise.split(rows)]
        self.generator.train(training)
        return torch.cat(blocks) if len(blocks) > 1 else blocks[0]

    def _points(self, noise: Tensor) -> Tensor:
        return self._decoded(self.generate(noise))

    def _decoded(self, outputs: Tensor) -> Tensor:
        points = outputs if self.decoder is None else self.decoder(outputs)
        return points.reshape(outputs.shape[0], *self.shape)

    def _values(self, points: Tensor, noise: Tensor) -> Tensor:
        values: Tensor = self.coding(points)
        if self.classes is not None and self.classes.column is not None:
            values[:, self.classes.column] = self.classes(noise)
        return values
