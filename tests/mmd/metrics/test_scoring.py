import math

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp

from mmd import median_distance, score
from mmd.metrics.neighbours import _least, compare_neighbours, copy_limit, copy_rate
from mmd.metrics.parzen import best_width, log_density
from mmd.metrics.registry import METRICS
from mmd.metrics.scorer import Scorer
from mmd.numerics import distances
from mmd.transforms.base import Transform


def estimate(key, samples, validation):
    points = validation.flatten(1)
    return Scorer(Transform(), points, points, points).estimate(samples, [METRICS[key]])[0]


def plain_log_density(points, samples, width):
    exponents = -cdist(points, samples, "sqeuclidean") / (2 * width**2)
    normaliser = points.shape[1] / 2 * np.log(2 * np.pi * width**2) + np.log(len(samples))
    return logsumexp(exponents, axis=1) - normaliser


def test_median_distance_is_the_median_over_pairs():
    points = torch.randn(100, 5)
    assert median_distance(points) == pytest.approx(np.median(pdist(points)))


def test_density_integrates_to_one():
    axis = torch.linspace(-8, 8, 201)
    density = log_density(torch.cartesian_prod(axis, axis), torch.randn(30, 2), 0.4).exp()
    assert density.sum().item() * 0.08**2 == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("dimensions", [2, 100])
def test_density_in_blocks_equals_the_plain_sum(dimensions, device, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK_ELEMENTS", 1)
    points, samples = torch.rand(300, dimensions), torch.rand(200, dimensions)
    fast = log_density(points.to(device), samples.to(device), 0.2).cpu()
    np.testing.assert_allclose(fast, plain_log_density(points, samples, 0.2), atol=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
@pytest.mark.parametrize("dimensions", [1, 3, 50])
def test_no_width_on_a_fine_grid_beats_the_chosen_one(dimensions, scale):
    points, samples = scale * torch.randn(2, 150, dimensions)
    grid = scale * np.geomspace(0.02, 5, 120)
    best = max(plain_log_density(points, samples, width).mean() for width in grid)
    assert plain_log_density(points, samples, best_width(points, samples)).mean() > best - 1e-3


def test_held_out_rows_among_the_samples_score_finitely():
    points = torch.rand(50, 40)
    assert log_density(points, points, best_width(points, points)).isfinite().all()


def test_neighbour_metrics_on_a_line():
    real = torch.tensor([0.0, 1, 2, 3, 4])[:, None]
    samples = torch.tensor([0.4, 0.5, 0.6, 0.7, 100])[:, None]
    # Four samples lie among the data. Only the stray one's ball reaches a real row other than
    # 0 (through 0.4, whose radius is 0.3, it does not): it reaches down to 0.5.
    precision, recall, accuracy = compare_neighbours(samples, real)
    assert (precision, recall) == (0.8, 0.8)
    assert accuracy == 0.7  # Real 0 and 1, and the stray sample, are nearest to the other set.


@pytest.mark.parametrize("columns", [5, 640, 1_000])
def test_least_values_by_groups_are_those_of_a_sort(columns):
    values = torch.rand(40, columns)
    values[0, -4:] = values[1, :4] = values[2, ::2] = 0  # In the remainder, in one group, and tied.
    assert _least(values, 4).equal(values.sort(1).values[:, :4])


def test_side_metrics_tell_fresh_blurred_junk_and_copied_samples_apart():
    train, validation, test, fresh = torch.randn(4, 1_000, 12)

    def scored(samples):
        return score(samples, train=train, validation=validation, held_out=test)

    sound, blurred = scored(fresh), scored(0.5 * fresh)
    assert sound.nn_accuracy == pytest.approx(0.5, abs=0.05)
    assert sound.variance_ratio == pytest.approx(1, abs=0.06)
    assert sound.copy_rate == 0
    assert blurred.variance_ratio == pytest.approx(sound.variance_ratio / 4)
    assert blurred.recall < 0.2 < 0.8 < sound.recall
    assert scored(fresh + 3).precision < 0.02
    assert scored(fresh + 3).nn_accuracy > 0.99
    assert scored(train + 0.01 * fresh).copy_rate == 1


def test_fidelity_is_won_by_neither_blur_nor_junk_nor_a_lost_mode():
    train, validation, test, fresh = torch.randn(4, 1_000, 30)
    spoilt = [0.8 * fresh, 1.3 * fresh, fresh.abs(), torch.cat([fresh[:700], 4 * fresh[700:]])]
    sound, blurred, *others = scores = [
        score(samples, train=train, validation=validation, held_out=test)
        for samples in (fresh, *spoilt)
    ]
    assert blurred.log_likelihood > sound.log_likelihood
    assert all(other.fidelity < sound.fidelity - 0.1 for other in (blurred, *others))
    assert estimate("fidelity", spoilt[0], test) == pytest.approx(scores[1].fidelity)


def test_standard_error_is_that_of_the_held_out_mean():
    samples, train, validation, test = torch.randn(4, 200, 3)
    result = score(samples, train=train, validation=validation, held_out=test)
    densities = plain_log_density(test, samples, result.sigma)
    assert result.log_likelihood == pytest.approx(densities.mean())
    assert result.standard_error == pytest.approx(densities.std() / math.sqrt(200))
    assert result.sigma == best_width(validation, samples)


def test_fresh_points_in_a_plane_do_not_count_as_copies():
    train, held_out, fresh = torch.rand(3, 1_000, 2)
    assert copy_rate(fresh, train) == pytest.approx(1 / 9, abs=0.03)
    assert copy_rate(fresh, train) < copy_limit(held_out, train) < 0.2


def test_cheap_estimate_keeps_the_ranking():
    validation, noise = torch.randn(2, 4_000, 10)
    estimates = [
        estimate("log_likelihood", noise + shift, validation) for shift in (0, 0.3, 0.6, 2)
    ]
    assert estimates == sorted(estimates, reverse=True)
