"""One whole training step at batch 500, in milliseconds, against peers and against its matmuls.

Peers get the same net, fused Adam, and the faster of float32 and bfloat16.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import cast

import torch
from torch import Tensor

import mmd
from benchmarks.peers import PEERS, Loss, peer_losses
from benchmarks.timing import Row, race
from mmd.families.generator_step import MMDStep
from mmd.nets.mlp import MLP
from mmd.numerics.matmul import product

BATCH = 500
STEPS = 5
NETS = {
    "1000-600-1000 on 784 pixels": mmd.RECIPES["paper"],
    "64-256-256 on 784 pixels": replace(mmd.RECIPES["paper"], widths=(64, 256, 256)),
    "128-128-128 on 7 codes": mmd.RECIPES["code"],
}


def rows() -> Iterator[Row]:
    torch.manual_seed(0)
    data = mmd.TrainingSet(torch.randn(5_000, 10).matmul(torch.randn(10, 784)).sigmoid())
    for label, recipe in NETS.items():
        # The weights barely move, so that every contender computes on the same numbers throughout.
        trainer = mmd.Trainer(data, replace(recipe, learning_rate=1e-9))
        generator_step, (targets, median) = trainer.generator_step, trainer.stage.targets()
        assert isinstance(generator_step, MMDStep)
        net = cast(MLP, generator_step.net)
        generator_step.aim(targets, median)
        calls: dict[str, Callable[[], None]] = {
            "ours": partial(_our_steps, generator_step.leg(10**9)),
            "matmuls": _matmuls(generator_step, targets),
        }
        for name, loss in peer_losses(recipe.bandwidth * median, targets.shape[1]).items():
            for half in (False, True):
                calls[name + "*" * half] = _peer_steps(net, targets, loss, half)
        for call in calls.values():
            call()
        times = {name: time / STEPS for name, time in race(calls).items()}
        peers = {name: min(times[name], times[f"{name}*"]) for name in PEERS if name in times}
        yield {
            "net": label,
            "ours": f"{times['ours']:.1f}",
            **{name: f"{peers[name]:.1f}" if name in peers else "" for name in PEERS},
            "gain": f"{min(peers.values()) / times['ours']:.1f}×",
            "our matmuls alone": f"{times['matmuls']:.1f}",
            "step over matmuls": f"{times['ours'] / times['matmuls']:.2f}×",
        }


def _our_steps(leg: Iterator[None]) -> None:
    for _ in islice(leg, STEPS):
        pass


def _peer_steps(net: MLP, targets: Tensor, loss: Loss, half: bool) -> Callable[[], None]:
    net = copy.deepcopy(net)
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-9, fused=True)

    def steps() -> None:
        for _ in range(STEPS):
            optimiser.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled=half):
                samples = net(torch.randn(BATCH, net.input_size))
            loss(samples, targets.index_select(0, torch.randint(len(targets), (BATCH,)))).backward()
            optimiser.step()

    return steps


def _matmuls(generator_step: MMDStep, targets: Tensor) -> Callable[[], None]:
    """The step's matrix products and nothing else, each in the precision that the step uses."""
    weights = [
        p.detach().to(generator_step.precision)
        for p in generator_step.net.parameters()
        if p.ndim == 2
    ]
    layers = [(w, *(torch.rand(BATCH, side).to(w.dtype) for side in w.shape)) for w in weights]
    points, pulls = targets[: 2 * BATCH], torch.rand(BATCH, 2 * BATCH)

    def steps() -> None:
        for _ in range(STEPS):
            for weight, gradient, inputs in layers:
                inputs @ weight.T
                gradient.T @ inputs
                gradient @ weight
            product(points[:BATCH], points)
            product(pulls, points.T)

    return steps
