"""A user's own kernel or generator, in place of the recipe's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import nn

from mmd.discrepancy.kernels import Kernel

Body = Callable[[int, Sequence[int], int], nn.Module]


@dataclass(frozen=True, kw_only=True)
class Parts:
    """Functions that make a kernel or a generator. What is None stays the recipe's."""

    kernel: Callable[[float], Kernel] | None = None
    """From a bandwidth."""
    generator: Body | None = None
    """From the number of inputs, the hidden layers' widths and the number of outputs."""


OURS = Parts()
