"""A table that is longer than its random part is trained on whole, but for the held-out rows."""

import numpy as np
import pandas as pd
import pytest
import torch

import tuner
from mmd.transforms.levels import Levels
from studies.config.budgets import BudgetRequest
from studies.data.read_options import ReadOptions
from studies.modalities.tables import long_table, raw_table
from studies.modalities.tables.rules import spell_rule
from studies.sources.load import Source, load
from tuner.request import Request
from tuner.run.read import Start, read

ROWS, PART = 6_000, 1_500


@pytest.fixture(autouse=True)
def short_part(monkeypatch):
    monkeypatch.setattr(raw_table, "MOST_ROWS", PART)


def orders():
    random = np.random.default_rng(0)
    low = random.normal(50, 10, ROWS).round(2)
    return pd.DataFrame(
        {
            "low": low,
            "high": (low + random.exponential(3, ROWS)).round(2),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, ROWS), "D"),
            "plan": random.choice(["basic", "plus", None], ROWS),
            "tip": np.where(random.random(ROWS) < 0.2, np.nan, random.poisson(3, ROWS)),
        }
    )


def whole(data, most=10**6, **options):
    part = load(Source(data=data), ReadOptions(**options))
    return part.long.read(part, most)


def coded(dataset, cells):
    columns = zip(dataset.coding.margins, torch.from_numpy(cells).T, strict=True)
    return torch.stack([Levels.finest(one).encode(own) for one, own in columns], 1).numpy()


def rows_of(codes):
    return {*map(tuple, codes.tolist())}


@pytest.mark.parametrize("source", ["frame", "csv", "parquet"])
def test_every_row_is_trained_on_unless_it_is_held_out(source, tmp_path):
    frame, data = orders(), tmp_path / f"orders.{source}"
    if source == "csv":
        text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
        data.write_text(f"Orders of 2024\n\n{text}\nSource: the shop\n")
    elif source == "parquet":
        frame.to_parquet(data)
    dataset = whole(frame if source == "frame" else data)
    held_out = np.concatenate([dataset.validation, dataset.test])
    assert (dataset.codes.dtype, len(dataset.codes)) == (np.int16, ROWS - len(held_out))
    assert rows_of(coded(dataset, dataset.train)) < rows_of(dataset.codes)
    assert not rows_of(coded(dataset, held_out)) & rows_of(dataset.codes)


def test_memory_takes_rows_from_all_over_the_table():
    dataset = whole(orders().sort_values("low"), most=3_000)
    assert 2_700 < len(dataset.codes) <= 3_000
    usual = coded(dataset, dataset.train)[:, 0].mean()
    assert dataset.codes[:, 0].mean() == pytest.approx(usual, rel=0.05)


def test_no_row_of_a_held_out_person_is_trained_on():
    frame = orders().assign(customer_id=np.arange(ROWS) // 20, region=np.arange(ROWS) // 20)
    dataset = whole(frame, columns={"region": "category"}, min_people=1)
    held_out = coded(dataset, np.concatenate([dataset.validation, dataset.test]))[:, -1]
    assert len(dataset.codes) > 4_000
    assert not np.isin(dataset.codes[:, -1], held_out).any()


def test_common_rows_keep_their_share():
    random = np.random.default_rng(0)
    dataset = whole(pd.DataFrame({name: random.choice([*"xyz"], ROWS) for name in "abcd"}))
    assert len(dataset.codes) == ROWS


def test_other_rows_can_end_a_rule_and_those_that_cannot_be_read_are_counted(tmp_path):
    frame, path = orders().astype({"tip": object}), tmp_path / "orders.csv"
    frame.to_csv(path, index=False)

    def rules(dataset):
        return [spell_rule(rule, dataset.schema.columns) for rule in dataset.coding.rules.rules]

    assert rules(whole(path)) == ["low <= high"]
    first, second, third = np.flatnonzero(np.random.RandomState(0).random_sample(99) > 0.5)[:3]
    frame.loc[first, "high"], frame.loc[second, "tip"], frame.loc[third, "plan"] = 20, "lots", "new"
    frame.to_csv(path, index=False)
    assert rules(load(Source(data=path), ReadOptions())) == ["low <= high"]
    dataset = whole(path)
    assert (rules(dataset), any("low <= high" in note for note in dataset.notes)) == ([], False)
    assert f"2 rows ({path}, line {second + 2}, column 'tip': 'lots'" in dataset.notes[-1]
    assert rules(whole(path, rules=["low <= high"])) == ["low <= high"]


def test_net_learns_from_the_other_rows_and_a_run_remembers_its_memory(tmp_path):
    """Only outside the random part does the plan follow from the price."""
    frame = (
        orders().drop(columns="high").assign(plan=lambda rows: np.where(rows.low > 50, "a", "b"))
    )
    edges = np.arange(PART + 1) * ROWS // PART
    part = np.random.RandomState(0).randint(edges[:-1], edges[1:])
    frame.loc[part, "plan"] = np.random.default_rng(0).choice(["a", "b"], PART)
    budget = {"trials": 1, "iterations": 60, "final_iterations": 60, "verbose": False}
    agreement = {}
    for memory in (None, 0):
        result = tuner.tune(frame, out=tmp_path / str(memory), table_memory=memory, **budget)
        made = result.model.sample(2_000)
        agreement[memory] = ((made.low > 50) == (made.plan == "a")).mean()
    assert agreement[0] < 0.6 < 0.7 < agreement[None]
    with pytest.raises(ValueError, match="--table-memory is 500 there and 1 here"):
        tuner.tune(frame, out=tmp_path / "None", table_memory=1, **budget)


def test_short_time_budget_is_not_spent_on_reading(monkeypatch, tmp_path):
    monkeypatch.setattr(long_table, "TYPED_PACE", 1_000)  # So the table takes 30 seconds.

    def job(seconds, out):
        request = Request(
            given=Source(data=orders()), out=out, requested=BudgetRequest(seconds=seconds)
        )
        return read(Start.read(request))

    hurried, patient = job(100, tmp_path / "a"), job(300, tmp_path / "b")
    assert (hurried.dataset.codes, hurried.settings.reading.table_memory) == (None, 0)
    assert "too short" in hurried.dataset.notes[-1]
    assert len(patient.dataset.codes) > 0.9 * ROWS
