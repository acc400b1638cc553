"""Clustered noise makes a code, the decoder a sketch of it, and the refiner an image of that."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from mmd.families.convolutional import ConvolutionalFamily, ConvolutionalRecipe
from mmd.families.convolutional.decoder_step import BANDWIDTH, DecoderStep
from mmd.families.convolutional.refiner import Refiner
from mmd.families.convolutional.sketch import Decoder, LinearDecoder
from mmd.families.convolutional.step import PatchStep
from mmd.families.generator_step import kernel_of
from mmd.families.nets import Nets
from mmd.nets.clusters import ClusteredNoise
from mmd.numerics.planes import as_flat, as_planes, plane_shape
from mmd.training.stages import DecoderStage, GeneratorStep, Stage
from mmd.training.training_set import TrainingSet

DECODER_STEPS = 3  # For each iteration.
BLOCK_PIXELS = 2**17


class ConvolutionalNets(Nets):
    recipe: ConvolutionalRecipe
    generator: Refiner
    decoder: Decoder | LinearDecoder

    def build(self, dimensions: int, classes: int) -> None:
        recipe, shape = self.recipe, plane_shape(self.shape)
        # The decoder comes first, so that its weights do not depend on the generator's.
        self.decoder = (LinearDecoder if recipe.sketch == "linear" else Decoder)(recipe, dimensions)
        self.clusters = ClusteredNoise(max(recipe.clusters, classes), recipe.latent_size)
        self.generator = Refiner(shape, recipe.widths, recipe.activation)
        self._grain = math.prod(self.generator.noise_shape)
        self.noise_size = self._grain + self.clusters.input_size
        self.block_rows = max(1, BLOCK_PIXELS // (shape[1] * shape[2]))

    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        recipe, codes = self.recipe, self.decoder.fit_axes(data)
        key = ConvolutionalFamily().cache_key(recipe)
        self.clusters.fit_once(data.shared, (key,), codes, data.labels, data.disclosure)
        kernel, sources = kernel_of(recipe, self.parts, 1.0), (self._sketches, self._planes)
        step = PatchStep(self.generator, recipe, kernel, *sources, self.noise_size, data, seed)
        if isinstance(self.decoder, LinearDecoder):
            return Stage(data, {}), step
        members = self.clusters.assign(codes, data.labels)
        kernel = kernel_of(replace(recipe, bandwidth=BANDWIDTH), self.parts, 1.0)
        learner = DecoderStep(
            self.decoder, self.clusters, members, kernel, recipe.decoder_rate, data, seed
        )
        return DecoderStage("decoder", learner, key, DECODER_STEPS), step

    @classmethod
    def prepare(cls, data: TrainingSet) -> None:
        _ = data.principal

    def generate(self, noise: Tensor) -> Tensor:
        return self._refined(*self._sketches(noise))

    def between(self, noise: Tensor, shares: Tensor) -> Tensor:
        # After the clusters, since the noise that picks one would jump among them all.
        start, end = self._codes(noise)[:, None].chunk(2)
        sketches = self._planes(self.decoder(start.lerp(end, shares).flatten(0, 1)))
        grain = noise[: len(start), : self._grain].repeat_interleave(len(shares), 0)
        return self.decode(self._refined(sketches, grain))

    def _codes(self, noise: Tensor) -> Tensor:
        offsets = self.recipe.spread * noise[:, self._grain : -1]
        codes: Tensor = self.clusters(torch.cat([offsets, noise[:, -1:]], 1))
        return codes

    def _sketches(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """And the rest of the noise, which is the refiner's."""
        return self._planes(self.decoder(self._codes(noise))), noise[:, : self._grain]

    def _planes(self, points: Tensor) -> Tensor:
        low, high = self.decoder.low.min(), self.decoder.high.max()
        return as_planes((points - low) / (high - low), self.shape)

    def _refined(self, sketches: Tensor, grain: Tensor) -> Tensor:
        low, high = self.decoder.low, self.decoder.high
        pixels = as_flat(self.generator(sketches, grain), self.shape)
        return torch.lerp(low.min(), high.max(), pixels).clamp(low, high)
