from dataclasses import replace

import pytest
from optuna.trial import TrialState

from studies.config.budgets import BudgetRequest
from tuner.request import Request, Runtime
from tuner.run import coordinator
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record
from tuner.workers import pool, streams


@pytest.fixture
def wanted(tmp_path, device):
    requested = BudgetRequest(trials=4, iterations=36, final_iterations=36)
    return Request(
        out=tmp_path / "run", requested=requested, recipe="data", runtime=Runtime(device=device)
    )


def curves(request):
    return [(t.params, t.intermediate_values) for t in Record.read(launch(request)).trials]


def test_trials_at_once_score_as_they_do_alone_even_when_interrupted(wanted, monkeypatch, caplog):
    monkeypatch.setitem(streams.STREAMS, wanted.runtime.device, 1)
    alone = curves(replace(wanted, out=wanted.out.with_name("alone")))

    monkeypatch.setitem(streams.STREAMS, wanted.runtime.device, 3)
    monkeypatch.setitem(streams.TURN, wanted.runtime.device, 10)
    monkeypatch.setattr(pool, "CHECKPOINT_SECONDS", -1)
    monkeypatch.setattr(pool, "TICK_SECONDS", 1e-9)
    monkeypatch.setattr(coordinator, "PROGRESS_SECONDS", -1)

    def interrupt(progress):
        if max(progress.iterations.values(), default=0) > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        launch(wanted, interrupt)
    stopped = Record.read(RunFolder(wanted.out))
    assert [trial.state for trial in stopped.trials] == [TrialState.RUNNING] * 3
    assert len([*(wanted.out / "checkpoints").iterdir()]) == 3

    monkeypatch.setitem(streams.STREAMS, wanted.runtime.device, 2)  # As on another machine.
    assert curves(wanted) == alone
    assert "Training without" not in caplog.text
