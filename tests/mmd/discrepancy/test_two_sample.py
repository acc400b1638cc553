import pytest
import torch

from mmd import RBF, mmd2, mmd2_terms, two_sample_test, witness
from mmd.discrepancy import two_sample


@pytest.mark.parametrize("dimensions", [1, 40])
def test_statistics_are_the_unbiased_mmd2_across_tiles(dimensions, monkeypatch, device):
    monkeypatch.setattr(two_sample, "TILE", 32)
    x, y = 1e3 + torch.randn(70, dimensions), 1e3 + 1.5 * torch.randn(45, dimensions)
    test = two_sample_test(x.to(device), y.to(device), permutations=19)
    for kernel in test.kernels:
        assert kernel.mmd2 == pytest.approx(mmd2(x, y, RBF(kernel.bandwidth)), abs=1e-6)


@pytest.mark.parametrize("levels", [0, 3])
def test_p_value_is_uniform_under_the_null_and_ties_do_not_lower_it(levels):
    scales = torch.tensor([1, 9])

    def draw(rows):
        return torch.randint(levels, (rows, 1)).float() if levels else torch.randn(rows, 2) * scales

    tests = [two_sample_test(draw(20), draw(30), permutations=99, seed=s) for s in range(400)]
    p = torch.tensor([test.p_value for test in tests])
    assert (p <= 0.05).float().mean() < 0.08
    assert 0.4 < (p <= 0.5).float().mean() < 0.58


def test_fine_difference_that_the_median_heuristic_misses_is_found_and_located():
    x, y = torch.rand(500, 1), torch.rand(500, 1)
    x[:40] = 0.5 + 0.002 * torch.randn(40, 1)
    test = two_sample_test(x, y)
    assert test.p_value < 0.05 < test.kernels[0].p_value
    assert (x[test.witnesses(x, y)[0].argmax()] - 0.5).abs() < 0.03


def test_witness_has_the_mmd_as_its_gap_and_the_terms_add_up(kernel):
    data, samples = torch.randn(600, 3).double(), torch.randn(30, 3).double() + 1
    gap = (
        witness(data, data, samples, kernel).mean() - witness(samples, data, samples, kernel).mean()
    )

    def mean(a, b):
        return kernel.profile(torch.cdist(a, b).square()).mean().item()

    biased = mean(data, data) + mean(samples, samples) - 2 * mean(data, samples)
    assert gap.item() == pytest.approx(biased, abs=1e-6)
    assert mmd2_terms(samples, data, kernel).attraction == pytest.approx(2 * mean(data, samples))
