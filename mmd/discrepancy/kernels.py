"""Radial kernels, k(x, y) = f(u) with u = rate · |x - y|².

A kernel is a rate, a function f and its derivative. Every estimator and gradient is built from
those three. The rate stands apart because the matmul that finds distances applies it for free.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Exponentials are taken in base 2, where torch's are up to four times as fast as in base e.
LN2 = math.log(2)
# 2⁻⁵⁸ is 3e-18, which no sum of kernel values notices. Anything smaller soon becomes a
# denormal number, and those slow a processor many times over.
LOWEST_EXPONENT = -58.0


class Kernel(ABC):
    """Subclass it with `value`. At the default `rate`, its argument is the squared distance.

    To evaluate any kernel at squared distances, call `profile`, since ours have other rates.
    """

    @property
    def rate(self) -> float:
        return 1.0

    @abstractmethod
    def value(self, u: Tensor) -> Tensor:
        """f(u)."""

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        """f'(u), which may overwrite u. Within `floor` of zero, on either side, u is rounding.

        This one is by autograd. Our kernels have theirs in closed form, which is faster.
        """
        with torch.enable_grad():
            u = (
                u.clamp_min(floor) if self.rate > 0 else u.clamp_max(-floor.abs())
            ).requires_grad_()
            return torch.autograd.grad(self.value(u).sum(), u)[0]

    def profile(self, squared: Tensor) -> Tensor:
        """The kernel's value at these squared distances."""
        return self.value(self.rate * squared)


@dataclass(frozen=True)
class Scaled(Kernel):
    """A kernel with a bandwidth σ, in the units of the data."""

    bandwidth: float

    def __post_init__(self) -> None:
        if not 0 < self.bandwidth < math.inf:
            raise ValueError(f"a bandwidth must be positive and finite, got {self.bandwidth}")


class RBF(Scaled):
    """exp(-d² / 2σ²)"""

    @property
    def rate(self) -> float:
        return -0.5 / (LN2 * self.bandwidth**2)

    def value(self, u: Tensor) -> Tensor:
        return u.clamp(LOWEST_EXPONENT, 0).exp2_()

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        return u.clamp_(LOWEST_EXPONENT, 0).exp2_().mul_(LN2)


class Laplacian(Scaled):
    """exp(-d / σ)"""

    @property
    def rate(self) -> float:
        return (LN2 * self.bandwidth) ** -2

    def value(self, u: Tensor) -> Tensor:
        return (-_root(u)).clamp_min_(LOWEST_EXPONENT).exp2_()

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        inverse = u.clamp_min_(floor).rsqrt().neg_()
        return u.mul_(inverse).clamp_min_(LOWEST_EXPONENT).exp2_().mul_(inverse).mul_(LN2 / 2)


@dataclass(frozen=True)
class RationalQuadratic(Scaled):
    """(1 + d² / 2ασ²)^-α, which tends to the RBF kernel as α grows."""

    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha < math.inf:
            raise ValueError(f"alpha must be positive and finite, got {self.alpha}")

    @property
    def rate(self) -> float:
        return 0.5 / (self.alpha * self.bandwidth**2)

    def value(self, u: Tensor) -> Tensor:
        return (1 + u.clamp_min(0)).pow(-self.alpha)

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        return u.clamp_min_(0).add_(1).pow_(-self.alpha - 1).mul_(-self.alpha)


@dataclass(frozen=True)
class Energy(Kernel):
    """-d. Its MMD² is the energy distance; it has no bandwidth, and its pull never fades."""

    def value(self, u: Tensor) -> Tensor:
        return -_root(u)

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        return u.clamp_min_(floor).rsqrt_().mul_(-0.5)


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

    def value(self, u: Tensor) -> Tensor:
        first, *others = (weight * kernel.profile(u) for weight, kernel in self.parts)
        return sum(others, first)

    def slope_(self, u: Tensor, floor: Tensor) -> Tensor:
        total = torch.zeros_like(u)
        for weight, kernel in self.parts:
            slope = kernel.slope_(kernel.rate * u, abs(kernel.rate) * floor)
            total.add_(slope, alpha=weight * kernel.rate)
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
