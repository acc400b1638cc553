"""Radial kernels, k(x, y) = profile(s) with s = |x - y|².

A kernel is its profile and that profile's derivative. Every estimator and gradient is built
from those two.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# exp(-40) is 4e-18, which no sum of kernel values notices. Anything smaller soon becomes a
# denormal number, and those slow a processor many times over.
LOWEST_EXPONENT = -40.0


class Kernel(ABC):
    @abstractmethod
    def profile(self, squared: Tensor) -> Tensor:
        """The kernel's value at these squared distances."""

    @abstractmethod
    def slope_(self, squared: Tensor) -> Tensor:
        """The profile's derivative at positive squared distances, which it may overwrite."""


@dataclass(frozen=True)
class Scaled(Kernel):
    """A kernel with a bandwidth σ, in the units of the data."""

    bandwidth: float

    def __post_init__(self) -> None:
        if not 0 < self.bandwidth < math.inf:
            raise ValueError(f"a bandwidth must be positive and finite, got {self.bandwidth}")


class RBF(Scaled):
    """exp(-s / 2σ²)"""

    def profile(self, squared: Tensor) -> Tensor:
        return (squared * (-0.5 / self.bandwidth**2)).clamp_min_(LOWEST_EXPONENT).exp_()

    def slope_(self, squared: Tensor) -> Tensor:
        rate = -0.5 / self.bandwidth**2
        return squared.mul_(rate).clamp_min_(LOWEST_EXPONENT).exp_().mul_(rate)


class Laplacian(Scaled):
    """exp(-√s / σ)"""

    def profile(self, squared: Tensor) -> Tensor:
        return (_root(squared) / -self.bandwidth).clamp_min_(LOWEST_EXPONENT).exp_()

    def slope_(self, squared: Tensor) -> Tensor:
        distance = squared.sqrt_()
        value = (distance / -self.bandwidth).clamp_min_(LOWEST_EXPONENT).exp_()
        return value.div_(distance).mul_(-0.5 / self.bandwidth)


@dataclass(frozen=True)
class RationalQuadratic(Scaled):
    """(1 + s / 2ασ²)^-α, which tends to the RBF kernel as α grows."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha < math.inf:
            raise ValueError(f"alpha must be positive and finite, got {self.alpha}")

    def profile(self, squared: Tensor) -> Tensor:
        return (1 + squared / (2 * self.alpha * self.bandwidth**2)).pow(-self.alpha)

    def slope_(self, squared: Tensor) -> Tensor:
        rate = 0.5 / self.bandwidth**2
        return squared.mul_(rate / self.alpha).add_(1).pow_(-self.alpha - 1).mul_(-rate)


@dataclass(frozen=True)
class Energy(Kernel):
    """-√s. Its MMD² is the energy distance; it has no bandwidth, and its pull never fades."""

    def profile(self, squared: Tensor) -> Tensor:
        return -_root(squared)

    def slope_(self, squared: Tensor) -> Tensor:
        return squared.rsqrt_().mul_(-0.5)


@dataclass(frozen=True)
class Mixture(Kernel):
    """Σ wᵢ kᵢ, given as (wᵢ, kᵢ) pairs."""

    parts: tuple[tuple[float, Kernel], ...]

    def __post_init__(self) -> None:
        weights = [weight for weight, _ in self.parts]
        if not weights or not all(0 < weight < math.inf for weight in weights):
            raise ValueError(f"a mixture needs one or more positive weights, got {weights}")

    @classmethod
    def of_rbfs(cls, bandwidth: float) -> "Mixture":
        """The mean of three RBF kernels, of bandwidths σ, 2σ and 4σ."""
        return cls(tuple((1 / 3, RBF(factor * bandwidth)) for factor in (1, 2, 4)))

    def profile(self, squared: Tensor) -> Tensor:
        first, *others = (weight * kernel.profile(squared) for weight, kernel in self.parts)
        return sum(others, first)

    def slope_(self, squared: Tensor) -> Tensor:
        (first_weight, first), *others = self.parts
        slopes = [(weight, kernel.slope_(squared.clone())) for weight, kernel in others]
        total = first.slope_(squared)
        if first_weight != 1:
            total.mul_(first_weight)
        for weight, slope in slopes:
            total.add_(slope, alpha=weight)
        return total


def _root(squared: Tensor) -> Tensor:
    """A square root whose gradient at zero is zero, not infinite."""
    return squared.clamp_min(torch.finfo(squared.dtype).tiny).sqrt()


KERNELS: dict[str, Callable[[float], Kernel]] = {
    "rbf": RBF,
    "mixture": Mixture.of_rbfs,
    "rational_quadratic": RationalQuadratic,
    "laplacian": Laplacian,
    "energy": lambda bandwidth: Mixture(((1 / bandwidth, Energy()),)),
}
"""Kernels by name, each made from a bandwidth. For `energy` it only sets the unit of length."""
