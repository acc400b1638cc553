"""The half of a model family that is built, trained and sampled."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.nets.parts import Parts
from mmd.training.stages import GeneratorStep, Stage
from mmd.training.training_set import TrainingSet
from mmd.transforms.base import Transform
from mmd.transforms.classes import Classes
from mmd.transforms.conditions import Conditions


class Nets(nn.Module, ABC):
    """From noise to points of `shape`. Its attributes' names are the keys in model files."""

    generator: nn.Module
    """The MMD net."""
    noise_size: int
    """The columns of standard normal noise. With classes, the last one picks the class."""
    stratified = False
    """Whether that last column picks a part of the model, which should get its exact share."""
    block_rows: int | None = None
    """Rows to evaluate at once, where more would fall out of the processor's cache."""
    calibrated = True
    """Whether a table's columns are cut anew to its outputs, which gives each its own shape."""
    draws_conditions = False
    """Whether `sample` heeds them. What does not meet them is rejected in any case."""

    def __init__(
        self,
        recipe: Recipe,
        shape: tuple[int, ...],
        coding: Transform,
        classes: Classes | None,
        parts: Parts,
    ) -> None:
        super().__init__()
        if parts.generator is not None:
            parts = replace(parts, generator=partial(parts.generator, **dict(recipe.own)))
        self.recipe, self.shape, self.parts = recipe, shape, parts
        self.coding, self.classes = coding, classes
        self.build(math.prod(shape), classes.count if classes else 0)

    @abstractmethod
    def build(self, dimensions: int, classes: int) -> None:
        """Make the `generator` and any other nets, and set `noise_size`. Torch is seeded."""

    @abstractmethod
    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        """What learns first, and the step that then trains the generator."""

    @classmethod
    def prepare(cls, data: TrainingSet) -> None:
        """Compute now what trials will share, since those on one GPU do not wait for each other."""

    def generate(self, noise: Tensor) -> Tensor:
        """The MMD net's outputs."""
        outputs: Tensor = self.generator(noise)
        return outputs

    def snap(self, outputs: Tensor) -> Tensor:
        """Those outputs, as the kernel should see them."""
        return self.coding.snap(outputs)

    def decode(self, outputs: Tensor) -> Tensor:
        """Those outputs, as points."""
        return outputs.reshape(outputs.shape[0], *self.shape)

    def forward(self, noise: Tensor) -> Tensor:
        return self.decode(self.generate(noise))

    def as_values(self, points: Tensor) -> Tensor:
        values: Tensor = self.coding(points)
        return values

    def points(self, noise: Tensor) -> Tensor:
        blocks = [self(part) for part in noise.split(self.block_rows or len(noise))]
        return torch.cat(blocks) if len(blocks) > 1 else blocks[0]

    def sample(self, noise: Tensor, where: Conditions) -> Tensor:
        """A row of values for each of noise, or fewer if the conditions are never met."""
        return self._with_classes(self.as_values(self.points(noise)), noise)

    def values(self, noise: Tensor) -> Tensor:
        """The same in one piece and with no condition, as an exported program has it."""
        return self._with_classes(self.as_values(self(noise)), noise)

    def fill(
        self, cells: Tensor, known: Tensor, wanted: Tensor, gaps: Tensor, noise: Tensor | None
    ) -> Tensor:
        """The (N, C) cells, with the `wanted` drawn given the `known`, or without noise guessed.

        `gaps` has each column's cell that stands for a missing one, which is never chosen.
        """
        raise ValueError(
            f"the {self.recipe.name} recipe cannot fill cells; train with --recipe columns"
        )

    def between(self, noise: Tensor, shares: Tensor) -> Tensor:
        """The points at (S, 1) shares of each way from the noise's first half to its second."""
        # Along an arc, on which every point is standard normal. A line would pass near the mean.
        (start, end), angles = noise[:, None].chunk(2), shares * torch.pi / 2
        between = start * angles.cos() + end * angles.sin()
        if self.classes is not None or self.stratified:
            between[..., -1] = start[..., -1]
        return self.forward(between.flatten(0, 1))

    def _with_classes(self, values: Tensor, noise: Tensor) -> Tensor:
        if self.classes is not None and self.classes.column is not None:
            values[:, self.classes.column] = self.classes(noise)
        return values
