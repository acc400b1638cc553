import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmd.transforms.base import RangeTransform
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.layouts import build_transform
from mmd.transforms.table import TableTransform

KINDS = [
    ColumnSpec(),
    ColumnSpec(step=2),
    ColumnSpec(scale=100, step=1),
    ColumnSpec(5),
    ColumnSpec(200),
    ColumnSpec(2),
    ColumnSpec(),
]


def table(count=2_000):
    price = (torch.randn(count).double().exp() * 100).round() / 100 * (torch.rand(count) < 0.4)
    columns = [
        1e12 + 1e9 * torch.randn(count).double(),
        4 + 2 * torch.randint(3, (count,)),
        price.masked_fill(torch.rand(count) < 0.2, math.nan),
        torch.multinomial(torch.tensor([0.7, 0.2, 0, 0.08, 0.02]), count, True),
        torch.randint(100, (count,)) * 2,
        torch.rand(count) < 0.1,
        torch.full((count,), 7.3, dtype=torch.float64),
    ]
    return torch.stack([column.double() for column in columns], 1)


def test_cells_come_back_from_their_points():
    cells = table()
    coding = TableTransform.fit(cells, KINDS)
    assert torch.allclose(coding(coding.encode(cells)), cells, rtol=1e-8, equal_nan=True)


def test_any_generator_gets_the_columns_shares_ranges_and_rounding():
    cells = table()
    coding = TableTransform.fit(cells, KINDS)
    coding.calibrate(3 + torch.randn(50_000, sum(coding.sizes)))
    made = coding(3 + torch.randn(50_000, sum(coding.sizes)))
    for own, real in zip(made.nan_to_num(-1).T, cells.nan_to_num(-1).T, strict=True):
        assert real.min() <= own.min() <= own.max() <= real.max()
        for value in real.quantile(torch.linspace(0, 1, 21).double(), interpolation="nearest"):
            assert abs((own <= value).double().mean() - (real <= value).double().mean()) < 0.012
    for column in (1, 3, 4, 5, 6):
        assert set(made[:, column].tolist()) == set(cells[:, column].tolist())
    assert all(round(price, 2) == price for price in made[:, 2].nan_to_num().tolist())


@given(st.lists(st.floats(-1e300, 1e300) | st.just(math.nan), min_size=1, max_size=30))
def test_any_numbers_have_finite_points_and_stay_in_range(values):
    cells = torch.tensor(values, dtype=torch.float64)[:, None]
    coding = TableTransform.fit(cells, [ColumnSpec()])
    assert coding.encode(cells).isfinite().all()
    made = coding(5 * torch.randn(100, sum(coding.sizes)))
    known = [value for value in values if not math.isnan(value)]
    assert all(min(known) <= value <= max(known) for value in made[~made.isnan()].tolist())


def test_outlier_keeps_its_weight_in_a_long_column():
    cells = torch.rand(50_000, 1).double()
    cells[0] = 1_000
    coding = TableTransform.fit(cells, [ColumnSpec()])
    points = torch.linspace(0, 1, 500_000)[:, None]
    coding.calibrate(points)
    assert coding(points).mean().item() == pytest.approx(cells.mean().item(), abs=0.005)


def test_many_categories_are_ordered_by_what_goes_with_them():
    region = torch.randint(3, (3_000,))
    town = region + 3 * torch.randint(30, (3_000,))
    coding = TableTransform.fit(
        torch.stack([town, region], 1).double(), [ColumnSpec(90), ColumnSpec(3)]
    )
    regions_along_the_line = coding.margins[0].places.argsort() % 3
    assert len(regions_along_the_line.unique_consecutive()) == 3


def test_snapping_gives_real_categories_and_leaves_numbers():
    coding = TableTransform.fit(
        table()[:, [3, 0, 1]] % 5, [ColumnSpec(5), ColumnSpec(), ColumnSpec(5)]
    )
    points = -torch.rand(100, 11)
    snapped = coding.snap(points)
    assert torch.equal(snapped[:, 5], points[:, 5])
    for span in (slice(0, 5), slice(6, 11)):
        assert torch.equal(snapped[:, span].argmax(1), points[:, span].argmax(1))
        assert (snapped[:, span] != 0).sum(1).eq(1).all()


def test_divergence_does_not_pass_for_missing_values():
    coding = TableTransform.fit(table(), KINDS)
    assert coding(torch.full((2, sum(coding.sizes)), math.nan)).isinf().all()


@pytest.mark.parametrize("shape", [(50, 3), (50, 3, 2)])
def test_rescaling_inverts_and_is_rebuilt_from_its_layout(shape):
    values = torch.randint(-500, 9_000, shape).double()
    fitted = RangeTransform.fit(values, whole=True)
    coding = build_transform(fitted.layout())
    coding.load_state_dict(fitted.state_dict())
    points = coding.encode(values)
    assert (points.min(), points.max()) == (0, 1)
    assert torch.equal(coding(points), values)
