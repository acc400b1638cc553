"""A user's own kernel or generator, in place of the recipe's."""

import inspect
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

    @property
    def keywords(self) -> dict[str, float | int | str]:
        """The generator's own parameters: those that are keyword-only and a number or a word."""
        listed = inspect.signature(self.generator).parameters.values() if self.generator else ()
        return {
            one.name: one.default
            for one in listed
            if one.kind == one.KEYWORD_ONLY and type(one.default) in (int, float, str)
        }


OURS = Parts()
