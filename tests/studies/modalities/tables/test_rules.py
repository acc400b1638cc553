"""Rules are found, worded, parsed and kept."""

import numpy as np
import pandas as pd
import pytest
import torch

import tuner
from studies.data.read_options import ReadOptions
from studies.errors import InputError
from studies.modalities.tables.restoring import restore
from studies.modalities.tables.rules import parse_rule, spell_rule
from studies.sources.load import Source, load

RULES = {
    "start <= end",
    "total = net + tax",
    "net = price * nights",
    "city determines country",
    "voucher is empty when plan = basic",
}


def bookings(count=600, seed=0):
    random = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, count), "D")
    city, plan = random.integers(0, 6, count), random.choice(["basic", "plus", "pro"], count)
    frame = pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(random.integers(0, 20, count), "D"),
            "price": random.uniform(40, 200, count).round(2),
            "nights": random.integers(1, 15, count),
            "tax": random.uniform(0, 400, count).round(2),
            "city": np.array(["Lyon", "Nice", "Bonn", "Ulm", "Pisa", "Bari"])[city],
            "country": np.array(["FR", "DE", "IT"])[city // 2],
            "plan": plan,
            "voucher": np.where(plan == "basic", np.nan, random.normal(500, 500, count).round()),
        }
    )
    frame["net"] = (frame.price * frame.nights).round(2)
    return frame.assign(total=(frame.net + frame.tax).round(2))


def kept(frame):
    return (
        (frame.start <= frame.end)
        & ((frame.net + frame.tax - frame.total).abs() < 0.006)
        & ((frame.price * frame.nights - frame.net).abs() < 0.006)
        & (frame.city.map(bookings().groupby("city").country.first()) == frame.country)
        & (frame.voucher.isna() == (frame.plan == "basic"))
    )


def rules_of(frame, **options):
    dataset = load(Source(data=frame), ReadOptions(**options))
    columns, rules = dataset.schema.columns, dataset.coding.rules.rules
    texts = [spell_rule(rule, columns) for rule in rules]
    assert [parse_rule(text, columns).columns for text in texts] == [one.columns for one in rules]
    assert all(f"  {text}" in dataset.notes for text in texts)
    return {text.replace("tax + net", "net + tax") for text in texts}


@pytest.fixture(scope="module", params=["columns", "table"])
def result(request, tmp_path_factory):
    budget = {"trials": 1, "iterations": 9, "final_iterations": 9, "verbose": False}
    return tuner.tune(bookings(), recipe=request.param, out=tmp_path_factory.mktemp("r"), **budget)


def test_rules_are_found_and_none_in_unrelated_columns_or_in_few_rows():
    assert rules_of(bookings()) == RULES
    assert rules_of(bookings().apply(lambda cells: cells.sample(frac=1).to_numpy())) == set()
    assert rules_of(bookings(24)) == set()


def test_one_row_breaks_a_rule_and_the_user_can_add_it_or_drop_others():
    frame = bookings()
    frame.loc[:9, "end"] -= pd.Timedelta("30D")
    assert rules_of(frame) == RULES - {"start <= end"}
    own = {"rules": ["END >= Start"], "drop_rules": ["tax = total - net"]}
    assert rules_of(frame, **own) & RULES == RULES - {"total = net + tax"}
    assert rules_of(frame, rules=["start≤end"], find_rules=False) == {"start <= end"}


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("__import__('os').system('x') <= end", "is no rule of this table"),
        ("start <= price", "of one kind"),
        ("end <= start", "training rows break"),
        ("city is empty when plan = pro", "never empty"),
        ("voucher is empty when plan = prp", "did you mean pro"),
        ("price determines city", "enough people share"),
    ],
)
def test_bad_rule_names_its_cause(rule, cause):
    with pytest.raises(InputError, match=cause):
        load(Source(data=bookings()), ReadOptions(rules=(rule,)))


def test_a_rule_holds_no_value_of_a_few_people():
    frame = bookings()
    frame.loc[:5, "city"], frame.loc[:5, "country"] = [*"uvwxyz"], ["FR", "DE", "IT"] * 2
    dataset = load(Source(data=frame), ReadOptions())
    (rule,) = (one for one in dataset.coding.rules.rules if one.kind == "determines")
    assert len(rule.keys) == 6
    frame = bookings().assign(code=np.arange(600) // 2 * 1.5, band=np.arange(600) // 200)
    assert not any("code determines" in text for text in rules_of(frame))


def test_every_sample_of_an_untrained_model_keeps_them(result):
    model = result.model
    assert kept(made := model.sample(3_000)).all()
    assert made.end.dt.normalize().equals(made.end)
    made = model.sample(200, where={"country": ["DE", "IT"], "total": {">=": 1_500}})
    assert (kept(made) & (made.total >= 1_500) & (made.country != "FR")).all()


@pytest.mark.parametrize("result", ["columns"], indirect=True)
def test_an_exported_program_keeps_them(result, command, tmp_path):
    model = result.model
    assert command("export", result.path, "-o", tmp_path / "m.pt2").status == 0
    cells = torch.export.load(tmp_path / "m.pt2").module()(torch.randn(300, model.net.noise_size))
    assert kept(restore(model.schema.columns, cells.numpy())).all()


def test_filled_cells_keep_them(result):
    frame = bookings(seed=1)
    holes = frame.copy()
    for index, name in enumerate(["price", "total", "country", "end", "tax"]):
        holes[name] = holes[name].mask(holes.index % 5 == index)
    if result.summary["recipe"] == "table":
        with pytest.raises(ValueError, match="--recipe columns"):
            result.model.fill(holes)
        return
    for filled in (result.model.fill(holes), *result.model.fill(holes, draws=1)):
        assert kept(filled).all()
        assert np.allclose(
            filled[["price", "tax", "total"]], frame[["price", "tax", "total"]], atol=0.08
        )
