"""An MLP from noise to points, whose outputs span the data's ranges."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mmd.families.data import PLAIN
from mmd.families.data.critics import STEPS
from mmd.families.data.normalised_step import NormalisedStep
from mmd.families.generator_step import MMDStep
from mmd.families.nets import Nets
from mmd.nets.mlp import BoundedMLP
from mmd.training.stages import GeneratorStep, Stage
from mmd.training.training_set import TrainingSet


class DataNets(Nets):
    generator: BoundedMLP

    def build(self, dimensions: int, classes: int) -> None:
        sizes = [self.recipe.latent_size + classes, *self.recipe.widths, dimensions]
        self.generator = BoundedMLP(sizes, self.recipe.activation, self.parts.generator)
        self.noise_size = self.recipe.latent_size + bool(classes)

    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        self.generator.start_from(data.low, data.mean, data.high)
        stage = WarmStartStage(self, data, seed) if self.recipe.warm_iterations else Stage(data)
        plain = self.recipe.gradient == "plain"
        return stage, (STEPS[self.recipe.critic] if plain else NormalisedStep)(self, data, seed)

    @classmethod
    def prepare(cls, data: TrainingSet) -> None:
        _ = data.principal

    def generate(self, noise: Tensor) -> Tensor:
        if self.classes is not None:
            noise = torch.cat([noise[:, :-1], self.classes.one_hot(self.classes(noise))], 1)
        return super().generate(noise)


class WarmStartStage(Stage):
    """The generator is first trained as the `plain` recipe's."""

    def __init__(self, nets: Nets, data: TrainingSet, seed: int) -> None:
        self._iterations, self._start = (
            nets.recipe.warm_iterations,
            MMDStep(nets, data, seed, PLAIN),
        )
        super().__init__(data, {"warm start": self._start})
        self._start.aim(*self.targets())

    def steps_for(self, iterations: int) -> int:
        return self._start.leg_start or self._iterations

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        if not self._start.leg_start:
            yield from self._start.leg(self._iterations, seconds)
