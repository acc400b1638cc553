"""The MMD as a loss for any training loop."""

import torch
from torch import Tensor, nn

from mmd.discrepancy.estimators import mean_within, training_cost
from mmd.discrepancy.kernels import Kernel, Mixture
from mmd.numerics.distances import as_pair, median_distance


class MMDLoss(nn.Module):
    """The unbiased MMD² between (M, ...) and (N, ...), with a gradient for each that needs one.

    Without a kernel, it takes RBFs of a quarter, a half and the whole of the median distance in the
    second set, anew in each call.
    """

    def __init__(self, kernel: Kernel | None = None) -> None:
        super().__init__()
        self.kernel = kernel

    def forward(self, samples: Tensor, data: Tensor) -> Tensor:
        """A scalar. It refuses what `mmd2` does."""
        samples, data = as_pair(samples, data, ("samples", "data"))
        kernel = self.kernel or Mixture.of_rbfs(median_distance(data) / 4)
        with torch.no_grad():
            constant = mean_within(data.double() - data.mean(0), kernel)
        loss = training_cost(samples, data, kernel) + constant.to(data.dtype)
        if data.requires_grad:
            mirrored = training_cost(data, samples, kernel)
            loss = loss + (mirrored - mirrored.detach())
        return loss
