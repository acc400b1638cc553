"""The matrix product behind every distance, by the faster of torch's two CPU libraries.

Torch multiplies float32 with MKL, which leaves half of an AMD processor's vector width unused.
Its oneDNN operator does not, but is private, so it is taken only after a probe has shown that it
is there, right and clearly faster.
"""

import functools

import torch
from torch import Tensor

from mmd.numerics.devices import least_seconds

ONEDNN_GAIN = 1.4
SMALL_PRODUCT = 2**21  # Multiplications. Below this, oneDNN's set-up costs more than it saves.

use_onednn: bool | None = None
"""The choice, where it is not left to the probe."""


def product(x: Tensor, y: Tensor, bias: Tensor | None = None) -> Tensor:
    """x yᵀ + bias, for (M, D), (N, D) and (N,). No gradient flows through it.

    All three may have a further first dimension, for so many separate products.
    """
    if x.dim() == 3:
        return x @ y.mT if bias is None else torch.baddbmm(bias[:, None], x, y.mT)
    large = x.numel() * len(y) >= SMALL_PRODUCT
    if large and x.is_cpu and x.dtype == torch.float32 and _chooses_onednn():
        return _onednn(x, y, bias)
    return torch.nn.functional.linear(x, y, bias)


@functools.cache
def onednn_is_faster() -> bool:
    x = torch.arange(512.0 * 512, dtype=torch.float32, device="cpu").reshape(512, 512).sin()
    try:
        if not torch.allclose(_onednn(x, x.T, x[0]), x @ x + x[0], atol=1e-3):
            return False
    except (AttributeError, RuntimeError):
        return False
    plain = least_seconds(x.device, lambda: x @ x)
    return plain > ONEDNN_GAIN * least_seconds(x.device, lambda: _onednn(x, x, None))


def _chooses_onednn() -> bool:
    return onednn_is_faster() if use_onednn is None else use_onednn


def _onednn(x: Tensor, y: Tensor, bias: Tensor | None) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, y, bias, "none", [], "")
    return result
