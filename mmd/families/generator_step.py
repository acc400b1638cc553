"""The MMD net's step: Algorithm 1 of Dziugaite, Roy and Ghahramani (2015) and its variants."""

import torch
from torch import Tensor

from mmd.discrepancy.estimators import Terms, cost_gradient, mmd2_terms
from mmd.discrepancy.kernels import KERNELS, Energy, Kernel, Mixture
from mmd.families.nets import Nets
from mmd.families.recipe import Recipe
from mmd.nets.parts import Parts
from mmd.numerics.devices import TF32_EPS
from mmd.numerics.distances import FEW_DIMENSIONS
from mmd.training.loop import DivergedError, Stream
from mmd.training.stages import GeneratorStep
from mmd.training.training_set import TrainingSet

DECAY = 700  # Of weights, over the rows. Without it, a long run learns a few rows by heart.


def kernel_of(recipe: Recipe, parts: Parts, median: float) -> Kernel:
    """In a space whose median distance is `median`."""
    kernel = (parts.kernel or KERNELS[recipe.kernel])(recipe.bandwidth * median)
    energy = recipe.energy_weight / median
    return Mixture(((1.0, kernel), (energy, Energy()))) if energy else kernel


class MMDStep(GeneratorStep):
    """The generator, descending the MMD cost against target points."""

    rows_per_sample = 1

    def __init__(
        self,
        nets: Nets,
        data: TrainingSet,
        seed: int,
        recipe: Recipe | None = None,
        decay: bool = False,
    ) -> None:
        self._nets = nets
        self._recipe = recipe = recipe or nets.recipe
        super().__init__(
            nets.generator,
            data,
            seed,
            learning_rate=recipe.learning_rate,
            optimiser=recipe.optimiser,
            schedule=recipe.schedule,
            weight_decay=DECAY / len(data.points) if decay else 0.0,
        )
        self._batch_rows = self.rows_per_sample * recipe.batch_size
        self._parts = self._divide() if recipe.batches == "fixed" else None
        self._part = torch.zeros(1, dtype=torch.long, device=data.device)

    def aim(self, targets: Tensor, median: float) -> None:
        self._targets, self._median = targets, median
        self._centre = self.data.mean if targets is self.data.points else targets.mean(0)
        if classes := self._nets.classes:
            self._centre = torch.cat([self._centre, self._centre.new_zeros(classes.count)])
        self.kernel = kernel_of(self._recipe, self._nets.parts, median)
        # In few dimensions the distances cost little, and neighbours lie too close for TF32.
        rough = self.data.precision != torch.float32 and targets.shape[1] > FEW_DIMENSIONS
        self.tf32 = rough and targets.is_cuda

    def prepare(self, step: int) -> None:
        self.draw(Stream.NOISE, step // self._recipe.noise_period)
        if self._parts is None:
            self.draw(Stream.BATCHES, step)
        else:
            self._part.fill_(step % len(self._parts))

    def noise(self) -> Tensor:
        shape = (self._recipe.batch_size, self._nets.noise_size)
        return torch.randn(shape, generator=self.random[Stream.NOISE], device=self.data.device)

    def rows(self) -> Tensor:
        """The indices of the minibatch."""
        if self._parts is not None:
            return self._parts.index_select(0, self._part)[0]
        random, shape = self.random[Stream.BATCHES], (self._batch_rows,)
        return torch.randint(len(self.data.points), shape, generator=random, device=random.device)

    def draws(self) -> tuple[Tensor, Tensor]:
        return self.noise(), self.rows()

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        with self.autocast:
            samples = self._nets.generate(noise)
        pair, eps = self._compared(samples.detach(), noise, rows), TF32_EPS if self.tf32 else 0.0
        slopes = cost_gradient(*pair, self.kernel, centre=self._centre, eps=eps)
        return samples, slopes[:, : samples.shape[1]]

    def _compared(self, samples: Tensor, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Samples and data as the kernel sees them."""
        batch = self._targets.index_select(0, rows)
        return self._labelled(self._nets.snap(samples), batch, noise, rows)

    def _labelled(
        self, samples: Tensor, batch: Tensor, noise: Tensor, rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Labels join both, and set the classes apart."""
        if (classes := self._nets.classes) is None or self.data.labels is None:
            return samples, batch
        made, true = classes(noise), self.data.labels.index_select(0, rows)
        return (
            torch.cat([samples, self._median * classes.one_hot(made)], 1),
            torch.cat([batch, self._median * classes.one_hot(true)], 1),
        )

    def latest_terms(self) -> Terms:
        samples, data = self._latest_pair()
        if not samples.isfinite().all():
            raise DivergedError(f"the samples were no longer finite at step {self.steps:,}")
        return mmd2_terms(samples, data, self.kernel)

    def _latest_pair(self) -> tuple[Tensor, Tensor]:
        if not self.latest[0].isfinite().all():  # Snapping would hide it.
            return self.latest[0], self.latest[0]
        return self._compared(*self.latest)

    def _divide(self) -> Tensor:
        """Equal minibatches that cover the data. The last is filled up from the first."""
        count, random = len(self.data.points), self.draw(Stream.BATCHES, 0)
        order = torch.randperm(count, generator=random, device=random.device)
        parts = max(1, count // self._batch_rows)
        return torch.cat([order, order[: -count % parts]]).view(parts, -1)
