"""The `columns` family: its kernel score, its conditions and its filling."""

import math
from dataclasses import replace

import pytest
import torch

from mmd import RECIPES, Laplacian, Trainer, TrainingSet
from mmd.families.columns.heads import Numbers
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.conditions import Condition
from mmd.transforms.levels import APART, Levels
from mmd.transforms.table import TableTransform

SPECS = [ColumnSpec(3), ColumnSpec(), ColumnSpec(), ColumnSpec(step=1)]


def rows(count):
    """A plan, a size that depends on it, a price that follows the size, and a count with gaps."""
    plan = torch.multinomial(torch.tensor([0.6, 0.39, 0.01]), count, replacement=True)
    size = 2 * plan + torch.randn(count)
    visits = torch.poisson(3 + 10 * (plan == 1).float()).masked_fill(
        torch.rand(count) < 0.1, math.nan
    )
    return torch.stack([plan, size, 3 * size + 0.3 * torch.randn(count), visits], 1).double()


def trained(iterations=500, **changes):
    torch.manual_seed(1)
    cells = rows(4_000)
    data = TrainingSet(cells, coding=TableTransform.fit(cells, SPECS))
    recipe = replace(RECIPES["columns"], widths=(32, 32), levels=48, shuffling=0.5, **changes)
    (trainer := Trainer(data, recipe)).advance(iterations)
    return trainer.model


@pytest.fixture(scope="module")
def model():
    return trained()


def draw(model, count, where):
    return torch.cat([*model.sample_blocks(count, where=where)])


def residual(cells):
    return (cells[:, 2] - 3 * cells[:, 1]).abs().median().item()


def head_of(cells, bandwidth):
    levels = Levels(TableTransform.fit(cells[:, None], [ColumnSpec()]).margins[0], 24).fit()
    head = Numbers(1, len(levels.shares), 1)
    head.fit(0, levels, len(cells))
    head.aim(Laplacian(bandwidth))
    return head


@pytest.mark.parametrize("bandwidth", [0.01, 0.3])
def test_kernel_score_has_the_gradient_of_a_weighted_mmd2_and_rests_at_the_truth(bandwidth):
    head = head_of(torch.randn(500).double(), bandwidth)
    outputs = (0.5 * torch.randn(1, 1, 2 + head.size)).requires_grad_()
    draws = head.probabilities(outputs, slice(None))[0, 0, APART:]
    gram = Laplacian(bandwidth).profile((head.positions - head.positions.mT).square())[0]
    weights = (draws.detach() @ gram + 1e-6).rsqrt()
    expected = torch.zeros_like(outputs)
    for level, true in enumerate(torch.eye(len(draws))):
        cost = head.cost(outputs, torch.tensor([[APART + level]]), 1.0)
        mmd2 = (error := weights * (draws - true)) @ gram @ error
        fast, plain = (
            torch.autograd.grad(one, outputs, retain_graph=True)[0] for one in (cost, mmd2 / 2)
        )
        torch.testing.assert_close(fast, plain, atol=1e-3, rtol=1e-3)
        expected += draws[level].detach() * fast
    assert expected.abs().max() < 1e-3


def test_the_kernel_score_earns_the_relations_between_numbers(model):
    assert residual(model.sample(2_000)) < 0.35
    assert residual(trained(100, kernel_weight=0).sample(2_000)) > 2


def test_rare_range_is_drawn_directly_and_the_other_columns_follow(model, monkeypatch):
    high, drawn = rows(200_000)[:, 2].quantile(0.99).item(), []
    sample = model.nets.sample
    monkeypatch.setattr(
        model.nets, "sample", lambda noise, where: drawn.append(len(noise)) or sample(noise, where)
    )
    made = draw(model, 3_000, {2: Condition(bounds=((">=", high),))})
    assert (made[:, 2].min() >= high, len(made), sum(drawn) < 5_000) == (True, 3_000, True)
    assert made[:, 1].median() == pytest.approx(high / 3, abs=0.7)


def test_several_conditions_weigh_each_other_as_the_data_does(model):
    where = {0: Condition((0, 1)), 3: Condition(bounds=((">", 8),))}
    real = rows(50_000)
    real = real[where[0].meets(real[:, 0]) & where[3].meets(real[:, 3])]
    made = draw(model, 3_000, where)
    torch.testing.assert_close(made.mean(0), real.mean(0), atol=0.05, rtol=0.15)


def test_gaps_and_exact_values_can_be_asked_for_and_unknown_ones_are_refused(model):
    assert draw(model, 20, {3: Condition((math.nan,))})[:, 3].isnan().all()
    made = draw(model, 500, {1: Condition((0.123,)), 3: Condition(excluded=(3, math.nan))})
    assert made[:, 2].median() == pytest.approx(0.369, abs=0.2)
    assert not (made[:, 3].isnan() | (made[:, 3] == 3)).any()
    for impossible in (Condition((2.5,)), Condition((1e6,)), Condition(bounds=(("<", -1),))):
        with pytest.raises(ValueError, match="only 0 of"):
            draw(model, 5, {3: impossible})


def test_guess_is_the_conditional_mean_and_draws_have_the_conditional_spread(model):
    true = rows(1_000)
    wanted = torch.zeros_like(true, dtype=torch.bool).index_fill_(1, torch.tensor([1]), True)
    cells, gaps = true.masked_fill(wanted, math.nan), torch.full((4,), math.nan)
    guessed, drawn = (model.fill(cells, ~wanted, wanted, gaps, seed) for seed in (None, 0))
    torch.testing.assert_close(guessed[~wanted], true[~wanted], rtol=0, atol=0, equal_nan=True)
    errors = [(one - true)[:, 1].abs().median() for one in (guessed, drawn)]
    assert errors[0] < 0.12
    assert errors[0] < errors[1] < 0.2
