import math

import pytest

from mmd import bounds


def test_deviation_bound_inverts_its_probability():
    assert bounds.deviation_probability(0.5, 640) == pytest.approx(2 * math.exp(-10))
    error = bounds.deviation_bound(1_000, 0.01, kernel_bound=2)
    assert bounds.deviation_probability(error, 1_000, kernel_bound=2) == pytest.approx(0.01)


def test_corollary_divides_by_the_samples_and_by_delta():
    expected = 8 * math.sqrt(math.log(2 * 11 / 0.05) / 400)
    assert bounds.generalisation_bound(400, 0.05, 10) == pytest.approx(expected)


def test_samples_needed_are_the_fewest_that_suffice():
    count = bounds.samples_needed(0.1, 0.05)
    assert bounds.deviation_bound(count, 0.05) <= 0.1 < bounds.deviation_bound(count - 1, 0.05)
    count = bounds.samples_needed(0.1, 0.05, generators=9)
    enough, short = (bounds.generalisation_bound(n, 0.05, 9) for n in (count, count - 1))
    assert enough <= 0.1 < short


def test_rate_has_the_theorems_three_cases():
    rates = [bounds.rate(10_000, exponent) for exponent in (1, 2, 4)]
    assert rates == pytest.approx([0.01, 0.01 * math.log(10_000) ** 1.5, 0.1])


@pytest.mark.parametrize("arguments", [(0, 0.05), (0.1, 0), (0.1, 1), (0.1, 0.05, 0)])
def test_impossible_requests_are_refused(arguments):
    with pytest.raises(ValueError, match=r"delta|too small"):
        bounds.samples_needed(*arguments)
