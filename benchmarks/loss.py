"""The MMD loss's value and gradient, in milliseconds, against peers."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import product

import torch
from torch import Tensor

import mmd
from benchmarks.peers import PEERS, Loss, peer_losses
from benchmarks.timing import Row, race

BATCHES = (100, 500, 4_000)
DIMENSIONS = (2, 32, 784, 3_072)


def rows() -> Iterator[Row]:
    gains = []
    for batch, dimensions in product(BATCHES, DIMENSIONS):
        torch.manual_seed(0)
        samples, data = torch.randn(batch, dimensions), torch.randn(batch, dimensions) + 0.5
        bandwidth = 0.5 * mmd.median_distance(data)
        losses: dict[str, Loss] = {
            "ours": partial(mmd.training_cost, kernel=mmd.RBF(bandwidth)),
            **peer_losses(bandwidth, dimensions),
        }
        calls = {name: partial(_gradient, loss, samples, data) for name, loss in losses.items()}
        ours = calls["ours"]()
        for name, call in calls.items():
            # GeomLoss's estimator is the biased one, which differs by a part in the batch size.
            if (call() - ours).norm() > 0.05 * ours.norm():
                raise AssertionError(f"{name} gives another gradient at {batch} x {dimensions}")
        times = race(calls)
        gains.append(min(times[name] for name in PEERS if name in times) / times["ours"])
        row = {"batch": f"{batch:,}", "dimensions": f"{dimensions:,}"}
        row |= {name: f"{times[name]:,.2f}" if name in times else "" for name in ("ours", *PEERS)}
        yield row | {"gain": f"{gains[-1]:.1f}×"}
    mean = statistics.geometric_mean(gains)
    yield dict.fromkeys(row, "") | {"batch": "geometric mean", "gain": f"{mean:.1f}×"}


def _gradient(loss: Loss, samples: Tensor, data: Tensor) -> Tensor:
    samples = samples.detach().requires_grad_()
    return torch.autograd.grad(loss(samples, data), samples)[0]
