"""The autoencoder, whose codes the MMD net must match."""

import torch
from torch import Tensor, nn

from mmd.families.code import CodeFamily
from mmd.families.recipe import Recipe
from mmd.nets.clusters import ClusteredNoise
from mmd.nets.mlp import MLP, BoundedMLP, seeded
from mmd.numerics.distances import median_distance
from mmd.training.loop import DivergedError, Learner, Stream
from mmd.training.stages import DECODER_BATCH, DecoderStage
from mmd.training.training_set import TrainingSet

ENCODER_WIDTHS = (256, 256, 256)
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
STEPS_PER_ITERATION = 4


class AutoencoderStage(DecoderStage):
    def __init__(
        self,
        recipe: Recipe,
        decoder: BoundedMLP,
        noise: ClusteredNoise,
        data: TrainingSet,
        seed: int,
    ) -> None:
        self._noise, self._autoencoder = noise, Autoencoder(recipe, decoder, data, seed)
        key = CodeFamily().cache_key(recipe)
        super().__init__("autoencoder", self._autoencoder, key, STEPS_PER_ITERATION)

    @torch.no_grad()
    def targets(self) -> tuple[Tensor, float]:
        """The generator's noise is fitted to them too."""
        blocks = self.data.components.split(4_096)
        codes = _standardise(torch.cat([self._autoencoder.encoder(block) for block in blocks]))
        try:
            median = median_distance(codes)
        except ValueError as error:
            raise DivergedError("the autoencoder's codes collapsed or overflowed") from error
        self._noise.fit(codes, self.data.labels, self.data.disclosure)
        return codes, median


class Autoencoder(Learner):
    """An encoder and the model's decoder, trained by cross-entropy through a noisy code."""

    def __init__(self, recipe: Recipe, decoder: BoundedMLP, data: TrainingSet, seed: int) -> None:
        sizes = [data.components.shape[1], *ENCODER_WIDTHS, recipe.latent_size]
        with seeded(seed + 1):
            self.encoder = MLP(sizes, "relu")
        self._decoder = decoder
        self._code_noise, self._code_size = recipe.code_noise, recipe.latent_size
        spans = data.high - data.low
        self._clip = -recipe.error_clip * spans, recipe.error_clip * spans
        self._weights = spans / (DECODER_BATCH * data.median**2)  # In the same units for all data.
        net = nn.ModuleDict({"encoder": self.encoder, "decoder": self._decoder})
        super().__init__(net, data, seed, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY)

    def prepare(self, step: int) -> None:
        self.draw(Stream.AUTOENCODER, step)

    def draws(self) -> tuple[Tensor, Tensor]:
        data, random = self.data, self.random[Stream.AUTOENCODER]
        rows = torch.randint(
            len(data.points), (DECODER_BATCH,), generator=random, device=data.device
        )
        return torch.randn(
            DECODER_BATCH, self._code_size, generator=random, device=data.device
        ), rows

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        data = self.data
        with self.autocast:
            codes = _standardise(self.encoder(data.components.index_select(0, rows)))
            logits = self._decoder.logits(codes.add(noise, alpha=self._code_noise))
        # The cross-entropy's gradient by the logits is the error itself. Unclipped, it draws the
        # output to the mean of the rows that share a code; clipped, nearer to their median.
        error = self._decoder.bound(logits.detach()).sub_(data.points.index_select(0, rows))
        return logits, error.clamp_(*self._clip).mul_(self._weights)


def _standardise(codes: Tensor) -> Tensor:
    return nn.functional.batch_norm(codes, None, None, training=True)
