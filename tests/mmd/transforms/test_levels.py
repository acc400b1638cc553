import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmd.transforms.columns import ColumnSpec
from mmd.transforms.conditions import Condition
from mmd.transforms.levels import Levels
from mmd.transforms.table import TableTransform


def column(seed):
    """Skewed numbers, perhaps whole, with a pile and gaps."""
    random = torch.Generator().manual_seed(seed)
    cells = (30 * torch.randn(800, generator=random).exp()).double()
    cells = cells.round() if seed % 2 else cells
    cells[: 300 * (seed % 3 == 0)], cells[750 + 50 * (seed % 5 == 0) :] = 0, math.nan
    return cells, TableTransform.fit(cells[:, None], [ColumnSpec(step=seed % 2)]).margins[0]


@given(st.integers(0, 999), st.sampled_from([4, 20, 128]))
def test_levels_have_their_shares_and_a_draw_stays_in_its_level(seed, most):
    cells, transform = column(seed)
    levels = Levels(transform, most).fit()
    counts = levels.encode(cells).bincount(minlength=len(levels.shares))
    assert levels.count <= most
    torch.testing.assert_close(levels.shares, counts.double() / 800, atol=0.004, rtol=0)
    drawn = torch.multinomial(levels.shares, 2_000, replacement=True)
    assert levels.encode(levels.decode(drawn, torch.rand(2_000))).equal(drawn)


@given(st.integers(0, 999), st.sampled_from(["<", "<=", ">", ">="]), st.sampled_from([0, 9, 40.5]))
def test_what_a_bound_leaves_has_the_share_of_the_rows_that_meet_it(seed, sign, bound):
    cells, transform = column(seed)
    levels, condition = Levels(transform, 20).fit(), Condition(bounds=((sign, bound),))
    left = levels.options(condition)
    share = levels.shares[left.levels] @ left.weights
    assert share.item() == pytest.approx(condition.meets(cells).double().mean().item(), abs=0.004)
    within = left.starts + torch.rand(len(left.levels)) * left.weights
    assert condition.meets(levels.decode(left.levels, within)).all()


@given(st.integers(0, 999), st.sampled_from([4, 20, 128]))
def test_any_value_has_the_same_level_by_way_of_the_finest(seed, most):
    cells, transform = column(seed)
    cells = torch.cat([cells, 1.1 * cells, -cells])
    levels, finest = Levels(transform, most).fit(), Levels.finest(transform)
    assert levels.of_finest(finest)[finest.encode(cells)].equal(levels.encode(cells))
