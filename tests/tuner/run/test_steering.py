"""Trials that the user enqueues, and one that the user promotes."""

import shutil

import optuna
import pytest
from optuna.trial import TrialState

import tuner
from reports.analysis.run_view import RunView
from reports.analysis.suggestions import Suggestions
from tuner.request import Request
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def study_of(run):
    return optuna.load_study(study_name=None, storage=f"sqlite:///{run}/study.db")


def test_enqueued_trials_run_past_the_total_and_bad_ones_fail_with_the_cause(run, command):
    study = study_of(run)
    study.add_trial(optuna.create_trial(value=1e6))
    for values in ({"bandwidth": 0.321, "width_1": 7}, {"bandwith": 1}, {"width_1": -3}):
        study.enqueue_trial(values)
    assert command("tune", "--out", run).status == 0
    good, misspelt, negative = study.trials[9:]
    assert good.state in (TrialState.COMPLETE, TrialState.PRUNED)
    assert (good.params["bandwidth"], good.params["width_1"]) == (0.321, 7)
    assert "did you mean bandwidth" in misspelt.user_attrs["reason"]
    assert negative.state == TrialState.FAIL
    assert "finished already" in command("tune", "--out", run).err


def test_trial_enqueued_during_the_full_run_is_run_by_the_same_command(run, monkeypatch):
    monkeypatch.setattr("tuner.run.coordinator.PROGRESS_SECONDS", -1)
    study = study_of(run)

    def enqueue(progress):
        study.enqueue_trial({"bandwidth": 0.25}, skip_if_exists=True)

    (run / "summary.json").unlink()
    record = Record.read(launch(Request(out=run), enqueue))
    assert record.is_over
    assert record.trials[8].params["bandwidth"] == 0.25


def test_promoted_trial_gives_the_model_and_the_earlier_one_can_be_brought_back(run, command):
    folder = RunFolder(run)
    first, model = Record.read(folder), folder.model.read_bytes()
    best = first.full_run["trial"]
    worst = min(first.trials, key=lambda trial: min(trial.intermediate_values.values())).number

    assert command("promote", run, "--trial", worst, "--final-iterations", 30).status == 0
    picked = Record.read(folder)
    final = picked.summary["final"]
    assert (final["trial"], final["iterations"], picked.state) == (worst, 30, "finished")
    assert final["validation_log_likelihood"] < first.summary["final"]["validation_log_likelihood"]
    assert picked.trials == first.trials
    assert (run / f"model-{best}.safetensors").read_bytes() == model
    assert "finished already" in command("tune", "--out", run).err
    assert folder.read_provenance().trial == worst
    repeat = Suggestions(RunView.read(run), "run").repeat().command
    assert repeat.endswith(f"&& mmd-tune promote run-again --trial {worst} --final-iterations 30")

    back = command("promote", run, "--trial", best)
    assert (back.status, "Iteration" in back.err) == (0, False)
    assert folder.model.read_bytes() == model
    assert Record.read(folder).full_run == first.full_run
    assert (run / f"model-{worst}.safetensors").exists()


def test_users_seeded_sampler_does_not_repeat_itself_after_a_resume(idx_folder, tmp_path):
    for trials in (1, 2):
        result = tuner.tune(
            idx_folder,
            out=tmp_path / "run",
            sampler=optuna.samplers.RandomSampler(seed=0),
            trials=trials,
            iterations=1,
            final_iterations=1,
        )
    first, second = result.study.trials
    assert first.params != second.params
