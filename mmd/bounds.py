"""The bounds of Dziugaite, Roy and Ghahramani (2015), for a kernel between 0 and K.

Theorem 4 says that with M points a side, the unbiased MMD² is off by more than ε with probability
at most 2 exp(-ε² M / 16 K²). Theorem 5 asks that of T + 1 estimates at once, and concludes that the
best of T generators on the sample is within 2ε of the best in truth. Solving (T + 1) times that
probability = δ for ε gives the corollary:

    2ε = 8 K √( log(2 (T + 1) / δ) / M )

In the functions, `error` is ε, `samples` M, `generators` T and `kernel_bound` K. Each raises
`ValueError` for a δ outside (0, 1), or another argument that is not positive.
"""

import math


def deviation_probability(error: float, samples: int, kernel_bound: float = 1.0) -> float:
    """At most this often is the estimate further than `error` from the true MMD²."""
    _require(error=error, samples=samples, kernel_bound=kernel_bound)
    return min(1.0, 2 * math.exp(-(error**2) * _paired(samples) / (16 * kernel_bound**2)))


def deviation_bound(samples: int, delta: float, kernel_bound: float = 1.0) -> float:
    """The estimate is within this of the true MMD², with probability 1 - δ."""
    _require(delta, samples=samples - 1, kernel_bound=kernel_bound)
    return 4 * kernel_bound * math.sqrt(math.log(2 / delta) / _paired(samples))


def generalisation_bound(
    samples: int, delta: float, generators: int, kernel_bound: float = 1.0
) -> float:
    """The chosen one of so many generators is within this of the best, with probability 1 - δ."""
    _require(delta, generators=generators)
    return 2 * deviation_bound(samples, delta / (generators + 1), kernel_bound)


def samples_needed(
    error: float, delta: float, generators: int | None = None, kernel_bound: float = 1.0
) -> int:
    """The fewest points a side for which the deviation bound is at most `error`.

    With `generators`, it is the generalisation bound.
    """
    _require(error=error)
    at_two = (
        deviation_bound(2, delta, kernel_bound)
        if generators is None
        else generalisation_bound(2, delta, generators, kernel_bound)
    )
    return 2 * math.ceil((at_two / error) ** 2)


def rate(samples: int, exponent: float) -> float:
    """Theorem 1's r without its constant, for a fat-shattering dimension that grows as ε⁻ᵖ."""
    _require(samples=samples, exponent=exponent)
    if exponent > 2:
        return float(samples ** (-1 / exponent))
    return float(math.log(samples) ** (1.5 if exponent == 2 else 0) / math.sqrt(samples))


def _paired(samples: int) -> int:
    """The proof pairs the points, and so leaves an odd one out."""
    return samples - samples % 2


def _require(delta: float = 0.5, **positive: float) -> None:
    if not 0 < delta < 1:
        raise ValueError(f"delta is a probability, between 0 and 1; got {delta}")
    for name, value in positive.items():
        if not 0 < value < math.inf:
            raise ValueError(f"{name} is too small, or not finite")
