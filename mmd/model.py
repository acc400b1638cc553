"""A trained model: noise in, samples out. It is stored as safetensors, which hold no code."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from mmd.nets import MLP, BoundedMLP, ResidualMLP, seeded
from mmd.recipes import Recipe

FORMAT = 1
SAMPLE_BLOCK = 2_000
DECODER_LAYERS = 3


class Model(nn.Module):
    """The MMD net, `generator`, and the `decoder` that follows it when it was trained on codes."""

    def __init__(self, recipe: Recipe, shape: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        self.recipe = recipe
        self.shape = tuple(shape)
        latent, dimensions = recipe.latent_size, math.prod(shape)
        self.generator: MLP
        self.decoder: BoundedMLP | None = None
        with seeded(seed):
            if recipe.space == "code":
                # The decoder comes first, so that its weights do not depend on the generator's.
                widths = [recipe.decoder_width] * DECODER_LAYERS
                self.decoder = BoundedMLP([latent, *widths, dimensions], "relu")
                sizes = [latent, *recipe.widths, latent]
                self.generator = ResidualMLP(sizes, recipe.activation, recipe.clusters)
            else:
                self.generator = BoundedMLP([latent, *recipe.widths, dimensions], recipe.activation)

    def forward(self, noise: Tensor) -> Tensor:
        points: Tensor = self.generator(noise)
        if self.decoder is not None:
            points = self.decoder(points)
        return points.reshape(len(noise), *self.shape)

    def sample(self, count: int, seed: int = 0) -> Tensor:
        """(count, *shape) samples in float32, on the model's device."""
        return torch.cat(list(self.sample_blocks(count, seed)))

    @torch.no_grad()
    def sample_blocks(self, count: int, seed: int = 0) -> Iterator[Tensor]:
        """The same samples, a block at a time. Every device gets the same noise."""
        if count < 1:
            raise ValueError(f"the number of samples must be at least 1, got {count}")
        random = torch.Generator().manual_seed(seed)
        for start in range(0, count, SAMPLE_BLOCK):
            noise = torch.randn(SAMPLE_BLOCK, self.generator.input_size, generator=random)
            yield self(noise[: count - start].to(self.generator.output.weight.device))

    def to_bytes(self, notes: Mapping[str, str] | None = None) -> bytes:
        """The content of a model file, with `notes` added to its metadata."""
        about = {"format": FORMAT, "recipe": asdict(self.recipe), "shape": self.shape}
        tensors = {name: tensor.cpu() for name, tensor in self.state_dict().items()}
        return safetensors.torch.save(tensors, {**(notes or {}), "model": json.dumps(about)})

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Read a model file onto the CPU."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["model"])
                if about["format"] > FORMAT:
                    raise ValueError(
                        f"its format is {about['format']} and this release reads up to {FORMAT}"
                    )
                recipe = Recipe(**about["recipe"] | {"widths": tuple(about["recipe"]["widths"])})
                model = cls(recipe, about["shape"])
                model.load_state_dict({name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except (
            safetensors.SafetensorError,
            KeyError,
            TypeError,
            ValueError,
            RuntimeError,
        ) as error:
            raise ValueError(f"{path} cannot be read as a model: {error}") from error
        return model
