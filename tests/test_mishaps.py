"""Signals, a second writer, a full disk and damaged checkpoints."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest
import safetensors.torch
import torch
from optuna.trial import TrialState

from tuner.signals import deferring_stops
from tuner.storage.checkpoints import Checkpoints
from tuner.storage.folder import RunFolder


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 2), (signal.SIGTERM, 0)])
def test_signal_to_the_whole_group_saves_reports_and_leaves_no_process(
    number, workers, tmp_path, idx_folder, spawn, wait_until, command
):
    run, busy = tmp_path / "run", max(1, workers)
    words = ["tune", idx_folder, "--out", run, "--recipe", "data", "--workers", workers]
    telling = """
from tuner.run.coordinator import Coordinator
pool.CHECKPOINT_SECONDS, step = 1e9, Coordinator.step
Coordinator.step = lambda *given: [print(o.name, flush=True) or o for o in step(*given)]
"""
    process = spawn(*words, "--device", "cpu", before=telling)
    wait_until(lambda: all(f"trial-{trial}" in process.output() for trial in range(busy)))
    assert json.loads(command("status", run, "--json").out)["state"] == "running"
    assert command("report", run, "-o", tmp_path / "live.html").status == 0
    second = command(*words)
    assert (second.status, "another mmd-tune is running" in second.err) == (2, True)
    assert not (run / "checkpoints").exists()

    os.killpg(process.pid, number)
    assert process.wait() == 130
    wait_until(lambda: not process.survivors())
    assert "The same command goes on" in process.output()
    assert "Traceback" not in process.output()
    assert "not finished" in (run / "report.html").read_text("utf-8")
    checkpoints = Checkpoints(RunFolder(run))
    assert all(checkpoints.iterations(f"trial-{trial}") > 0 for trial in range(busy))


def test_second_signal_does_not_wait(monkeypatch):
    def press_twice():
        with deferring_stops() as stopping:
            signal.raise_signal(signal.SIGINT)
            seen.append(stopping())
            signal.raise_signal(signal.SIGINT)
            seen.append("waited")

    monkeypatch.setattr("tuner.signals.ECHO_SECONDS", -1)
    seen, usual = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        press_twice()
    assert seen == [True]
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@pytest.mark.parametrize(("room", "file"), [(500_000, "trial-8"), (20_000, "study.db")])
def test_full_disk_is_named_and_loses_no_trial(
    room, file, finished_run, tmp_path, command, trials_of
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    before, usual = trials_of(run), resource.getrlimit(resource.RLIMIT_FSIZE)
    words = ["tune", "--out", run, "--trials", 9]
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("tuner.workers.pool.CHECKPOINT_SECONDS", -1)
            result = command(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert result.status == 1
    assert file in result.err
    assert "make room" in result.err
    assert not [*run.rglob("*.partial")]
    assert command(*words).status == 0
    after = trials_of(run)
    assert after[:8] == before
    assert after[8].state in (TrialState.COMPLETE, TrialState.PRUNED)


def test_damaged_checkpoints_are_named_and_trained_again(
    finished_run, tmp_path, command, trials_of
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    full, trial = sorted((run / "checkpoints").iterdir())
    sound = safetensors.torch.load(content := trial.read_bytes())
    trial.write_bytes(content[:-9] + bytes([content[-9] ^ 1]) + content[-8:])
    full.write_bytes(full.read_bytes()[:1_000])
    result = command("tune", "--out", run, "--final-iterations", 101)
    assert result.status == 0
    assert f"{trial.name} is damaged (its checksum is wrong)" in result.err
    assert f"{full.name} is damaged" in result.err
    assert trials_of(run) == trials_of(finished_run)
    torch.testing.assert_close(safetensors.torch.load_file(trial), sound, rtol=0, atol=0)


@pytest.mark.parametrize("left", [1_000, None], ids=["truncated", "deleted"])
def test_lost_model_is_rebuilt_from_the_checkpoints(table_run, tmp_path, command, left):
    model = shutil.copytree(table_run, tmp_path / "run") / "model.safetensors"
    sound = safetensors.torch.load(content := model.read_bytes())
    model.unlink() if left is None else model.write_bytes(content[:left])
    status = command("status", model.parent)
    refused = command("sample", model.parent, "-o", tmp_path / "s.csv")
    assert (status.status, "damaged or gone" in status.out) == (0, True)
    assert (refused.status, "rebuilds it" in refused.err) == (2, True)
    legs = json.loads(command("status", model.parent, "--json").out)["full_run"]
    assert command("tune", "--out", model.parent).status == 0
    torch.testing.assert_close(safetensors.torch.load_file(model), sound)
    assert json.loads(command("status", model.parent, "--json").out)["full_run"] == legs


def test_output_into_a_closed_pipe_ends_quietly(finished_run, root):
    reader, writer = os.pipe()
    os.close(reader)
    words = [sys.executable, root / "cli.py", "status", finished_run]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("source", ["mnist", "."])
def test_label_does_not_swallow_the_source(command, tmp_path, source):
    result = command("tune", "--label", source, "--out", tmp_path / "run")
    assert (result.status, f"tune {source} --label" in result.err) == (2, True)
