"""Checks that a step's CUDA graph is taken and trains as eager steps do, and times both."""

from collections.abc import Iterator
from unittest import mock

import torch

import mmd
from benchmarks.timing import Row
from mmd import graphs
from mmd.devices import clock

STEPS = 2_000


def rows(device: str = "cuda") -> Iterator[Row]:
    if device == "cuda" and not torch.cuda.is_available():
        yield {"skipped": "there is no CUDA device"}
        return
    torch.manual_seed(0)
    images = torch.randn(52_000, 10).matmul(torch.randn(10, 784)).sigmoid()
    for name, recipe in mmd.RECIPES.items():
        with mock.patch.object(graphs.log, "warning") as fallback:
            captured = _train(images, recipe, device)
        if fallback.called:
            raise AssertionError(f"{name} fell back to eager steps: {fallback.call_args}")
        with mock.patch.dict(graphs.CAPTURES, clear=True):
            eager = _train(images, recipe, device)
        yield {
            "recipe": f"`{name}`",
            "eager ms an iteration": f"{eager[0]:.3f}",
            "graph": f"{captured[0]:.3f}",
            "gain": f"{eager[0] / captured[0]:.1f}×",
            "held-out MMD², eager": f"{eager[1]:.2e}",
            "held-out MMD², graph": f"{captured[1]:.2e}",
        }


def _train(images: torch.Tensor, recipe: mmd.Recipe, device: str) -> tuple[float, float]:
    data, held_out = mmd.TrainingSet(images[:-2_000], device), images[-2_000:].to(device)
    trainer = mmd.Trainer(data, recipe)
    trainer.advance(10)
    started = clock(data.device)
    trainer.advance(10 + STEPS)
    milliseconds = 1e3 * (clock(data.device) - started) / STEPS
    return milliseconds, mmd.mmd2(trainer.model.sample(2_000), held_out, mmd.RBF(data.median))
