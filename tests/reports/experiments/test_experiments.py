import json

import numpy as np
import pytest
import torch

from mmd import RBF, mmd2
from reports.experiments import EXPERIMENTS, bounds, gaussian, normal_family


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_page_builds_on_a_tiny_budget_and_states_it(
    name, command, idx_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("reports.experiments.context.SAMPLES", 500)
    result = command(
        "reproduce", name, "--data", idx_folder, "--out", tmp_path, "--time-budget", "1s"
    )
    assert (result.status, result.out) == (0, f"{tmp_path / name}.html\n")
    page = (tmp_path / f"{name}.html").read_text("utf-8")
    assert "had a budget of 1s" in page
    assert "<figure>" in page
    assert "Published:" not in page  # This is not MNIST.
    figures = json.loads((tmp_path / f"{name}.json").read_text())
    if name == "witness":
        assert np.allclose([figures["missing"], figures["excess"]], [[2, 0], [-2, 0]], atol=0.15)
        assert figures["best_spread"] == 1


def test_faces_need_data(command, tmp_path):
    result = command("reproduce", "faces", "--out", tmp_path / "new")
    assert (result.status, "give --data" in result.err) == (2, True)
    assert not (tmp_path / "new").exists()


def test_gaussian_generator_is_recovered_within_sampling_error():
    random = torch.Generator().manual_seed(0)
    ends = torch.tensor([gaussian.descend(random).path[-1] for _ in range(10)])
    error = (1 / 200 + 1 / 50) ** 0.5
    assert ((ends - torch.tensor([0, 1])).square().mean(0).sqrt() < 1.5 * error).all()


def test_simulations_estimate_is_ours_and_its_truth_is_its_limit():
    data, noise = torch.randn(2, 20_000)
    mu, sigma = torch.tensor(0.7), torch.tensor(1.8)

    def estimate(count):
        samples = normal_family.shifted(normal_family.waves(sigma * noise[:count]), mu)
        return normal_family.estimate(normal_family.waves(data[:count]), samples, count).item()

    assert estimate(50) == pytest.approx(mmd2(data[:50], mu + sigma * noise[:50], RBF(1)), abs=1e-5)
    assert estimate(20_000) == pytest.approx(normal_family.true_mmd2(mu, sigma).item(), abs=0.005)
    found = normal_family.fit(0.2 + 1.1 * noise[None, :500], noise[None, :500])
    assert [*map(float, found)] == pytest.approx([0.2, 1.1], abs=0.01)


def test_bounds_hold_in_a_thousand_draws():
    random, size = torch.Generator().manual_seed(0), 64
    errors = torch.cat([bounds.simulate(size, random) for _ in range(1_000 // bounds.BATCH)])
    assert 0 < errors[:, 0].max() < bounds.bounds.deviation_bound(size, 0.05) < 1
