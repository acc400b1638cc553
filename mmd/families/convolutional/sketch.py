"""Sketches: a code is an image's leading principal components, and a decoder draws it."""

import torch
from torch import Tensor, nn

from mmd.families.recipe import Recipe
from mmd.nets.mlp import BoundedMLP
from mmd.training.training_set import TrainingSet

LAYERS = 3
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
        """Begin as the principal axes would draw. Returns the rows' codes."""
        axes, codes = _half_whitened(data, self.input_size)
        self.start_from(data.low, data.mean, data.high)
        self.output.weight.mul_(FIRST_SHARE)
        slope = (data.high.max() - data.low.min()) / 4  # The sigmoid's, in the middle.
        self.linear.weight.copy_(axes / slope)
        return codes


class LinearDecoder(nn.Module):
    """The principal axes, which learn nothing."""

    axes: Tensor
    mean: Tensor
    low: Tensor
    high: Tensor

    def __init__(self, recipe: Recipe, dimensions: int) -> None:
        super().__init__()
        self.register_buffer("axes", torch.zeros(dimensions, recipe.latent_size))
        for name, value in {"low": 0.0, "mean": 0.5, "high": 1.0}.items():
            self.register_buffer(name, torch.full((dimensions,), value))

    def forward(self, codes: Tensor) -> Tensor:
        return nn.functional.linear(codes, self.axes, self.mean).clamp(self.low, self.high)

    def fit_axes(self, data: TrainingSet) -> Tensor:
        axes, codes = _half_whitened(data, self.axes.shape[1])
        self.load_state_dict({"axes": axes, "low": data.low, "mean": data.mean, "high": data.high})
        return codes


def _half_whitened(data: TrainingSet, size: int) -> tuple[Tensor, Tensor]:
    """The leading axes, and the rows' places along them."""
    axes, places = (one[:, :size] for one in data.principal)
    spreads = places.std(0)
    scales = spreads.clamp_min(1e-3 * spreads[0]).sqrt()
    scales *= (places / scales).std()
    unused = 0, size - len(scales)
    return nn.functional.pad(axes * scales, unused), nn.functional.pad(places / scales, unused)
