import pytest
import torch

from mmd.metrics.neighbours import compare_neighbours, copy_limit, copy_rate
from mmd.nets.clusters import ClusteredNoise


def draws(points, clusters, count=40_000):
    noise = ClusteredNoise(clusters, points.shape[1]).to(points.device)
    noise.fit(points)
    return noise(torch.randn(count, points.shape[1] + 1, device=points.device))


def test_unfitted_noise_is_the_identity():
    noise = torch.randn(50, 4)
    assert ClusteredNoise(7, 3)(noise).equal(noise[:, :3])


@pytest.mark.parametrize("clusters", [1, 8, 1_000])
def test_mixture_has_the_mean_and_covariance_of_its_points(clusters, device):
    mixing = torch.tensor([[1.0, 0.8, 0], [0, 0.5, -0.4], [0, 0, 0.3]])
    points = (torch.rand(60 * min(clusters, 30), 3).square() @ mixing * 3).to(device)
    samples = draws(points, clusters)
    torch.testing.assert_close(samples.mean(0), points.mean(0), rtol=0, atol=0.02)
    torch.testing.assert_close(samples.T.cov(), points.T.cov(), rtol=0, atol=0.04)


def test_modes_keep_their_shares():
    centres = torch.tensor([-5.0] * 100 + [0.0] * 300 + [5.0] * 600)[:, None]
    samples = draws(centres + 0.1 * torch.randn(1_000, 1), 20)
    shares = [((samples - centre).abs() < 1).float().mean().item() for centre in (-5, 0, 5)]
    assert shares == pytest.approx([0.1, 0.3, 0.6], abs=0.01)


def test_clusters_follow_a_ring_that_one_gaussian_cannot():
    angles = 2 * torch.pi * torch.rand(3_000)
    train, test = (
        torch.stack([angles.cos(), angles.sin()], 1) + 0.03 * torch.randn(3_000, 2)
    ).split(2_000)
    one, many = (compare_neighbours(draws(train, count), test)[0] for count in (1, 50))
    assert one < 0.4 < 0.9 < many


def test_small_data_gets_few_clusters_and_is_not_copied():
    train, held_out = torch.randn(2, 300, 8)
    assert copy_rate(draws(train, 1_024), train) < copy_limit(held_out, train) < 0.03


def test_repeated_rows_and_constant_columns_stay_finite():
    points = torch.tensor([[0.0, 1], [0, -1]]).repeat(200, 1)
    samples = draws(points, 10)
    assert torch.cdist(samples, points[:2]).amin(1).quantile(0.5) < 0.5
    assert samples.isfinite().all()
    assert samples[:, 0].abs().max() < 0.01


def test_a_point_is_assigned_to_the_nearest_cluster_of_its_own_class():
    points, labels = torch.randn(600, 2), torch.arange(600) % 3 % 2
    noise = ClusteredNoise(40, 2)
    noise.fit(points, labels)
    chosen = noise.assign(points, labels)
    first, second = (chosen[labels == label].unique() for label in (0, 1))
    assert (first.tolist(), second.tolist()) == ([*range(10)], [*range(10, 15)])
    nearest = torch.cdist(points[labels == 1], noise.means[second]).argmin(1)
    assert chosen[labels == 1].equal(second[nearest])
