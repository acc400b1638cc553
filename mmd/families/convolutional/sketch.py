"""Sketches: a code is an image's leading principal components, and a decoder draws it softly."""

import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.nets.mlp import BoundedMLP
from mmd.training.loop import Learner, Stream
from mmd.training.stages import DECODER_BATCH
from mmd.training.training_set import TrainingSet

LAYERS = 3
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
FIRST_SHARE = 0.1  # Of its usual weights, what the MLP's last layer starts with.


class Decoder(BoundedMLP):
    """A linear map, which starts as the principal axes, beside an MLP that corrects it."""

    def __init__(self, recipe: Recipe, dimensions: int) -> None:
        super().__init__([recipe.latent_size, *[recipe.decoder_width] * LAYERS, dimensions], "relu")
        self.linear = nn.Linear(recipe.latent_size, dimensions, bias=False)

    def logits(self, inputs: Tensor) -> Tensor:
        linear: Tensor = self.linear(inputs)
        return super().logits(inputs) + linear

    @torch.no_grad()
    def fit_axes(self, data: TrainingSet) -> Tensor:
        """Begin as the principal axes would draw. Returns the rows' half-whitened codes."""
        axes, places = (one[:, : self.input_size] for one in data.principal)
        spreads = places.std(0)
        scales = spreads.clamp_min(1e-3 * spreads[0]).sqrt()
        scales *= (places / scales).std()
        unused = 0, self.input_size - len(scales)
        self.start_from(data.low, data.mean, data.high)
        self.output.weight.mul_(FIRST_SHARE)
        slope = (data.high.max() - data.low.min()) / 4  # The sigmoid's, in the middle.
        self.linear.weight.copy_(nn.functional.pad(axes * scales / slope, unused))
        return nn.functional.pad(places / scales, unused)


class DecoderStep(Learner):
    """It learns each image from its noisy code, so that any code nearby gives a likely one."""

    def __init__(
        self, recipe: Recipe, decoder: Decoder, codes: Tensor, data: TrainingSet, seed: int
    ) -> None:
        super().__init__(
            decoder, data, seed, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY
        )
        self._decoder, self._codes, self._code_noise = decoder, codes, recipe.code_noise
        span = (data.high.max() - data.low.min()).item()
        self._clip, self._weight = recipe.error_clip * span, span / (DECODER_BATCH * data.median**2)

    def prepare(self, step: int) -> None:
        self.draw(Stream.AUTOENCODER, step)

    def draws(self) -> tuple[Tensor, Tensor]:
        (count, size), random = self._codes.shape, self.random[Stream.AUTOENCODER]
        rows = torch.randint(count, (DECODER_BATCH,), generator=random, device=random.device)
        return torch.randn(DECODER_BATCH, size, generator=random, device=random.device), rows

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        codes = self._codes.index_select(0, rows).add_(noise, alpha=self._code_noise)
        with self.autocast:
            logits = self._decoder.logits(codes)
        error = self._decoder.bound(logits.detach()).sub_(self.data.points.index_select(0, rows))
        return logits, error.clamp_(-self._clip, self._clip).mul_(self._weight)
