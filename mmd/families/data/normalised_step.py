"""The MMD net's step on raw data, by the normalised gradient."""

import torch
from torch import Tensor

from mmd.discrepancy.normalised import normalised_gradient
from mmd.families.generator_step import MMDStep
from mmd.numerics.matmul import product

AXES = 48  # In which wider data is compared. The others would add noise to every distance.


class NormalisedStep(MMDStep):
    rows_per_sample = 3  # Nearer neighbours in the data give sharper samples.

    def aim(self, targets: Tensor, median: float) -> None:
        super().aim(targets, median)
        self._axes: Tensor | None = None
        if targets.shape[1] > AXES:
            axes, places = self.data.principal
            self._axes, self._places = axes.T[:AXES].contiguous(), places[:, :AXES].contiguous()

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        with self.autocast:
            samples = self._nets.generate(noise)
        with torch.no_grad():
            made = self._nets.snap(samples.detach()) - self.data.mean
            true = self._targets.index_select(0, rows).sub_(self.data.mean)
            places = made, true
            if self._axes is not None:
                places = product(made, self._axes), self._places.index_select(0, rows)
            places = self._labelled(*places, noise, rows)
        slopes = normalised_gradient(made, true, self.kernel, self._recipe.repulsion, places=places)
        return samples, slopes.div_(len(made) * self._median**2)
