import pytest
import torch

from mmd import RBF, Kernel
from mmd.discrepancy import reference
from mmd.discrepancy.estimators import cost_gradient
from mmd.discrepancy.normalised import LONGEST_PUSH, ROUNDS, normalised_gradient


def settled(repulsion, data):
    """Free points, which start at the mean, as a net does, and follow the gradient."""
    points = 0.1 * torch.randn(200, 2) + data.mean(0)
    for _ in range(300):
        batch = data[torch.randint(len(data), (200,))]
        points -= 0.2 * normalised_gradient(points, batch, RBF(1.5), repulsion)
    return points


@pytest.mark.parametrize("rows", [20, 30, 75])
def test_it_is_the_float64_reference(kernel, rows, device):
    samples, data = torch.randn(30, 5) + 0.5, torch.randn(rows, 5)
    found = normalised_gradient(samples.to(device), data.to(device), kernel, 0.8)
    wanted = reference.normalised_gradient(samples, data, kernel, 0.8, ROUNDS, LONGEST_PUSH)
    torch.testing.assert_close(found.cpu().double(), wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("rounds", [0, ROUNDS])
def test_each_pair_of_sets_in_a_batch_is_a_problem_of_its_own(kernel, rounds, device):
    samples, data = torch.randn(3, 12, 5) + 0.5, torch.randn(3, 20, 5)
    found = normalised_gradient(samples.to(device), data.to(device), kernel, rounds=rounds)
    for own, *pair in zip(found.cpu().double(), samples, data, strict=True):
        wanted = reference.normalised_gradient(*pair, kernel, 1, rounds, LONGEST_PUSH)
        torch.testing.assert_close(own, wanted, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("groups", [None, 5])
def test_the_data_itself_is_a_fixed_point(kernel, groups):
    data = 2 * torch.rand(40, 3) - 1
    assert normalised_gradient(data, data.clone(), kernel, groups=groups).abs().max() < 1e-5
    assert normalised_gradient(data + 0.3, data, kernel, groups=groups).mean() > 0.1


def test_full_repulsion_matches_the_data_and_less_shrinks_each_mode():
    left = torch.rand(4_000, 1) < 0.25
    data = torch.randn(4_000, 2) / 2 + torch.where(left, -2.0, 2.0)
    full, half = settled(1.0, data), settled(0.5, data)
    for points, lowest, highest in ((full, 0.4, 0.6), (half, 0, 0.3)):
        assert (points[:, 0] < 0).float().mean() == pytest.approx(0.25, abs=0.08)
        assert lowest <= points[points[:, 0] > 0].std() < highest


def test_it_pulls_back_a_sample_that_the_plain_gradient_has_lost():
    samples, data = torch.randn(50, 2) / 4, torch.randn(50, 2) / 4
    samples[0] = torch.tensor([4.0, 0.0])
    plain, normalised = (
        one(samples, data, RBF(0.5))[0, 0]
        for one in (cost_gradient, lambda *given: normalised_gradient(*given, 0.5))
    )
    assert abs(plain) < 1e-8
    assert normalised > 1


def test_points_of_one_group_do_not_repel_each_other():
    points, data = torch.randn(10, 2), torch.randn(20, 2)
    twins = torch.cat([points, points + 1e-3])

    def push(groups):
        attracted, both = (
            normalised_gradient(twins, data, RBF(0.3), r, groups=groups) for r in (0, 1)
        )
        return (both - attracted).norm(dim=1).median()

    assert push(None) < push(10) / 2


def test_a_kernel_that_reaches_nothing_gives_no_nan():
    class Box(Kernel):
        def value(self, u):
            return (1 - u).relu()

    assert normalised_gradient(50 * torch.randn(9, 3), torch.randn(9, 3), Box()).isfinite().all()
