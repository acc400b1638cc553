"""For each column, the embedding of a cell, and the distribution of a cell given a hidden state.

Columns of one kind and of about one size share a module, so that a few batched products serve all.
Before training, each level has its share of the column, whatever the hidden state.

    G  columns      B  rows      H  hidden units      L  levels
"""

import math

import torch
from torch import Tensor, nn

from mmd.discrepancy.kernels import Kernel
from mmd.transforms.levels import APART, Levels

NEVER = -1e4  # The logit of a level that has no share.
WAVES = 16  # Smooth functions of a number's level.
FIRST_PRECISION = math.exp(-1)
# Adam moves all weights alike, so these set how fast each part learns and how large it grows.
CATEGORY_GAIN, NUMBER_GAIN, FIRST_SPREAD = 0.5, 0.3, 0.3
# A value that so many rows have gets half of the freedom to differ from its neighbours.
CATEGORY_ROWS, NUMBER_ROWS = 10, 60


class Categories(nn.Module):
    """Trained by the log score."""

    prior: Tensor
    freedom: Tensor

    def __init__(self, columns: int, levels: int, width: int) -> None:
        super().__init__()
        self.size = levels
        self.embeddings = nn.Parameter(FIRST_SPREAD * torch.randn(columns, levels, width))
        self.weight = nn.Parameter(torch.zeros(columns, width, levels))
        self.register_buffer("prior", torch.full((columns, 1, levels), NEVER))
        self.register_buffer("freedom", torch.zeros(columns, 1, levels))

    def fit(self, index: int, levels: Levels, rows: int) -> None:
        self.prior[index, 0, : len(levels.shares)] = levels.shares.log().clamp_min(NEVER)
        self.freedom[index, 0, : len(levels.shares)] = 1 / (
            1 + CATEGORY_ROWS / (rows * levels.shares)
        )

    def table(self) -> Tensor:
        """The (G, L, H) embeddings."""
        return self.embeddings * self.freedom.mT

    def weights(self) -> Tensor:
        """(G, H, outputs)."""
        return self.weight * (CATEGORY_GAIN * self.freedom)

    def probabilities(self, outputs: Tensor, own: slice) -> Tensor:
        """(G, B, L), from the outputs for these columns."""
        return (outputs + self.prior[own]).softmax(2)

    def aim(self, kernel: Kernel) -> None:
        """Take the kernel, if the cost needs one."""

    def cost(self, outputs: Tensor, levels: Tensor, kernel_weight: float) -> Tensor:
        """A number with the cost's gradient, for the (G, B) true levels."""
        return _log_cost(outputs + self.prior, levels)

    def terms(self, outputs: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        """The mean kernel between a draw and the true cell, and that between two draws."""
        probabilities = self.probabilities(outputs, slice(None))
        return probabilities.gather(2, levels[..., None])[..., 0], probabilities.square().sum(2)


class Numbers(Categories):
    """Ordinary levels are trained by a kernel score, and whether a cell is apart by the log score.

    Embeddings and logits are smooth functions of the level, but for values that recur exactly. A
    bell curve with a learned place and width multiplies the probabilities, for tight relations.
    """

    positions: Tensor
    waves: Tensor

    def __init__(self, columns: int, levels: int, width: int) -> None:
        super().__init__(columns, levels, width)
        nn.init.zeros_(self.embeddings)
        self.smooth_embeddings = nn.Parameter(FIRST_SPREAD * torch.randn(columns, WAVES, width))
        self.smooth_weight = nn.Parameter(torch.zeros(columns, width, WAVES))
        self.bell_weight = nn.Parameter(torch.zeros(columns, width, 2))
        self.register_buffer("positions", torch.zeros(columns, 1, levels - APART))
        self.register_buffer("waves", torch.zeros(columns, WAVES, levels))

    def fit(self, index: int, levels: Levels, rows: int) -> None:
        super().fit(index, levels, rows)
        positions, shares = levels.positions(), levels.ranks.diff()
        ordinary = slice(APART, APART + levels.count)
        # The logits of the levels apart are against the ordinary ones as a whole.
        self.prior[index, 0, :APART] -= levels.shares[APART:].sum().clamp_min(1e-30).log()
        self.prior[index, 0, ordinary] = (
            shares.log().clamp_min(NEVER) + FIRST_PRECISION * positions.square() / 2
        )
        self.freedom[index, 0, :APART] *= 3
        self.freedom[index, 0, ordinary] = 1 / (
            1 + NUMBER_ROWS / (rows * levels.exact_shares()[APART:])
        )
        used, frequencies = (
            (shares > 0).cumsum(0),
            torch.arange(1, WAVES, device=shares.device)[:, None],
        )
        waves = (torch.pi * frequencies * (used - 0.5) / used[-1]).cos() / frequencies
        self.waves[index, :, ordinary] = torch.cat([positions[None], waves])
        self.positions[index, 0, : levels.count] = positions

    def table(self) -> Tensor:
        return super().table() + self.waves.mT @ self.smooth_embeddings

    def weights(self) -> Tensor:
        levels = self.smooth_weight @ self.waves + self.freedom * self.weight
        return NUMBER_GAIN * torch.cat([self.bell_weight, levels], 2)

    def probabilities(self, outputs: Tensor, own: slice) -> Tensor:
        gate, ordinary = (logits.softmax(2) for logits in self._logits(outputs, own))
        return torch.cat([gate[..., :APART], ordinary * gate[..., APART:]], 2)

    def aim(self, kernel: Kernel) -> None:
        gram = kernel.profile((self.positions - self.positions.mT).square())
        self._gram = gram - gram.min().clamp_max(0)  # That of the energy kernel is negative.

    def cost(self, outputs: Tensor, levels: Tensor, kernel_weight: float) -> Tensor:
        """The MMD² between the draws and the true cell, under the kernel w(a) k(a, b) w(b).

        For any fixed w that is a proper score. Here w is one over the root of the draws' smoothed
        density, and no gradient flows through it. Without it, tails would hardly be learned.
        """
        gate, logits = self._logits(outputs, slice(None))
        with torch.no_grad():
            draws, true = logits.softmax(2), (levels - APART).clamp_min(0)[..., None]
            weights = (draws @ self._gram).float().add_(1e-6).rsqrt_()
            errors = draws.scatter_add(2, true, torch.full_like(draws[..., :1], -1)).mul_(weights)
            slopes = weights.mul_(errors @ self._gram).mul_(draws)
            slopes.addcmul_(draws, slopes.sum(2, keepdim=True), value=-1)  # Through the softmax.
            slopes.mul_(kernel_weight * (levels >= APART)[..., None])
        return _log_cost(gate, levels.clamp_max(APART)) + (logits * slopes).sum()

    def terms(self, outputs: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        draws = self.probabilities(outputs, slice(None))
        near = torch.cat([draws[..., :APART], draws[..., APART:] @ self._gram], 2)
        return near.gather(2, levels[..., None])[..., 0], (near * draws).sum(2)

    def _logits(self, outputs: Tensor, own: slice) -> tuple[Tensor, Tensor]:
        """Of the levels apart and the rest, and of the ordinary levels."""
        few, free = outputs.split([2 + APART, self.size - APART], 2)
        place, width, apart = few.float().split([1, 1, APART], 2)
        precision = FIRST_PRECISION * (3 * width).clamp_max(10).exp()
        positions, prior = self.positions[own], self.prior[own]
        factors = torch.cat([precision * place, precision, torch.ones_like(place)], 2)
        terms = torch.cat([positions, -0.5 * positions.square(), prior[..., APART:]], 1)
        with torch.autocast(outputs.device.type, enabled=False):
            logits = (factors @ terms).add_(free)
        return nn.functional.pad(apart + prior[..., :APART], (0, 1)), logits


def _log_cost(logits: Tensor, levels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, 1), levels.flatten(), reduction="sum")
