import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmd.disclosure import Disclosure
from mmd.metrics.projection import Projection2D
from mmd.nets.clusters import ClusteredNoise, nearest_mean
from mmd.nets.low_rank_noise import LowRankClusteredNoise
from mmd.transforms.base import Transform
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform


def singles(count, least=5):
    return Disclosure(np.arange(count), least)


def pooled(values, disclosure, **grid):
    return disclosure.pooled(values, disclosure.shared_values(values), **grid)


@given(st.integers(0, 2**32 - 1), st.integers(1, 4), st.integers(2, 7))
def test_each_value_that_is_left_is_shared_by_enough_people(seed, visits, least):
    random = np.random.default_rng(seed)
    people = random.permutation(np.arange(60).repeat(visits))
    values = random.lognormal(0, 2, 60)[people] if seed % 2 else random.normal(size=len(people))
    values = np.where(people % 3 == 0, values.round(), values)
    values[random.random(len(values)) < 0.1] = np.nan
    disclosure = Disclosure(people, least)
    result, exact = pooled(values, disclosure), disclosure.shared_values(values)
    known = ~np.isnan(values)
    assert np.array_equal(np.isnan(result), ~known)
    assert all(len({*people[result == value]}) >= least for value in result[known])
    assert {*result[known]} & {*values[known]} == {*exact}
    assert np.array_equal(result[np.isin(values, exact)], values[np.isin(values, exact)])
    rare = known & ~np.isin(values, exact)
    assert (np.diff(result[rare][np.argsort(values[rare])]) >= 0).all()


def test_no_outlier_shows_through_the_end_and_a_light_tail_keeps_its_mean():
    values = np.random.default_rng(0).exponential(size=2_000)
    assert pooled(values, singles(2_000)).mean() == pytest.approx(values.mean(), rel=0.002)
    ends = []
    for outlier in (1e3, 1e9):
        values[:4] = outlier
        ends.append(
            (pooled(values, singles(2_000)).max(), singles(2_000).ends(values[:, None])[1][0])
        )
    assert ends[0] == ends[1]
    assert max(ends[0]) < 3 * values[4:].max()


def test_evenly_spaced_values_are_not_their_own_means_and_ends_lie_on_the_grid():
    values = 20_011 + 137.0 * np.arange(100)
    result = pooled(values, singles(100), scale=1, step=1)
    assert not np.isin(result, values).any()
    assert result.min() % 1 == result.max() % 1 == 0


def test_a_few_among_common_values_take_the_nearest_and_too_few_in_all_are_missing():
    values = np.array([0] * 5 + [1, 8] + [10] * 5 + [99], float)
    assert pooled(values, singles(13)).tolist() == [0] * 6 + [10] * 7
    assert np.isnan(pooled(np.array([1, 2, 3, 4, np.nan, np.nan]), singles(6))).all()


def test_ends_of_an_array_count_people_and_keep_what_they_share():
    values = np.zeros((60, 3))
    values[:5, 0], values[:4, 1], values[:, 2] = 0.1, 7, np.arange(60)
    assert [end.tolist() for end in singles(60).ends(values)] == [[0, 0, 2], [0.1, 0, 57]]
    assert Disclosure(np.arange(60) // 2, 5).ends(values)[1].tolist() == [0, 0, 55]


def test_samples_from_pooled_values_are_continuous_and_keep_out_of_a_gap():
    values = np.random.default_rng(0).normal(size=103) + 30 * (np.arange(103) < 47)
    cells = torch.from_numpy(pooled(values, singles(103)))[:, None]
    coding = TableTransform.fit(cells, [ColumnSpec(exact=torch.zeros(0).double())])
    coding.calibrate(points := torch.randn(20_000, 1))
    made = coding(points)
    assert len(made.unique()) > 15_000
    assert ((made > 4) & (made < 26)).double().mean() < 0.001
    assert (made > 15).double().mean() == pytest.approx(47 / 103, abs=0.002)


@pytest.mark.parametrize("noise", [LowRankClusteredNoise(60, 3, 1.0), ClusteredNoise(60, 3)])
def test_no_cluster_is_fewer_than_five_people(noise):
    people = np.arange(40).repeat(30)
    points = torch.randn(40, 3)[people] + 0.001 * torch.randn(1_200, 3)
    noise.fit(points, None, Disclosure(people, 5))
    shares = noise.cumulative_weights.diff(prepend=torch.zeros(1))
    assert (shares > 0).sum() > 1
    assert (shares[shares > 0] * 40).round().min() >= 5
    means = noise.means[shares > 0]
    assert (points - means[nearest_mean(points, means)]).norm(dim=1).min() > 0.02


def test_plane_shows_no_lone_row():
    points = torch.cat([0.01 * torch.randn(200, 2), torch.rand(30, 2) * 4 - 2])
    counts = Projection2D(Transform(), points, singles(230)).counts
    assert 220 < counts.sum() < 230.001
    assert not ((counts > 0.5) & (counts < 5)).any()
    assert (Projection2D(Transform(), points, singles(230, 1)).counts == 1).sum() > 10


def test_short_column_with_a_heavy_tail_keeps_some_variety():
    assert [len({*pooled(3.0 ** np.arange(n), singles(n))}) for n in (10, 18)] == [2, 2]


def test_rare_values_between_common_ones_do_not_pile_onto_those():
    values = np.concatenate(
        [np.arange(0.0, 100).repeat(5), np.arange(100) + 0.37, np.arange(100) + 0.6]
    )
    exact = torch.arange(100).double()
    cells = torch.from_numpy(pooled(values, singles(700)))[:, None]
    line = TableTransform.fit(cells, [ColumnSpec(exact=exact)]).margins[0]
    made = line.quantile(torch.rand(100_000).double())
    assert torch.isin(made, exact).double().mean() == pytest.approx(5 / 7, abs=0.01)
    assert len(made[~torch.isin(made, exact)].floor().unique()) > 95
