import itertools
import math
from dataclasses import replace

import pytest
import torch
from scipy.stats import ks_2samp

from mmd.metrics import table_similarity
from mmd.metrics.column_parzen import ColumnParzen
from mmd.metrics.discrete_parzen import DiscreteParzen
from mmd.metrics.registry import SCORE
from mmd.metrics.table_scorer import TableScorer
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.levels import Levels
from mmd.transforms.table import TableTransform

KINDS = [ColumnSpec(), ColumnSpec(), ColumnSpec(3), ColumnSpec(step=1), ColumnSpec()]


def rows(count):
    """Two numbers, a category and a count that depend on each other, and a constant."""
    z, kind = torch.randn(count), torch.randint(3, (count,))
    gappy = (z + kind + 0.3 * torch.randn(count)).masked_fill(torch.rand(count) < 0.1, math.nan)
    return torch.stack([z, gappy, kind, (z > 0) * kind, torch.full((count,), 5)], 1).double()


def scorer(train, validation, kinds=KINDS):
    coding = TableTransform.fit(train, kinds)
    return TableScorer(coding, train, coding.encode(train), validation, len(train))


@pytest.mark.parametrize("width", [0.005, 0.5, 50])
def test_window_is_a_probability_on_the_grid(width):
    train = rows(300)[:, 1:]
    coding = TableTransform.fit(train, KINDS[1:])
    grid = DiscreteParzen(coding.encode(train), coding.sizes)
    every_row = torch.tensor([*itertools.product(*(range(len(s)) for s in grid.shares))])
    samples = grid.levels(coding.encode(rows(20)[:, 1:]))
    total = grid.log_probability([*every_row.T], samples, width).exp().sum()
    assert total == pytest.approx(1, abs=1e-3)


def test_score_is_finite_and_bounded_on_discrete_and_constant_columns():
    train, validation, samples = (rows(count)[:, 2:] for count in (500, 300, 5_000))
    result = scorer(train, validation, KINDS[2:]).score(samples)
    assert all(map(math.isfinite, result.measures().values()))
    entropy = math.log(3) + 2 / 3 * math.log(2)
    assert result.log_likelihood == pytest.approx(-entropy, abs=0.05)
    assert result.closeness == pytest.approx(0.5)
    assert scorer(train, validation, KINDS[2:]).nearness(result) == 0


def test_score_is_comparable_whatever_the_units_and_constants():
    train, validation, samples = rows(500), rows(200), rows(3_000)
    plain = scorer(train[:, :4], validation[:, :4], KINDS[:4]).score(samples[:, :4])
    units = torch.tensor([1e9, 1e-9, 1, 1, 1])
    scaled = scorer(train * units, validation * units).score(samples * units)
    assert scaled.log_likelihood == pytest.approx(plain.log_likelihood, abs=0.01)
    assert scaled.column_shapes == pytest.approx(plain.column_shapes)


def test_truth_beats_collapse_and_independence_and_copying_is_seen():
    train = rows(500)
    validator, fresh = scorer(train, rows(300)), rows(4_000)
    truth = validator.score(fresh)
    assert not validator.copies(
        validator.score(fresh + 0.03 * torch.randn(4_000, 5) * (fresh % 1 != 0))
    )
    assert truth.closeness == pytest.approx(0.5, abs=0.04)
    assert truth.classifier_auc == pytest.approx(0.5, abs=0.06)

    shuffled = validator.score(
        torch.stack([column[torch.randperm(4_000)] for column in fresh.T], 1)
    )
    assert shuffled.log_likelihood < truth.log_likelihood - 1
    assert shuffled.column_shapes == truth.column_shapes
    assert shuffled.pair_trends < truth.pair_trends - 0.1
    assert shuffled.classifier_auc > 0.8

    for collapsed in (
        fresh[:1].repeat(4_000, 1),
        fresh[fresh[:, 2] == 0],
        fresh[:3].repeat(999, 1),
    ):
        assert validator.score(collapsed).log_likelihood < truth.log_likelihood - 1

    copied = validator.score(train.repeat(8, 1))
    assert validator.copies(copied)
    assert (copied.closeness, copied.sample_distance) == (1, 0)


def test_column_shapes_are_the_usual_statistics():
    x, y = torch.randn(300, 1).round(decimals=1), torch.randn(200, 1).round(decimals=1) + 0.5
    expected = 1 - ks_2samp(x[:, 0], y[:, 0]).statistic
    assert table_similarity.column_shapes(x, y, [False]) == pytest.approx(expected)
    x, y = torch.tensor([[0.0], [0], [1], [2]]), torch.tensor([[1.0], [2]])
    assert table_similarity.column_shapes(x, y, [True]) == 0.5


def test_a_model_that_exposes_some_rows_copies_though_it_keeps_its_distance_on_the_whole():
    train, validation = torch.randn(2, 1_500, 8).double()
    validator = scorer(train, validation, [ColumnSpec()] * 8)
    fresh = validator.score(torch.randn(1_500, 8).double())
    assert (validator.copies(fresh), fresh.exposure) == (False, pytest.approx(0.5, abs=0.03))
    near = train[:900] + 1.1 * torch.nn.functional.normalize(torch.randn(900, 8))
    result = validator.score(torch.cat([near, 3 * torch.randn(600, 8)])[torch.randperm(1_500)])
    assert result.closeness < 0.5
    assert not validator.copies(replace(result, exposure=0.5))
    assert (validator.copies(result), result.exposure > 0.6) == (True, True)


def test_fresh_rows_seldom_count_as_copies_of_a_short_table():
    def copies():
        validator = scorer(
            torch.randn(30, 5).double(), torch.randn(5, 5).double(), [ColumnSpec()] * 5
        )
        return validator.copies(validator.score(torch.randn(1_000, 5).double()))

    assert sum(copies() for _ in range(12)) <= 1


def test_score_sees_one_broken_relation_among_twenty_unrelated_columns():
    def table(count):
        plan = torch.randint(4, (count,))
        spend = torch.tensor([10, 25, 60, 400])[plan] * (0.8 + 0.4 * torch.rand(count))
        others = torch.cat([torch.randn(count, 12), torch.randint(12, (count, 8))], 1)
        return torch.cat(
            [others[:, :10], plan[:, None], others[:, 10:], spend[:, None]], 1
        ).double()

    numbers = [ColumnSpec()] * 2
    kinds = [*numbers * 5, ColumnSpec(4), *numbers, *[ColumnSpec(12)] * 8, ColumnSpec()]
    validator, fresh = scorer(table(1_200), table(150), kinds), table(5_000)
    broken = fresh.clone()
    broken[:1_750, -1] = fresh[-1_750:, -1]
    sound, again, poor = (
        validator.estimate(one, [SCORE])[0] for one in (fresh, table(5_000), broken)
    )
    assert sound - poor > 0.2 > 3 * abs(sound - again)


def test_column_by_column_score_is_a_probability():
    train, kinds = rows(300)[:, 1:4], KINDS[1:4]
    train[:, 0] = train[:, 0].round()
    coding = TableTransform.fit(train, kinds)
    parzen = ColumnParzen(coding, train, coding.encode(train))
    levels = [Levels(column, 48).fit() for column in coding.margins]
    every = torch.cartesian_prod(*(own.middles()[own.shares > 0] for own in levels))
    located = [parzen.locate(one, coding.encode(one)) for one in (every, train[:50], train[50:])]
    assert parzen.log_probability(*located)[1].exp().sum() == pytest.approx(1, abs=1e-3)
