import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmd import RBF, mmd2, training_cost
from mmd.discrepancy import estimators, reference
from mmd.discrepancy.estimators import cost_gradient


def reference_gradient(samples, data, kernel):
    samples = samples.detach().double().requires_grad_()
    return torch.autograd.grad(reference.training_cost(samples, data, kernel), samples)[0]


@given(st.integers(2, 30), st.integers(2, 30), st.integers(1, 8))
def test_value_and_gradient_equal_the_reference(kernel, m, n, dimensions):
    x, y = torch.randn(m, dimensions).double(), torch.randn(n, dimensions).double() + 0.5
    assert mmd2(x, y, kernel) == pytest.approx(reference.mmd2(x, y, kernel).item(), abs=1e-9)
    torch.testing.assert_close(cost_gradient(x, y, kernel), reference_gradient(x, y, kernel))


def test_tiles_and_blocks_change_nothing(kernel, monkeypatch):
    monkeypatch.setattr(estimators, "TILE", 64)
    monkeypatch.setattr(estimators, "GRADIENT_ELEMENTS", 1)
    x, y = torch.randn(300, 3).double(), torch.randn(129, 3).double()
    assert mmd2(x, y, kernel) == pytest.approx(reference.mmd2(x, y, kernel).item(), abs=1e-10)
    torch.testing.assert_close(cost_gradient(x, y, kernel), reference_gradient(x, y, kernel))


@pytest.mark.parametrize("dimensions", [8, 784])
def test_float32_gradient_is_near_the_float64_reference(make_kernel, device, dimensions):
    x, y = torch.rand(60, dimensions, device=device), torch.rand(70, dimensions, device=device)
    kernel = make_kernel(0.15 * dimensions**0.5)
    exact = reference_gradient(x, y, kernel)
    assert (cost_gradient(x, y, kernel) - exact).norm() < 1e-4 * exact.norm()


def test_training_cost_works_under_autograd(kernel):
    scale = torch.tensor(1.3, dtype=torch.float64, requires_grad=True)
    noise, data = torch.randn(20, 2, 2).double(), torch.randn(25, 2, 2).double()
    fast = 3 * training_cost(scale * noise, data, kernel)
    plain = 3 * reference.training_cost(scale * noise.flatten(1), data.flatten(1), kernel)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(fast, scale), torch.autograd.grad(plain, scale))


def test_cost_and_mmd2_differ_by_a_term_without_the_samples(kernel):
    data, *models = torch.randn(3, 20, 2).double()
    first, second = (mmd2(y, data, kernel) - training_cost(y, data, kernel).item() for y in models)
    assert first == pytest.approx(second)


def test_mmd2_is_symmetric_and_ignores_order_rotation_and_shift(kernel):
    x, y = torch.randn(20, 4).double(), 2 * torch.randn(30, 4).double()
    rotation = torch.linalg.qr(torch.randn(4, 4).double()).Q
    value = pytest.approx(mmd2(x, y, kernel))
    assert mmd2(y, x, kernel) == value
    assert mmd2(x.flip(0), y[torch.randperm(30)], kernel) == value
    assert mmd2(x @ rotation + 1e6, y @ rotation + 1e6, kernel) == value


@pytest.mark.parametrize("shift", [0.0, 1.0])
def test_mmd2_is_unbiased_for_two_gaussians(shift):
    # For N(0, 1), N(μ, 1) and σ = 1, each expectation is exp(-μ² / 6) / √3.
    exact = 2 / math.sqrt(3) * (1 - math.exp(-(shift**2) / 6))
    values = torch.tensor(
        [mmd2(torch.randn(6), torch.randn(9) + shift, RBF(1)) for _ in range(2_000)]
    )
    assert abs(values.mean() - exact) < 4 * values.std() / math.sqrt(len(values))


def test_sets_in_different_spaces_are_refused():
    with pytest.raises(ValueError, match="x has 2 and y has 3"):
        mmd2(torch.randn(5, 2), torch.randn(5, 3), RBF(1))
