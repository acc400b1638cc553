import math

import pytest
import torch

from mmd import RBF, Energy, Kernel, Laplacian, Mixture, MMDLoss, RationalQuadratic
from mmd.numerics.distances import squared_distances


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (RBF(2), math.exp(-9 / 8)),
        (Laplacian(2), math.exp(-3 / 2)),
        (RationalQuadratic(2, alpha=3), (1 + 9 / 24) ** -3),
        (Energy(), -3),
        (Mixture.of_rbfs(1), (math.exp(-9 / 2) + math.exp(-9 / 8) + math.exp(-9 / 32)) / 3),
    ],
)
def test_value_at_distance_three(kernel, value):
    assert kernel.profile(torch.tensor(9.0)).item() == pytest.approx(value)


def test_slope_gives_the_derivative_of_the_profile(kernel):
    squared = torch.logspace(-4, 2, 50, dtype=torch.float64, requires_grad=True)
    (derivative,) = torch.autograd.grad(kernel.profile(squared).sum(), squared)
    slope = kernel.slope_(kernel.rate * squared.detach(), torch.tensor(0.0))
    torch.testing.assert_close(kernel.rate * slope, derivative)


def test_gram_matrix_is_positive_on_weights_that_sum_to_zero(kernel):
    points = torch.randn(40, 3, dtype=torch.float64)
    centring = torch.eye(40, dtype=torch.float64) - 1 / 40
    gram = centring @ kernel.profile(squared_distances(points, points)) @ centring
    assert torch.linalg.eigvalsh(gram).min() > -1e-10


def test_rational_quadratic_tends_to_rbf():
    squared = torch.linspace(0, 20, 30, dtype=torch.float64)
    torch.testing.assert_close(RationalQuadratic(2, 1e8).profile(squared), RBF(2).profile(squared))


@pytest.mark.parametrize("bandwidth", [0, -1, math.nan, math.inf])
@pytest.mark.parametrize("kind", [RBF, Laplacian, RationalQuadratic])
def test_bad_bandwidth_is_refused(kind, bandwidth):
    with pytest.raises(ValueError, match="positive and finite"):
        kind(bandwidth)


def test_own_kernel_gets_no_negative_squared_distance():
    class Root(Kernel):
        def value(self, squared):
            assert squared.min() >= 0
            return -squared.sqrt()

    points = torch.randn(80, 6)
    assert MMDLoss(Root())(points.clone().requires_grad_(), points).isfinite()
