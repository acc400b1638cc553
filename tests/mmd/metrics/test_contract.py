"""What every metric must do."""

import json
import math

import pytest
import torch

from mmd.data_spec import COLUMNS, PIXELS, VALUES
from mmd.metrics import registry
from mmd.metrics.registry import SCORE, Metric, metrics_for
from mmd.metrics.scorer import Scorer
from mmd.metrics.table_scorer import TableScorer
from mmd.transforms.base import Transform
from mmd.transforms.columns import ColumnSpec
from mmd.transforms.table import TableTransform
from studies.config.objectives import metrics_maximised, objectives_for


def rows(count):
    z = 2 * torch.rand(count, 2) - 1
    return (torch.cat([z, z.square(), z.prod(1, True)], 1) + 0.05 * torch.randn(count, 5)).double()


@pytest.fixture(scope="module", params=[VALUES, COLUMNS])
def scorer(request):
    torch.manual_seed(1)
    train, validation = rows(1_000), rows(1_000)
    if request.param == VALUES:
        return Scorer(Transform(), train, train, validation)
    coding = TableTransform.fit(train, [ColumnSpec()] * 5)
    return TableScorer(coding, train, coding.encode(train), validation, len(train))


def test_fresh_data_is_nearer_to_each_ideal_than_some_poor_model(scorer):
    fresh = rows(1_000)
    poor = {
        "independent": torch.stack([column[torch.randperm(1_000)] for column in fresh.T], 1),
        "blurred": fresh / 2,
        "copied": scorer.train,
    }
    sound, *others = (scorer.score(samples).measures() for samples in (fresh, *poor.values()))
    for metric in (SCORE, *metrics_for(scorer.structure)):
        assert math.isfinite(value := sound[metric.key])
        assert metric.number(value) in metric.format(value)
        assert metric.meaning
        if metric.ideal is not None:
            ideal = min(metric.ideal, 100)
            worst = max(abs(other[metric.key] - ideal) for other in others)
            assert abs(value - ideal) < worst - 0.05, metric.key


@pytest.mark.parametrize("objective", objectives_for(VALUES))
def test_quick_estimate_lies_within_the_noise_of_the_full_score(scorer, objective):
    samples, metrics = rows(2_000), metrics_maximised(objective)
    full = scorer.score(samples).measures()
    for metric, value in zip(metrics, scorer.estimate(samples, metrics), strict=True):
        assert value == pytest.approx(full[metric.key], abs=2 * metric.noise(full, 1_000))


def test_a_new_metric_is_one_line(command, tmp_path, monkeypatch):
    (tmp_path / "brightness.py").write_text("def measure(context): return context.made.mean()")
    monkeypatch.syspath_prepend(tmp_path)
    new = Metric("brightness", "mean pixel", "of samples", None, "brightness:measure", PIXELS)
    monkeypatch.setattr(registry, "SIDE_METRICS", (*registry.SIDE_METRICS, new))
    done = command("train", "digits", "--iterations", 9, "--out", tmp_path / "run")
    final = json.loads((tmp_path / "run/summary.json").read_text())["final"]
    assert final["brightness"] == pytest.approx(0.3, abs=0.05)
    assert f"{final['brightness']:.3f}  (of samples)" in done.out
    assert "mean pixel" in (tmp_path / "run/report.html").read_text("utf-8")
