"""Other ways to get an RBF MMD loss under autograd, each at its best.

Where a form allows it, it leaves out the data-data term as we do.
"""

import contextlib
import sys
from collections.abc import Callable

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor], Tensor]
KEOPS_DIMENSIONS = 100  # KeOps is meant for few dimensions, and is far slower above this.


def peer_losses(bandwidth: float, dimensions: int) -> dict[str, Loss]:
    with contextlib.redirect_stdout(sys.stderr):  # KeOps prints as it compiles.
        import pykeops
        from geomloss import SamplesLoss

        pykeops.set_verbose(False)
    rate = -0.5 / bandwidth**2

    def cost(among: Tensor, across: Tensor) -> Tensor:
        m = len(among)
        return (among.sum() - m) / (m * (m - 1)) - 2 * across.mean()

    def through_cdist(samples: Tensor, data: Tensor) -> Tensor:
        among, across = ((rate * torch.cdist(samples, y).square()).exp() for y in (samples, data))
        return cost(among, across)

    def joint_gram(samples: Tensor, data: Tensor) -> Tensor:
        points = torch.cat([samples, data])
        norms, m = rate * points.square().sum(1), len(samples)
        gram = torch.addmm(norms[:, None] + norms, points, points.T, alpha=-2 * rate).exp()
        return cost(gram[:m, :m], gram[:m, m:])

    def geomloss(backend: str) -> Loss:
        half_mmd2 = SamplesLoss("gaussian", blur=bandwidth, backend=backend)
        return lambda samples, data: 2 * half_mmd2(samples, data)

    losses = {"cdist": through_cdist, "joint Gram": joint_gram, "GeomLoss": geomloss("tensorized")}
    if dimensions <= KEOPS_DIMENSIONS:
        losses["KeOps"] = geomloss("online")
    return losses


PEERS = ("cdist", "joint Gram", "GeomLoss", "KeOps")
