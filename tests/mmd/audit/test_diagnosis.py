import math

import pytest
import torch

from mmd import RECIPES, Model
from mmd.audit.diagnosis import examine
from mmd.audit.verdict import failures
from mmd.disclosure import Disclosure
from mmd.metrics.baselines import baselines
from mmd.metrics.projection import Projection2D
from mmd.transforms.base import Transform


def faults_of(*arguments, **options):
    names = [check.name for check in failures(examine(*arguments, **options).checks())]
    return [name for name in names if name != "detectable"] or names


def ring(count, spread=0.2, modes=8):
    angles = torch.randint(modes, (count,)) * math.pi / 4
    return 2 * torch.stack([angles.cos(), angles.sin()], 1) + spread * torch.randn(count, 2)


@pytest.mark.parametrize(
    ("planted", "faults"),
    [
        ({}, []),
        ({"modes": 7}, ["collapsed"]),
        ({"modes": 1}, ["collapsed"]),
        ({"spread": 0.1}, ["blurred"]),
        ({"spread": 0.35}, ["smeared"]),
        ({"spread": 2.0}, ["noisy"]),
    ],
)
def test_each_fault_of_a_ring_is_named_alone(planted, faults):
    assert faults_of(ring(4_000, **planted), ring(2_000)) == faults


def test_one_mode_is_a_collapse_in_a_hundred_rows_too():
    found = [faults_of(ring(1_000, modes=1), ring(100)) for _ in range(20)]
    assert sum("collapsed" in faults for faults in found) >= 19


def test_symptoms_are_the_planted_amounts():
    data = torch.randn(4_000, 50) + 20 * torch.eye(50)[torch.randint(4, (4_000,))]
    three_modes = 0.7 * torch.randn(4_000, 50) + 20 * torch.eye(50)[torch.randint(3, (4_000,))]
    seen = examine(three_modes, data)
    assert seen.missed == pytest.approx(1 / 4, abs=0.04)
    assert seen.spread == pytest.approx(0.7**2, abs=0.03)


@pytest.mark.parametrize("rows", [10, 40, 400])
def test_fresh_rows_seldom_have_a_fault_however_few(rows):
    found = [faults_of(torch.randn(500, 5), torch.randn(rows, 5)) for _ in range(20)]
    assert found.count([]) >= 19


def test_a_classifier_counts_only_where_nothing_else_explains_it():
    data = ring(2_000)
    assert faults_of(ring(2_000), data, classifier_auc=0.9) == ["detectable"]
    assert faults_of(ring(2_000, modes=1), data, classifier_auc=0.9) == ["collapsed"]


def test_baselines_have_the_moments_that_they_should():
    data = torch.randn(3_000, 200) * 0.3 + torch.randn(3_000, 4) @ torch.randn(4, 200) + 5
    made = dict(baselines(Transform(), data, data, 5_000))
    assert torch.equal(made["real"], data)
    assert (made["gaussian"].T.cov() - data.T.cov()).norm() < 0.1 * data.T.cov().norm()
    assert 500 < len(made["centroids"]) <= 600
    # Means of near rows lose the noise, and keep the four real directions.
    assert 0.85 < made["centroids"].var(0).sum() / data.var(0).sum() < 1.15
    assert torch.linalg.svdvals(made["centroids"] - 5)[5:].square().sum() / 600 < 0.5 * 196 * 0.09


def test_plane_lies_along_the_widest_axes_and_counts_its_rows():
    data = torch.randn(2_000, 6) * torch.tensor([0.1, 0.1, 5, 0.1, 2, 0.1])
    plane = Projection2D(Transform(), data, Disclosure.unprotected(2_000))
    torch.testing.assert_close(plane.places(data).std(0).tolist(), [5.0, 2.0], rtol=0.05, atol=0)
    assert 1_980 <= plane.counts.sum() <= 2_000


@pytest.mark.parametrize("recipe", ["data", "code"])
def test_paths_join_two_samples_in_small_steps(recipe):
    model = Model(RECIPES[recipe], (6, 6))
    paths = model.paths(3, 50).view(3, 50, 36)
    starts, ends = model(torch.randn(6, model.noise_size, generator=torch.manual_seed(0))).chunk(2)
    torch.testing.assert_close(paths[:, [0, -1]], torch.stack([starts, ends], 1).flatten(2))
    steps, whole = paths.diff(dim=1).norm(dim=2), (starts - ends).flatten(1).norm(dim=1)
    assert (steps.amax(1) < 0.2 * whole).all()
