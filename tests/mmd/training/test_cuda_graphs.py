"""On a CPU a recording of torch's operations stands in for the CUDA graph. Like a graph, it
replays them on the same memory with the same scalars, and cannot read a value on the host.
"""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmd import RECIPES, Trainer, TrainingSet
from mmd.data_spec import PIXELS
from mmd.families.generator_step import MMDStep
from mmd.families.registry import family_of
from mmd.training import cuda_graphs
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*operation.tags}:
            raise RuntimeError(f"{operation} waits for the device")
        results = operation(*args, **kwargs or {})
        if not operation.is_view:
            self.calls.append((operation, args, kwargs or {}, tree_leaves(results)))
        return results

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, results in self.calls:
            for old, new in zip(results, tree_leaves(operation(*args, **kwargs)), strict=True):
                if old is not None:
                    old.data.copy_(new)


def record(step, generators):
    with Recording() as recording:
        step()
    return recording.replay


def trained(recipe, device, compiles=False):
    points = torch.randn(300, 5, generator=torch.Generator().manual_seed(0))
    small = replace(recipe, widths=(16, 16), batch_size=40, decoder_width=16)
    images = family_of(recipe).needs.get(recipe.name) == PIXELS
    data = TrainingSet(points[:, :4].view(-1, 2, 2) if images else points, device)
    if recipe.space in ("table", "columns"):  # With a category and classes, which add to the step.
        labels = torch.arange(300) % 3
        cells = torch.cat([points, labels[:, None]], 1).double()
        coding = TableTransform.fit(cells, [ColumnSpec()] * 5 + [ColumnSpec(3)])
        data, small = (
            TrainingSet(cells, device, coding=coding, labels=labels),
            replace(small, clusters=6),
        )
    trainer = Trainer(data, replace(small, noise_period=3))
    trainer.advance(5)
    trainer.generator_step.compiles = compiles
    list(trainer.leg(60))
    return trainer.state()


@pytest.fixture
def captured_and_eager(device, monkeypatch):
    def train(recipe):
        monkeypatch.setitem(cuda_graphs.CAPTURES, "cpu", record)
        captured = trained(recipe, device)
        monkeypatch.setattr(cuda_graphs, "CAPTURES", {})
        return captured, trained(recipe, device)

    return train


@pytest.mark.parametrize("name", RECIPES)
def test_captured_training_is_eager_training(name, captured_and_eager, caplog):
    torch.testing.assert_close(*captured_and_eager(RECIPES[name]), rtol=1e-3, atol=1e-4)
    assert not caplog.records


def test_step_that_a_graph_would_freeze_is_run_eagerly(captured_and_eager, monkeypatch, caplog):
    prepare, noise = MMDStep.prepare, MMDStep.noise

    def remember(generator_step, step):
        generator_step.shift = step % 7
        prepare(generator_step, step)

    monkeypatch.setattr(MMDStep, "prepare", remember)
    monkeypatch.setattr(
        MMDStep, "noise", lambda generator_step: noise(generator_step) + generator_step.shift
    )
    torch.testing.assert_close(*captured_and_eager(RECIPES["data"]))
    assert "differ from eager ones" in caplog.text


def test_step_that_cannot_be_captured_is_run_eagerly(monkeypatch, caplog):
    noise = MMDStep.noise
    monkeypatch.setattr(MMDStep, "noise", lambda m: noise(m) + torch.ones(()).item())
    eager = trained(RECIPES["data"], "cpu")
    monkeypatch.setitem(cuda_graphs.CAPTURES, "cpu", record)
    torch.testing.assert_close(trained(RECIPES["data"], "cpu"), eager)
    assert "waits for the device" in caplog.text


@pytest.mark.parametrize("name", ["paper", "data", "plain", "code", "table"])
def test_compiled_training_is_eager_training(name, device, monkeypatch, caplog):
    """On a CPU the step is traced whole and rewritten as for a GPU, but no kernels are built."""
    eager, built = trained(RECIPES[name], device), []
    compiled = cuda_graphs.compiled
    if device == "cpu":
        monkeypatch.setitem(cuda_graphs.CAPTURES, "cpu", lambda step, generators: step)
        compiled = partial(torch.compile, fullgraph=True, dynamic=False, backend="aot_eager")
    monkeypatch.setattr(cuda_graphs, "compiled", lambda part: built.append(part) or compiled(part))
    state = trained(RECIPES[name], device, compiles=True)
    assert len(built) == 2
    assert "Training without" not in caplog.text
    weights = [key for key in state if key.endswith("weight")]
    assert max((state[key] - eager[key]).norm() / eager[key].norm() for key in weights) < 0.05


@pytest.mark.parametrize("fault", ["no compiler", "differ from eager ones"])
def test_step_that_compiles_badly_is_captured_as_it_is(fault, device, monkeypatch, caplog):
    def compiled(part):
        if fault == "no compiler":
            raise OSError(fault)
        return part if part.__name__ == "forward" else lambda gradients: None

    monkeypatch.setitem(cuda_graphs.CAPTURES, "cpu", record)
    monkeypatch.setattr(cuda_graphs, "compiled", compiled)
    torch.testing.assert_close(*(trained(RECIPES["data"], device, flag) for flag in (True, False)))
    [warning] = [text for name, _, text in caplog.record_tuples if name == "mmd-tune"]
    assert warning.startswith("Training without compiling")
    assert warning.endswith(fault)
