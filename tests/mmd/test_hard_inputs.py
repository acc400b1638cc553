"""Inputs that break other MMD and KDE code."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

import mmd
from mmd import RBF, RECIPES, Energy, Trainer, TrainingSet, median_distance, mmd2
from mmd.discrepancy import reference
from mmd.discrepancy.estimators import cost_gradient, training_cost
from mmd.metrics.parzen import best_width, log_density
from mmd.numerics.distances import squared_distances


def scored(samples, data):
    return mmd.score(samples, train=data[:100], validation=data[100:150], held_out=data[150:])


@pytest.mark.parametrize("columns", [1, 100])
def test_large_float32_values_keep_their_distance(columns):
    points = torch.full((2, columns), 512_695.0)
    points[1, 0] = 512_804.0
    assert squared_distances(points[:1], points[1:]).sqrt().item() == 109
    assert median_distance(points) == 109
    assert mmd2(points, points.clone(), Energy()) == pytest.approx(-109)
    data = points + 50
    assert cost_gradient(points, data, RBF(100)) == pytest.approx(
        cost_gradient(points - 512_695, data - 512_695, RBF(100)), rel=1e-4
    )


@pytest.mark.parametrize("columns", [3, 300])
def test_set_against_itself_has_a_zero_diagonal(columns):
    points = 10 * torch.randn(50, columns)
    assert squared_distances(points, points.clone()).diagonal().eq(0).all()


def test_set_against_itself_has_the_right_finite_gradient(kernel):
    points = torch.randn(50, 5)
    fast, plain = points.clone().requires_grad_(), points.double().requires_grad_()
    training_cost(fast, points, kernel).backward()
    reference.training_cost(plain, points, kernel).backward()
    assert (fast.grad - plain.grad).norm() < 0.02 * plain.grad.norm()


def test_identical_points_have_no_gradient(kernel):
    points = torch.ones(8, 3)
    assert cost_gradient(points, points, kernel).eq(0).all()


def test_negative_mmd2_is_reported_as_it_is():
    points = torch.tensor([0.0, 1.0])
    assert mmd2(points, points, RBF(1)) == pytest.approx(math.exp(-0.5) - 1)


@pytest.mark.parametrize("rows", [100, 50_000])
def test_mostly_identical_rows_give_a_bandwidth_from_the_others(rows):
    points = torch.zeros(rows, 2)
    points[1], points[2] = torch.tensor([3.0, 0]), torch.tensor([0, 4.0])
    assert median_distance(points) == pytest.approx(4)


def test_wholly_identical_rows_are_refused():
    with pytest.raises(ValueError, match="two different rows"):
        median_distance(torch.ones(10, 2))


ENTRY_POINTS = {
    "mmd2 x": lambda points: mmd2(points, torch.randn(5, 3), RBF(1)),
    "mmd2 y": lambda points: mmd2(torch.randn(5, 3), points, RBF(1)),
    "cost": lambda points: training_cost(points, torch.randn(5, 3), RBF(1)),
    "median": median_distance,
    "training": TrainingSet,
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_one_row_is_refused(name):
    with pytest.raises(ValueError, match="two rows are needed"):
        ENTRY_POINTS[name](torch.randn(1, 3))


@pytest.mark.parametrize("cell", [math.nan, math.inf])
@pytest.mark.parametrize(
    "call",
    [
        *ENTRY_POINTS.values(),
        lambda points: log_density(points, torch.randn(5, 3), 1),
        lambda points: scored(points, torch.randn(200, 3)),
        lambda points: scored(torch.randn(9, 3), torch.cat([points, torch.randn(200, 3)])),
    ],
)
def test_empty_cell_is_named(call, cell):
    points = torch.randn(9, 3)
    points[4, 2] = cell
    with pytest.raises(ValueError, match="row 4, column 2"):
        call(points)


@pytest.mark.parametrize(
    "recipe", [name for name in RECIPES if name not in ("edges", "convolutional")]
)
def test_constant_column_is_kept_and_scores_finitely(recipe, data_for):
    data = torch.randn(200, 4)
    data[:, 1] = 7.3
    trainer = Trainer(
        data_for(RECIPES[recipe], data[:100]), replace(RECIPES[recipe], widths=(16, 16))
    )
    trainer.advance(10)
    samples = trainer.model.sample(300)
    assert samples[:, 1].eq(data[0, 1]).all()
    assert all(map(math.isfinite, scored(samples, data).measures().values()))


def test_two_thousand_dimensions_give_the_exact_log_density():
    points, samples = torch.randn(20, 2_000), torch.randn(50, 2_000)
    width = best_width(points, samples)
    window = torch.distributions.Normal(samples.double(), width)
    exact = window.log_prob(points.double()[:, None]).sum(2).logsumexp(1) - math.log(50)
    assert exact.max() < -2_000
    torch.testing.assert_close(log_density(points, samples, width), exact, rtol=1e-6, atol=0)


LARGE = """
import json, pathlib, re, torch, mmd
torch.manual_seed(0)
a, b = torch.randn(70, 79), torch.randn(93, 79) + 0.5
value = mmd.mmd2(a.repeat(100, 1), b.repeat(300, 1), mmd.RBF(9))
peak = re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]
print(json.dumps([value, 1024 * int(peak), a.tolist(), b.tolist()]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads its peak memory from /proc")
def test_7000_rows_against_27900_are_exact_in_under_a_gigabyte(root):
    # The rows repeat, so the exact value follows from the few distinct ones.
    done = subprocess.run([sys.executable, "-c", LARGE], cwd=root, capture_output=True, check=True)
    value, peak, a, b = json.loads(done.stdout)

    def mean_kernel(x, y):
        return (
            (-(torch.cdist(torch.tensor(x).double(), torch.tensor(y).double()) ** 2) / 162)
            .exp()
            .mean()
        )

    def within(x, rows):
        return (rows * mean_kernel(x, x) - 1) / (rows - 1)

    exact = within(a, 7_000) + within(b, 27_900) - 2 * mean_kernel(a, b)
    assert value == pytest.approx(exact.item(), rel=1e-9)
    assert peak < 1e9
