import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr
from scipy.stats.contingency import association

from mmd import score
from studies.config.budgets import Costs
from studies.data.read_options import ReadOptions
from studies.data.schema import Column
from studies.modalities.sample_set import SampleSet
from studies.modalities.tables import inspection
from studies.sources.load import Source, load
from studies.sources.presets import PRESETS
from tuner.evaluation import inspector
from tuner.evaluation.scoring import scorer_of
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection


@pytest.fixture(scope="module")
def dataset(customers):
    return load(Source(data=customers), ReadOptions(min_people=1))


def test_columns_and_pairs_are_those_of_scipy(dataset):
    train = torch.from_numpy(dataset.train)
    shuffled = torch.stack([cells[torch.randperm(len(train))] for cells in train.T], 1)
    table = inspection._aggregates(SampleSet(shuffled, dataset), train, shuffled)
    for column in table["columns"]:
        assert (column["gap"], column["made"]) == (0, column["real"])
        assert sum(column["real"]) == pytest.approx(1, abs=1e-3)
    frame = pd.DataFrame(dataset.train, columns=[one.name for one in dataset.schema.columns])
    real, made = (
        pd.DataFrame(table["pairs"][side], *[table["pairs"]["names"]] * 2)
        for side in ("real", "made")
    )
    counts = pd.crosstab(frame.plan, frame.active).to_numpy()
    assert real.age.joined == pytest.approx(spearmanr(frame.age, frame.joined)[0], abs=1e-3)
    assert real.plan.active == pytest.approx(association(counts), abs=1e-3)
    assert abs(made.age.joined) < 0.2


def test_a_rare_level_makes_no_difference_between_like_tables():
    column = Column(name="c", kind="category", dtype="text", categories=("a", "b"))
    real, made = (torch.zeros(1_000, 2, dtype=torch.float64) for _ in range(2))
    real[:4], made[:6] = 1, 1
    pairs = inspection._pairs({0: column, 1: column}, real, made)
    assert pairs["real"] == pairs["made"]


def test_witness_describes_the_rows_that_a_model_lacks(dataset):
    train, names = torch.from_numpy(dataset.train), [one.name for one in dataset.schema.columns]
    pro = dataset.schema.columns[names.index("plan")].categories.index("pro")
    samples = train[train[:, names.index("plan")] != pro]
    scorer = scorer_of(dataset)
    found = inspector.inspect_samples(SampleSet(samples, dataset), scorer, scorer.score(samples))
    assert found.p_value == 0.01
    assert ["plan", "100% pro"] in [trait[:2] for trait in found.table["missing"]]
    assert (found.table["rows"], found.table["copies"]) == ([], 1)


def test_real_baseline_is_scored_like_any_samples(finished_run):
    digits = PRESETS["digits"].load(None, "")
    train, validation, test = map(torch.from_numpy, (digits.train, digits.validation, digits.test))
    wanted = score(train, train=train, validation=validation, held_out=test).measures()
    stored = Inspection.read(RunFolder(finished_run)).baselines
    wanted |= {"samples": 1_197}
    assert {key: stored["real"][key] for key in wanted} == pytest.approx(wanted, rel=1e-4)
    assert stored["gaussian"]["log_likelihood"] < stored["centroids"]["log_likelihood"]


def test_a_tight_budget_leaves_the_baselines_to_report(command, tmp_path, monkeypatch):
    costs = Costs(training=float, scoring=2.0)
    assert [costs.affording(seconds).baselines for seconds in (30, 60, np.inf)] == [
        False,
        True,
        True,
    ]
    monkeypatch.setattr("studies.config.budgets.BASELINE_SHARE", 0)
    folder, words = RunFolder(tmp_path / "run"), ("--iterations", 1, "--time-budget", "1h")
    assert command("train", "--out", folder.path, *words).status == 0
    assert "are not scored yet" in folder.report.read_text("utf-8")
    assert command("report", folder.path).status == 0
    assert [*Inspection.read(folder).baselines] == ["real", "gaussian", "centroids"]
