"""The refiner's step: its images' patches move by the normalised gradient towards real ones."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmd.discrepancy.estimators import Terms, mmd2_terms
from mmd.discrepancy.kernels import Kernel
from mmd.discrepancy.normalised import normalised_gradient
from mmd.families.convolutional import ConvolutionalRecipe
from mmd.families.convolutional.patches import Patches, scales_of
from mmd.families.convolutional.refiner import Refiner
from mmd.nets.clusters import add_rows
from mmd.numerics.distances import thin
from mmd.training.loop import DivergedError, Stream
from mmd.training.stages import GeneratorStep
from mmd.training.training_set import TrainingSet

PATCHES = 384  # Of samples, at each scale.
REAL_PATCHES, REAL_IMAGES = 2, 4  # Times as many as of samples.
FITTED_IMAGES = 256


class PatchStep(GeneratorStep):
    """`sketch` turns noise into the refiner's two inputs, and `planes` rows into its images."""

    compilable = False

    def __init__(
        self,
        refiner: Refiner,
        recipe: ConvolutionalRecipe,
        kernel: Kernel,
        sketch: Callable[[Tensor], tuple[Tensor, Tensor]],
        planes: Callable[[Tensor], Tensor],
        noise_size: int,
        data: TrainingSet,
        seed: int,
    ) -> None:
        super().__init__(
            refiner,
            data,
            seed,
            learning_rate=recipe.learning_rate,
            optimiser=recipe.optimiser,
            schedule=recipe.schedule,
        )
        self._recipe, self._kernel, self._noise_size = recipe, kernel, noise_size
        self._sketch, self._planes = sketch, planes
        self._scales = scales_of(planes(thin(data.points, FITTED_IMAGES)))

    def aim(self, targets: Tensor, median: float) -> None:
        """The real patches do not depend on the first stage."""

    def prepare(self, step: int) -> None:
        self.draw(Stream.BATCHES, step)

    def draws(self) -> tuple[Tensor, ...]:
        """Noise, a minibatch, and at each scale the places of the made and the real patches."""
        random: dict[str, Any] = {
            "generator": self.random[Stream.BATCHES],
            "device": self.data.device,
        }
        size = self._recipe.batch_size
        return (
            torch.randn(size, self._noise_size, **random),
            torch.randint(len(self.data.points), (REAL_IMAGES * size,), **random),
            torch.rand(len(self._scales), 1 + REAL_PATCHES, PATCHES + -PATCHES % size, 2, **random),
        )

    def forward(self, noise: Tensor, rows: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            sketches, grain = self._sketch(noise)
        with self.autocast:
            images = self.net(sketches, grain)
        made = images.detach().requires_grad_()
        real = self._planes(self.data.points.index_select(0, rows))
        pixels = [scale.pixels(made) for scale in self._scales]
        each = zip(self._scales, pixels, places, strict=True)
        moves = [self._slopes(scale, own.detach(), real, at) for scale, own, at in each]
        (slopes,) = torch.autograd.grad(pixels, made, moves)
        # At unit size, so that one restraint suits every bandwidth and every kind of image.
        slopes = slopes / slopes.square().mean().sqrt().clamp_min(1e-20)
        slopes = slopes.add_(made.detach() - sketches, alpha=self._recipe.restraint)
        return images, slopes.div_(slopes.numel())

    def latest_terms(self) -> Terms:
        """Of the finest patches."""
        images, _, rows, places = self.latest
        if not images.isfinite().all():
            raise DivergedError(f"the samples were no longer finite at step {self.steps:,}")
        pair, scale = (images, self._planes(self.data.points[rows])), self._scales[0]
        made, real = (
            self._features(scale, *side) for side in zip(pair, places[0, :2], strict=True)
        )
        return mmd2_terms(made, real, self._kernel)

    def _slopes(self, scale: Patches, pixels: Tensor, real: Tensor, places: Tensor) -> Tensor:
        """By the made images' pixels at one scale."""
        size = self._recipe.batch_size
        indices = scale.indices(places[0], size).flatten()
        values = pixels.index_select(0, indices).requires_grad_()
        made, true = scale.features(values), self._features(scale, real, places[1:].flatten(0, 1))
        # Patches of one image must not repel each other, or every image would get every texture.
        moves = normalised_gradient(
            made.detach(), true, self._kernel, self._recipe.repulsion, groups=size
        )
        return add_rows(
            torch.zeros_like(pixels), indices, *torch.autograd.grad(made, values, moves)
        )

    @staticmethod
    def _features(scale: Patches, images: Tensor, places: Tensor) -> Tensor:
        indices = scale.indices(places, len(images)).flatten()
        return scale.features(scale.pixels(images).index_select(0, indices))
