from dataclasses import replace

import pytest
import torch

from mmd import RBF, RECIPES, Kernel, MMDLoss, Model, Trainer, TrainingSet, mmd2
from mmd.discrepancy import reference
from mmd.discrepancy.estimators import cost_gradient
from mmd.metrics.table_scorer import TableScorer
from mmd.nets.low_rank_noise import LEAST_ROWS, LowRankClusteredNoise
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform

ANGLES = torch.arange(8) * torch.pi / 4
RING = 2 * torch.stack([ANGLES.cos(), ANGLES.sin()], 1)
GRID = 2.0 * torch.cartesian_prod(*[torch.arange(-2, 3)] * 2)


def table_set(cells, kinds, device="cpu", **labels):
    return TrainingSet(
        cells.double(), device, coding=TableTransform.fit(cells.double(), kinds), **labels
    )


@pytest.mark.parametrize(("centres", "spread"), [(RING, 0.02), (GRID, 0.05)], ids=["ring", "grid"])
def test_every_mode_is_covered_and_little_lies_between(centres, spread, device):
    points = centres[torch.randint(len(centres), (2_000,))] + spread * torch.randn(2_000, 2)
    trainer = Trainer(
        table_set(points, [ColumnSpec()] * 2, device), replace(RECIPES["table"], clusters=100)
    )
    trainer.advance(50)
    near = (torch.cdist(trainer.model.sample(5_000).cpu().float(), centres) < 3 * spread).float()
    assert near.sum(1).mean() > 0.9
    assert near.mean(0).min() > 0.6 / len(centres)


def test_mmd_net_learns_what_one_cluster_cannot_hold(device):
    x = torch.randn(2_000)
    data = table_set(
        torch.stack([x, x.square() + 0.1 * torch.randn(2_000)], 1), [ColumnSpec()] * 2, device
    )
    trainer = Trainer(
        data, replace(RECIPES["table"], clusters=1, learning_rate=5e-3, batch_size=128)
    )

    def error():
        x, y = trainer.model.sample(2_000).T
        return (y - x.square()).abs().median()

    before = error()
    trainer.advance(400)
    assert error() < before / 3


def test_short_table_is_not_learned_by_heart():
    train, validation = torch.randn(2, 40, 4).double()
    data = table_set(train, [ColumnSpec()] * 4)
    recipe = replace(RECIPES["table"], clusters=1, batch_size=64, learning_rate=5e-3)
    (trainer := Trainer(data, recipe)).advance(1_500)
    scorer = TableScorer(data.coding, train, data.points, validation, len(train))
    assert scorer.score(trainer.model.sample(1_000)).closeness < 0.56


def test_clusters_keep_the_covariance_and_none_stands_for_a_few_rows():
    points = torch.randn(600, 40) @ torch.randn(40, 40) / 6
    points[0] = 30
    noise = LowRankClusteredNoise(20, 40, spread=1)
    noise.fit(points)
    sizes = noise.cumulative_weights.diff(prepend=torch.zeros(1)).mul(600).round()
    assert sizes[sizes > 0].min() >= LEAST_ROWS
    made = noise(torch.randn(100_000, noise.input_size))
    assert torch.allclose(made.T.cov(), points.T.cov(), atol=0.25)


@pytest.mark.parametrize("name", ["data", "code", "table"])
def test_classes_are_drawn_in_their_shares_and_on_demand(name, device, tmp_path):
    labels = (torch.arange(600) % 4 == 0).long()
    points = torch.randn(600, 3) / 4 + 3 * labels[:, None]
    data = table_set(points, [ColumnSpec()] * 3, device, labels=labels)
    recipe = replace(RECIPES[name], widths=(32, 32), batch_size=64, clusters=8, bandwidth=1)
    trainer = Trainer(data, recipe)
    trainer.advance(400)
    (tmp_path / "model").write_bytes(trainer.model.to_bytes())
    model = Model.load(tmp_path / "model")
    assert torch.allclose(model.sample(50), trainer.model.sample(50).cpu(), atol=0.01)
    assert (model.sample(1_000)[:, 0] > 1.5).float().mean() == pytest.approx(0.25, abs=0.02)
    for label in (0, 1):
        assert ((model.sample(500, label=label)[:, 0] > 1.5) == label).float().mean() > 0.95


@pytest.mark.parametrize("kernel", [RBF(1.5), None])
def test_loss_module_has_the_value_and_both_gradients_of_the_plain_formula(kernel):
    x, y = (torch.randn(rows, 3, dtype=torch.float64, requires_grad=True) for rows in (30, 20))
    loss = MMDLoss(kernel)(x, y + 1)
    if kernel is None:
        assert loss > MMDLoss()(x, y)
        return
    plain = reference.mmd2(x, y + 1, kernel)
    assert loss.item() == pytest.approx(mmd2(x, y + 1, kernel))
    for ours, true in zip(
        *(torch.autograd.grad(one, (x, y)) for one in (loss, plain)), strict=True
    ):
        assert torch.allclose(ours, true)


def test_kernel_needs_only_its_value():
    class Gaussian(Kernel):
        def value(self, u):
            return torch.exp(-u / 2)

    x, y = torch.randn(2, 40, 3)
    assert torch.allclose(cost_gradient(x, y, Gaussian()), cost_gradient(x, y, RBF(1)), atol=1e-6)
