"""Clustered noise plus an MLP's correction makes a code, which the decoder turns into a point."""

from torch import Tensor

from mmd.data_spec import FEW_ROWS
from mmd.families.code.autoencoder import AutoencoderStage
from mmd.families.generator_step import MMDStep
from mmd.families.nets import Nets
from mmd.nets.clusters import ClusteredNoise
from mmd.nets.mlp import BoundedMLP, ResidualMLP
from mmd.training.stages import GeneratorStep, Stage
from mmd.training.training_set import TrainingSet

DECODER_LAYERS = 3


class CodeNets(Nets):
    generator: ResidualMLP

    def build(self, dimensions: int, classes: int) -> None:
        recipe, size = self.recipe, self.recipe.latent_size
        # The decoder comes first, so that its weights do not depend on the generator's.
        widths = [recipe.decoder_width] * DECODER_LAYERS
        self.decoder = BoundedMLP([size, *widths, dimensions], "relu")
        noise = ClusteredNoise(max(recipe.clusters, classes), size)
        sizes = [size, *recipe.widths, size]
        self.generator = ResidualMLP(sizes, recipe.activation, noise, self.parts.generator)
        self.noise_size = noise.input_size

    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        self.decoder.start_from(data.low, data.mean, data.high)
        stage = AutoencoderStage(self.recipe, self.decoder, self.generator.noise, data, seed)
        return stage, MMDStep(self, data, seed, decay=len(data.points) < FEW_ROWS)

    @classmethod
    def prepare(cls, data: TrainingSet) -> None:
        _ = data.components

    def snap(self, outputs: Tensor) -> Tensor:
        return outputs

    def decode(self, outputs: Tensor) -> Tensor:
        return super().decode(self.decoder(outputs))

    def between(self, noise: Tensor, shares: Tensor) -> Tensor:
        # After the clusters, since the noise that picks one would jump among them all.
        start, end = self.generator.noise(noise)[:, None].chunk(2)
        return self.decode(self.generator.corrected(start.lerp(end, shares).flatten(0, 1)))
