"""Samples with a known fault take the place of a model's, and go through a whole run."""

import json
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import cli
import tuner
from mmd import Model
from reports.analysis.run_view import RunView
from reports.analysis.suggestions import Suggestions
from reports.analysis.verdict import verdict
from studies.config.settings import BUILT_IN
from studies.sources.presets import PRESETS

IMAGES = {
    "blurred": {"blurred", "wrong contrast"},
    "one mode": {"collapsed", "blurred"},
    "copied": {"copying"},
    "noise": {"noisy"},
    "fresh": {"sound"},
}


def digits(case):
    dataset = PRESETS["digits"].load(None, "label")
    fresh, labels = torch.from_numpy(dataset.test), dataset.labels
    if case == "one mode":  # Means of two, since the images themselves would be copies.
        zeros = torch.from_numpy(dataset.train[labels == 0])
        return torch.cat([(zeros + zeros.roll(shift, 0)) / 2 for shift in range(1, 6)])
    return {
        "blurred": torch.nn.functional.avg_pool2d(fresh[:, None], 3, 1, 1)[:, 0],
        "copied": torch.from_numpy(dataset.train),
        "noise": torch.rand(1_000, 8, 8),
        "fresh": fresh,
    }[case]


@pytest.mark.parametrize("case", IMAGES)
def test_planted_images(case, command, tmp_path, monkeypatch):
    samples, run = digits(case), tmp_path / "run"
    monkeypatch.setattr(Model, "sample", lambda self, count, seed=0: samples[:count])
    done = command("train", "digits", "--out", run, "--iterations", 1)
    first = verdict(RunView.read(run))[0].name
    assert first in IMAGES[case]
    assert f"verdict         {first.capitalize()}. " in done.out
    heading = "Sound" if case == "fresh" else f"Not sound: {first}"
    assert f"<strong>{heading}.</strong>" in (run / "report.html").read_text("utf-8")
    stored = json.loads((run / "summary.json").read_text())["verdict"]
    assert stored == json.loads(command("status", run, "--json").out)["verdict"]
    assert stored["sound"] == (case == "fresh")


def with_legs(view, gain):
    """As if a sound full run had ended with its best model, so much above the one before."""
    full_run, score = view.record.full_run, view.kept.validation
    legs = [score | {"iterations": 50, "log_likelihood": score["log_likelihood"] - gain}]
    attributes = {"full_run": full_run | {"scores": [*legs, score | {"iterations": 100}]}}
    symptoms = view.inspection.symptoms | {"near": 1, "missed": 0, "spread": 1, "told_apart": 0.5}
    checks = [check | {"value": check["limit"]} for check in view.inspection.checks]
    return replace(
        view,
        record=replace(view.record, attributes=view.record.attributes | attributes),
        kept=replace(view.kept, iterations=100),
        inspection=replace(view.inspection, symptoms=symptoms, checks=checks),
    )


def test_a_score_that_still_rises_past_its_noise_is_advised_to_train_longer(finished_run):
    view = RunView.read(finished_run)
    error = view.kept.validation["standard_error"]
    (settled,), (rising,) = (verdict(with_legs(view, gain)) for gain in (error, 3 * error))
    assert (settled.name, settled.suggestion.purpose) == ("sound", "Draw samples")
    assert (rising.name, "still learning" in rising.sentence) == ("sound", True)
    assert rising.suggestion.command == "mmd-tune tune --resume run --final-iterations 400"


def test_a_poor_model_that_has_stopped_learning_is_not_trained_longer(finished_run):
    view = RunView.read(finished_run)
    lines = [Suggestions(with_legs(view, gain), "run").learn_better().command for gain in (0, 99)]
    assert [line.split()[-2] for line in lines] == ["--trials", "--final-iterations"]


def test_test_scores_have_no_part_in_it(finished_run):
    view = RunView.read(finished_run)
    blind = replace(view.inspection, baselines={})
    kept = replace(view.kept, test=dict.fromkeys(view.kept.test, np.nan))
    assert verdict(replace(view, kept=kept, inspection=blind)) == verdict(view)


@pytest.mark.parametrize("kind", ["tune", "train"])
def test_every_suggestion_runs(kind, command, idx_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    budget = ["--iterations", 4] + ["--trials", 1, "--final-iterations", 4] * (kind == "tune")
    assert (
        command(
            kind, idx_folder, "--out", "my run", "--recipe", "data", "--objective", "kde", *budget
        ).status
        == 0
    )
    names = "sample inspect go_on repeat sharpen learn_better train_longer keep_away steady"
    for name in names.split():
        line = getattr(Suggestions(RunView.read("my run"), "my run"), name)().command
        done = command(*shlex.split(line)[1:])
        assert done.status == 0, (line, done.err)
        assert ("finished already" in done.err) == (name == "go_on"), line
    watch = Suggestions(RunView.read("my run"), "my run").watch().command
    assert cli.build_parser().parse_args(shlex.split(watch)[1:]).command == "dashboard"

    # Pasted in another folder, none starts a run.
    suggestions = Suggestions(RunView.read("my run"), "my run")
    monkeypatch.chdir(idx_folder)
    for name in names.split():
        assert command(*shlex.split(getattr(suggestions, name)().command)[1:]).status == 2
    assert not [*idx_folder.glob("my run*")]


def test_remedies_for_data_in_memory_are_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = np.random.default_rng(0).random((60, 6, 6), np.float32)
    run = tuner.tune(data, trials=1, iterations=4, final_iterations=4, recipe="paper").path
    line = Suggestions(view := RunView.read(run), view.name).train_longer().command
    assert line == "tuner.tune(data, out='runs/ndarray-1', final_iterations=16)"
    assert eval(line, {"tuner": tuner, "data": data}).summary["final"]["iterations"] == 16
    line = Suggestions(view, view.name).sharpen().command
    summary = eval(line, {"tuner": tuner, "data": data}).summary
    assert (summary["objective"], summary["budget"]["iterations"]) == ("texture", 4)


def test_built_in_presets_are_those_with_data():
    assert {name for name, preset in PRESETS.items() if preset.load} == {*BUILT_IN}


def test_failed_study_gives_its_reason(command, tmp_path):
    run = tmp_path / "run"
    words = "--recipe", "plain", "--set", "learning_rate=1e12", "--set", "optimiser=sgd"
    words += "--set", "kernel=energy"
    assert command("train", "digits", "--out", run, "--iterations", 300, *words).status == 1
    (finding,) = verdict(RunView.read(shutil.copytree(run, tmp_path / "copy")))
    assert (finding.name, "finite" in finding.sentence) == ("failed", True)
    assert "learning_rate=1e+11" in finding.suggestion.command
