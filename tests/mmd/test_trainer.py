import copy
import math
from contextlib import nullcontext
from dataclasses import replace

import pytest
import torch

from mmd import RBF, RECIPES, Trainer, TrainingSet
from mmd.data_spec import DataSpec
from mmd.discrepancy import reference
from mmd.families.registry import choose_recipe
from mmd.numerics.devices import choose_device, tensor_float32
from mmd.training.loop import DivergedError
from mmd.training.optimiser import EPSILON, RMSPROP_DECAY, Optimiser


def blobs(rows=600):
    random = torch.Generator().manual_seed(0)
    centres = 2 * torch.randn(3, 2, 3, generator=random)
    return centres[torch.arange(rows) % 3] + 0.3 * torch.randn(rows, 2, 3, generator=random)


def same(first, second):
    return first.keys() == second.keys() and all(first[k].equal(second[k]) for k in first)


def draws_of(generator_step, step):
    generator_step.prepare(step)
    return generator_step.noise().double(), generator_step.rows()


def test_paper_recipe_is_algorithm_1():
    """Against the algorithm in float64, with autograd and torch's own RMSProp."""
    recipe = replace(RECIPES["paper"], widths=(8, 6, 8), batch_size=20, noise_period=4)
    data = TrainingSet(blobs(60))
    trainer = Trainer(data, recipe)
    assert isinstance(trainer.model.nets.generator.activation, torch.nn.Sigmoid)
    minibatches = [draws_of(trainer.generator_step, step)[1] for step in range(3)]
    assert sorted(torch.cat(minibatches).tolist()) == list(range(60))

    plain = copy.deepcopy(trainer.model.nets.generator).double()
    rmsprop = torch.optim.RMSprop(plain.parameters(), recipe.learning_rate, RMSPROP_DECAY, EPSILON)
    draws = []
    for step in range(10):
        if step % 4 == 0:
            draws.append(draws_of(trainer.generator_step, step)[0])
        batch = data.points[minibatches[step % 3]]
        rmsprop.zero_grad()
        reference.training_cost(
            plain(draws[-1]), batch, RBF(recipe.bandwidth * data.median)
        ).backward()
        rmsprop.step()
    assert not draws[0].equal(draws[1])

    trainer.advance(3)
    trainer.advance(10)
    for fast, exact in zip(
        trainer.model.nets.generator.parameters(), plain.parameters(), strict=True
    ):
        torch.testing.assert_close(fast.double(), exact, rtol=0, atol=2e-5)


def test_fused_adam_is_adam():
    net = torch.nn.Linear(3, 2)
    twin, fused = copy.deepcopy(net), Optimiser(net, "adam", weight_decay=0.1)
    fused.set_learning_rate(0.01)
    plain = torch.optim.AdamW(twin.parameters(), 0.01, (0.9, 0.99), EPSILON, 0.1, foreach=False)
    for _ in range(20):
        fused.step(torch.autograd.grad(net(torch.eye(3)).square().sum(), fused.parameters))
        plain.zero_grad()
        twin(torch.eye(3)).square().sum().backward()
        plain.step()
    torch.testing.assert_close(net.weight, twin.weight)


@pytest.mark.parametrize("name", ["paper", "plain"])
def test_bfloat16_gradient_is_near_the_float64_reference(name, device):
    data = TrainingSet(torch.rand(200, 64), device, torch.bfloat16)
    trainer = Trainer(data, replace(RECIPES[name], widths=(300, 300), batch_size=100))
    generator_step, plain = (
        trainer.generator_step,
        copy.deepcopy(trainer.model.nets.generator).double(),
    )
    generator_step.aim(*trainer.stage.targets())
    generator_step.prepare(0)
    with tensor_float32() if generator_step.tf32 else nullcontext():
        torch.autograd.backward(*generator_step.forward(*generator_step.draws()))
    noise, rows = draws_of(generator_step, 0)
    reference.training_cost(plain(noise), data.points[rows], generator_step.kernel).backward()
    fast, exact = (
        torch.cat([p.grad.flatten() for p in n.parameters()]) for n in (generator_step.net, plain)
    )
    assert 1e-4 < (fast - exact).norm() / exact.norm() < 0.05


def test_trials_share_an_autoencoder_without_changing_their_result():
    recipe = replace(RECIPES["code"], widths=(16,), batch_size=50, decoder_width=32)
    other = replace(recipe, widths=(24, 24), bandwidth=0.3)

    def train(data, recipe, legs=(10, 30)):
        trainer = Trainer(data, recipe)
        steps = sum(1 for leg in legs for _ in trainer.leg(leg))
        return trainer.state(), steps

    shared = TrainingSet(blobs())
    assert train(shared, recipe)[1] == 150
    state, steps = train(shared, other)
    assert steps == 30
    assert same(state, train(TrainingSet(blobs()), other)[0])
    assert train(shared, replace(recipe, code_noise=0.3))[1] == 150
    assert train(shared, replace(recipe, error_clip=0.1))[1] == 150
    assert train(shared, recipe, legs=(30,))[1] == 150


@pytest.mark.parametrize(("clip", "resting"), [(1.0, 0.25), (0.05, 0.05 / 3)])
def test_decoder_rests_at_the_mean_or_with_clipped_errors_near_the_median(clip, resting):
    """Codes drowned in noise tell nothing, and each column is 1 in a quarter of the rows."""
    points = (torch.arange(400) % 4 == torch.arange(4)[:, None]).T.float()
    recipe = replace(RECIPES["code"], code_noise=100, error_clip=clip, decoder_width=2, widths=(2,))
    trainer = Trainer(TrainingSet(points), recipe)
    list(trainer.stage.learn(400, math.inf))
    decoded = trainer.model.nets.decoder(100 * torch.randn(1_000, recipe.latent_size))
    assert decoded.median().item() == pytest.approx(resting, rel=0.25)


def test_divergence_is_an_error():
    recipe = replace(RECIPES["code"], learning_rate=1e12, widths=(16,) * 4, batch_size=50)
    with pytest.raises(DivergedError):
        Trainer(TrainingSet(blobs()), recipe).advance(60)


def test_curve_is_the_mmd2_and_grows_logarithmically():
    trainer = Trainer(TrainingSet(blobs()), replace(RECIPES["plain"], widths=(16,), batch_size=30))
    trainer.advance(3_000)
    steps, values = zip(*trainer.generator_step.curve, strict=True)
    assert len(steps) < 12 + math.log(3_000 / 500, 1.1)
    assert values[0] > 0.1 > 2 * abs(sum(values[-10:]) / 10)


def test_auto_takes_codes_in_many_dimensions():
    assert [choose_recipe("auto", DataSpec(dimensions=size)).name for size in (2, 784)] == [
        "data",
        "code",
    ]


@pytest.mark.parametrize(("gpus", "chosen"), [(0, "cpu"), (2, "cuda")])
def test_auto_takes_cuda_when_there_is_one(monkeypatch, gpus, chosen):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    assert choose_device("auto").type == chosen
    with pytest.raises(ValueError, match="needs a GPU"):
        choose_device("cuda:2")
