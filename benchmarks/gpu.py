"""A training step on a GPU, in microseconds: eager, as a graph, four at once, and compiled.

It fails if a graph is not taken, or if one does not train as eager steps do.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from unittest import mock

import torch

import mmd
from benchmarks.timing import Row
from mmd.numerics.devices import clock
from mmd.training import cuda_graphs
from tuner.workers.streams import STREAMS, TURN, DeviceStream

STEPS = 2_000
EAGER_STEPS = 300
CHECKED_STEPS = 300


def rows(device: str = "cuda") -> Iterator[Row]:
    if device == "cuda" and not torch.cuda.is_available():
        yield {"skipped": "there is no CUDA device"}
        return
    torch.manual_seed(0)
    images = torch.randn(52_000, 10).matmul(torch.randn(10, 784)).sigmoid()
    data, held_out = mmd.TrainingSet(images[:-2_000], device), images[-2_000:].to(device)
    for name in ("paper", "data", "plain", "code"):
        recipe = mmd.RECIPES[name]
        with mock.patch.dict(cuda_graphs.CAPTURES, clear=True):
            eager = _Timed(data, recipe).alone(EAGER_STEPS)
        with mock.patch.object(cuda_graphs.log, "warning") as fallback:
            graph = _Timed(data, recipe).alone(STEPS)
            together = _together(data, recipe)
            compiled = (long_run := _Timed(data, recipe, compiles=True)).alone(STEPS)
            distances = _compare(data, recipe, held_out)
        if fallback.called:
            raise AssertionError(f"{name} fell back: {fallback.call_args}")
        yield {
            "recipe": f"`{name}`",
            "eager": f"{eager:,.0f}",
            "graph": f"{graph:.0f} ({eager / graph:.0f}×)",
            f"{STREAMS[device]} at once, each": f"{together:.0f}",
            "compiled": f"{compiled:.0f} ({eager / compiled:.0f}×)",
            "seconds to compile": f"{long_run.start_up:.0f}",
            "held-out MMD²: eager float32, compiled": distances,
        }


class _Timed:
    """The MMD net's endless leg, from its second step."""

    def __init__(self, data: mmd.TrainingSet, recipe: mmd.Recipe, compiles: bool = False) -> None:
        self._device = data.device
        trainer = mmd.Trainer(data, replace(recipe, learning_rate=1e-6))
        trainer.generator_step.aim(*trainer.stage.targets())
        trainer.generator_step.compiles = compiles
        started = clock(data.device)
        next(leg := trainer.generator_step.leg(10**9))
        self.leg, self.start_up = leg, clock(data.device) - started

    def alone(self, steps: int) -> float:
        started = clock(self._device)
        [*islice(self.leg, steps)]
        return 1e6 * (clock(self._device) - started) / steps


def _together(data: mmd.TrainingSet, recipe: mmd.Recipe) -> float:
    legs, turn = {}, TURN[data.device.type]
    for _ in range(STREAMS[data.device.type]):
        with (stream := DeviceStream(data.device)).entered():
            legs[stream] = _Timed(data, recipe).leg
    started = clock(data.device)
    for _ in range(STEPS // turn):
        for stream, leg in legs.items():
            with stream.entered():
                [*islice(leg, turn)]
    return 1e6 * (clock(data.device) - started) / (STEPS * len(legs))


def _compare(data: mmd.TrainingSet, recipe: mmd.Recipe, held_out: torch.Tensor) -> str:
    """Both against the untrained model's MMD², which the difference must be a small part of."""

    def distance(trainer: mmd.Trainer) -> float:
        return mmd.mmd2(trainer.model.sample(2_000), held_out, mmd.RBF(0.5 * data.median))

    plain = mmd.Trainer(mmd.TrainingSet(data.points, data.device, torch.float32), recipe)
    fast, untrained = mmd.Trainer(data, recipe), distance(plain)
    with mock.patch.dict(cuda_graphs.CAPTURES, clear=True):
        plain.advance(CHECKED_STEPS)
    fast.generator_step.compiles = True
    [*fast.leg(CHECKED_STEPS)]
    eager, compiled = distance(plain), distance(fast)
    if abs(eager - compiled) > 0.1 * (untrained - eager):
        raise AssertionError(f"{recipe.name}: MMD² {untrained} became {eager} and {compiled}")
    return f"{eager:.1e}, {compiled:.1e}"
