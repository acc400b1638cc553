"""The two-sample test: its level, its power beside the median heuristic's, and its speed."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

import mmd
from benchmarks.timing import Row, race

LEVEL = 0.05
NULL_REPEATS, POWER_REPEATS = 1_000, 300
ROWS, PERMUTATIONS = 100, 199
TIMED_ROWS, TIMED_PERMUTATIONS = 2_000, 100

Draw = Callable[[], tuple[Tensor, Tensor]]


def _normal(dimensions: int, rows: int = ROWS) -> Tensor:
    return torch.randn(rows, dimensions)


def _blobs(correlation: float) -> Tensor:
    first, other = _normal(2, 3 * ROWS).T
    second = correlation * first + math.sqrt(1 - correlation**2) * other
    return 10 * torch.randint(3, (3 * ROWS, 2)) + torch.stack([first, second], 1)


def _laplace(dimensions: int) -> Tensor:
    draws = torch.empty(2, 2 * ROWS, dimensions).exponential_()
    return (draws[0] - draws[1]) / math.sqrt(2)


NULLS: dict[str, Draw] = {
    "normal, 10 dimensions": lambda: (_normal(10), _normal(10)),
    "unequal scales and sizes": lambda: (
        _normal(3, 40).cumsum(1).exp(),
        _normal(3, 160).cumsum(1).exp(),
    ),
    "two columns of 0 or 1": lambda: ((_normal(2) > 0).float(), (_normal(2) > 0).float()),
}
ALTERNATIVES: dict[str, Draw] = {
    "spread 1.12 times, 10 dimensions": lambda: (_normal(10), 1.12 * _normal(10)),
    "Laplace tails, 3 dimensions": lambda: (_normal(3, 2 * ROWS), _laplace(3)),
    "nine blobs, correlated inside": lambda: (_blobs(0), _blobs(0.8)),
    "means 0.15 apart, 10 dimensions": lambda: (_normal(10), _normal(10) + 0.15),
}


def power() -> Iterator[Row]:
    torch.manual_seed(0)
    for kind, draws, repeats in (
        ("null", NULLS, NULL_REPEATS),
        ("alternative", ALTERNATIVES, POWER_REPEATS),
    ):
        for name, draw in draws.items():
            tests = [
                mmd.two_sample_test(*draw(), permutations=PERMUTATIONS, seed=seed)
                for seed in range(repeats)
            ]
            ours = sum(test.p_value <= LEVEL for test in tests)
            median = sum(test.kernels[0].p_value <= LEVEL for test in tests)
            yield {
                "samples": f"{kind}: {name}",
                "repeats": f"{repeats:,}",
                "ours rejects": f"{ours / repeats:.1%}",
                "the median heuristic's test": f"{median / repeats:.1%}",
            }


def speed() -> Iterator[Row]:
    times = race(_contenders(_normal(10, TIMED_ROWS), _normal(10, TIMED_ROWS)))
    fastest = min(ms for name, ms in times.items() if name != "ours")
    seconds = {name: f"{ms / 1e3:.2f}" for name, ms in times.items()}
    yield seconds | {"gain": f"{fastest / times['ours']:.0f}×"}


def _contenders(x: Tensor, y: Tensor) -> dict[str, Callable[[], object]]:
    from alibi_detect.cd import MMDDrift
    from hyppo.ksample import MMD

    a, b, count = x.numpy(), y.numpy(), TIMED_PERMUTATIONS
    return {
        "ours": lambda: mmd.two_sample_test(x, y, permutations=count),
        "alibi-detect": lambda: MMDDrift(a, backend="pytorch", n_permutations=count).predict(b),
        "hyppo": lambda: MMD().test(a, b, reps=count, auto=False, workers=-1),
    }
