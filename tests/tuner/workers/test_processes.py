import os
import pickle
import signal
import time
from pathlib import Path

import optuna
import psutil
import pytest
import torch
from optuna.trial import TrialState

import tuner
from studies.errors import RunError
from tuner.workers import allocation, processes, streams

SMALL = {"iterations": 9, "final_iterations": 9, "recipe": "data", "verbose": False}


class InOrder(optuna.samplers.RandomSampler):
    def sample_independent(self, study, trial, name, distribution):
        return 10 + trial.number


def troubled(troubles, folder):
    """A generator that, at these first widths, does what is named."""

    def generator(inputs, widths, outputs):
        trouble = troubles.get(widths[0])
        if trouble == "dies once" and not (folder / "died").exists():
            (folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if trouble == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if trouble == "hangs":
            time.sleep(1_000)
        if trouble == "wants a petabyte":
            torch.empty(2**50, dtype=torch.uint8)
        return torch.nn.Linear(inputs, outputs)

    return generator


def tune(data, folder, troubles, **options):
    return tuner.tune(
        data,
        out=folder / "run",
        generator=troubled(troubles, folder),
        sampler=InOrder(),
        search={"width_1": (10, 200)},
        parameters={"width_1": 200},
        **SMALL | options,
    )


def reasons(result):
    return [trial.user_attrs.get("reason", trial.state.name) for trial in result.study.trials]


def test_trial_that_crashes_hangs_or_wants_too_much_fails_alone(idx_folder, tmp_path, monkeypatch):
    troubles = {10: "dies", 11: "wants a petabyte", 12: "dies once"}
    died, memory, *others = reasons(tune(idx_folder, tmp_path, troubles, trials=4, workers=2))
    assert "signal 9" in died
    assert "ran out of memory" in memory
    assert others == ["COMPLETE"] * 2
    assert (tmp_path / "died").exists()

    # Nothing but the trial that hangs is on this clock, so a slow machine fails nothing else.
    monkeypatch.setattr("tuner.run.launch.close", lambda *_: None)
    monkeypatch.setattr("tuner.run.launch.promote", lambda *_: None)
    monkeypatch.setattr("tuner.run.plan._patience", lambda *_: 0.5)
    assert "it hung" in reasons(tune(idx_folder, tmp_path, {14: "hangs"}, trials=5, workers=1))[4]
    assert not [one for one in psutil.Process().children() if "LokyProcess" in str(one.cmdline())]


def test_trial_that_shares_a_process_with_one_that_crashes_goes_on(
    idx_folder, tmp_path, monkeypatch, device
):
    if device == "cpu":  # As on a GPU.
        process = allocation.Process
        monkeypatch.setattr(
            allocation, "Process", lambda name, _, threads: process(name, 3, threads)
        )
    workers = 3 if device == "cuda" else 1
    result = tune(idx_folder, tmp_path, {11: "dies"}, trials=3, workers=workers, device=device)
    assert [trial.state for trial in result.study.trials] == [
        TrialState.COMPLETE,
        TrialState.FAIL,
        TrialState.COMPLETE,
    ]


def test_search_in_which_all_fail_stops_early_and_says_why(idx_folder, tmp_path, monkeypatch):
    monkeypatch.setitem(streams.STREAMS, "cuda", 1)
    troubles = dict.fromkeys(range(10, 50), "wants a petabyte")
    with pytest.raises(RunError, match=r"none of the 5 trials completed.*ran out of memory"):
        tune(idx_folder, tmp_path, troubles, trials=40)


def test_quick_failures_do_not_end_a_search_with_a_sound_trial_in_flight(
    idx_folder, tmp_path, monkeypatch
):
    monkeypatch.setitem(streams.STREAMS, "cpu", 2)
    troubles = dict.fromkeys(range(11, 17), "wants a petabyte")
    budget = {"trials": 8, "iterations": 90, "final_iterations": 90, "device": "cpu"}
    outcomes = reasons(tune(idx_folder, tmp_path, troubles, **budget))
    assert (outcomes[0], outcomes[7]) == ("COMPLETE", "COMPLETE")


@pytest.mark.parametrize(
    ("cores", "trials", "workers"), [(1, 40, 1), (2, 2, 2), (2, 40, 2), (16, 40, 8), (64, 400, 64)]
)
def test_usual_workers_use_the_cores_and_leave_the_search_some_rounds(cores, trials, workers):
    assert allocation.usual_workers(cores, trials) == workers


@pytest.mark.parametrize("gpus", [1, 2, 8])
@pytest.mark.parametrize("workers", [1, 2, 5, 32])
def test_workers_are_spread_evenly_over_gpus(workers, gpus):
    counts = allocation.spread(workers, gpus)
    on_each = [sum(counts[index::gpus]) for index in range(gpus)]
    assert sum(on_each) == workers
    assert max(on_each) - min(on_each) <= 1
    assert max(counts) <= streams.STREAMS["cuda"]


def test_actors_get_a_share_that_fits_the_nodes():
    assert allocation.cores_each([3, 3], 3) == 1
    assert allocation.cores_each([8, 4, 0], 3) == 4
    assert allocation.cores_each([2], 5) == 1


def test_where_files_need_names_the_shared_one_is_closed_and_then_removed(monkeypatch):
    monkeypatch.setattr(processes, "NAMELESS", False)
    with processes.shared_file() as share:
        sent = share([1, 2])
        path = Path(sent.__reduce__()[1][0])
        assert str(path) not in [file.path for file in psutil.Process().open_files()]
        assert pickle.loads(pickle.dumps(sent)) == [1, 2]
    assert not path.parent.exists()
