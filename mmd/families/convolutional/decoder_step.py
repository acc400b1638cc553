"""The decoder's step: its sketches of a cluster's codes move towards that cluster's images.

A minibatch of all the data has no near neighbour of a sketch, but its own cluster has several. So
the kernel is applied within clusters, and to a quarter of the image at a time.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmd.discrepancy.kernels import Kernel
from mmd.discrepancy.normalised import normalised_gradient
from mmd.families.convolutional.sketch import Decoder
from mmd.nets.clusters import ClusteredNoise
from mmd.numerics.planes import as_planes
from mmd.training.loop import Learner, Stream
from mmd.training.training_set import TrainingSet

BANDWIDTH = 0.15  # Where two of a cluster's images are about 1 apart.
# The kernel starts this much wider, and loses half of that in so many steps. Under a narrow one,
# the first grey sketches would all go to the commonest shape.
WIDER, NARROWING = 4.0, 100
# In a step. With far fewer sketches than that, they would spread too widely.
CLUSTERS, SKETCHES, IMAGES = 8, 32, 64
# At a repulsion of 1, they go on spreading as long as the decoder learns. Once it knows each
# cluster well, they do so even a little below that. So the repulsion falls with a cluster's visits.
VISITS, REPULSIONS = (125, 300), (0.97, 0.85)
FEWEST_MEMBERS = 8  # The sketches of a smaller cluster would be drawn to single images.
LEAST_DISTANCE = 0.003  # Of the data's median, for quarters that are blank throughout a cluster.
WEIGHT_DECAY = 0.05


class DecoderStep(Learner):
    """`members` has the cluster of each of the data's rows."""

    def __init__(
        self,
        decoder: Decoder,
        clusters: ClusteredNoise,
        members: Tensor,
        kernel: Kernel,
        rate: float,
        data: TrainingSet,
        seed: int,
    ) -> None:
        super().__init__(decoder, data, seed, learning_rate=rate, weight_decay=WEIGHT_DECAY)
        self._decoder, self._clusters, self._kernel = decoder, clusters, kernel
        self._rows, self._sizes = members.argsort(stable=True), members.bincount()
        self._widening, self._repulsion = (torch.ones((), device=data.device) for _ in range(2))
        self._firsts = self._sizes.cumsum(0) - self._sizes
        self._choices = members[self._sizes[members] >= self._sizes.max().clamp_max(FEWEST_MEMBERS)]
        self._visits_a_step = CLUSTERS / len(self._choices.unique())
        self._columns = as_planes(torch.arange(len(data.mean), device=data.device), data.shape)[0]

    def prepare(self, step: int) -> None:
        self.draw(Stream.AUTOENCODER, step)
        self._widening.fill_(1 + WIDER / (1 + step / NARROWING))
        self._repulsion.fill_(np.interp(step * self._visits_a_step, VISITS, REPULSIONS))

    def draws(self) -> tuple[Tensor, ...]:
        """Codes, and the rows of their clusters, and each quarter's columns."""
        device = self.data.device
        random: dict[str, Any] = {"generator": self.random[Stream.AUTOENCODER], "device": device}
        chosen = self._choices.take(torch.randint(len(self._choices), (CLUSTERS,), **random))
        means, factors = (
            one.index_select(0, chosen) for one in (self._clusters.means, self._clusters.factors)
        )
        noise = torch.randn(CLUSTERS, SKETCHES, factors.shape[2], **random)
        # Evenly spaced from a random start, so that no row is drawn twice before all are once.
        shares = torch.rand(CLUSTERS, 1, **random) + torch.arange(IMAGES, device=device) / IMAGES
        firsts, sizes = (one.take(chosen)[:, None] for one in (self._firsts, self._sizes))
        rows = self._rows.take(firsts + (shares * sizes).long() % sizes)
        codes = torch.baddbmm(means[:, None], noise, factors.mT).flatten(0, 1)
        return codes, rows.flatten(), self._quarters(random)

    def forward(self, codes: Tensor, rows: Tensor, quarters: Tensor) -> tuple[Tensor, Tensor]:
        with self.autocast:
            logits = self._decoder.logits(codes)
        sketches, data = self._decoder.bound(logits.detach()), self.data
        made, true = (
            one.index_select(1, quarters).view(CLUSTERS, -1, 4, len(quarters) // 4)
            for one in (sketches, data.points.index_select(0, rows))
        )
        centres = true.mean(1, keepdim=True)
        made, true = (one.sub_(centres).transpose(1, 2).flatten(0, 1) for one in (made, true))
        distances = torch.linalg.vector_norm(true, dim=(1, 2), keepdim=True) * (2 / IMAGES) ** 0.5
        distances = (distances + LEAST_DISTANCE * data.median) * self._widening
        # Sinkhorn's scaling would tie sketches to images that are not their nearest, and blur them.
        moves = normalised_gradient(
            made / distances, true / distances, self._kernel, self._repulsion, rounds=0
        )
        moves *= distances / (len(codes) * data.median)
        moves = moves.unflatten(0, (CLUSTERS, 4)).transpose(1, 2).reshape(len(codes), -1)
        # They go to the logits as they are, or a pixel that is wrongly black could never change.
        return logits, torch.zeros_like(sketches).scatter_(1, quarters.expand_as(moves), moves)

    def _quarters(self, random: dict[str, Any]) -> Tensor:
        """The columns of one after another. The cuts fall anywhere, and quarters wrap around."""
        channels, height, width = self._columns.shape
        rows, columns = (
            (torch.arange(side - side % 2, device=self.data.device) + shift) % side
            for side in (height, width)
            for shift in [torch.randint(side, (1,), **random)]
        )
        shifted = self._columns.index_select(1, rows).index_select(2, columns)
        return (
            shifted.view(channels, 2, height // 2, 2, width // 2).permute(1, 3, 0, 2, 4).flatten()
        )
