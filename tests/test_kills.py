"""A study is killed again and again, and must end as if nothing had happened.

`pytest tests/test_kills.py --kills 50` is the whole test. A moment is counted in the run's own
commits and renames, so that each phase is hit on a machine of any speed.
"""

import json
import random
import signal

import safetensors.torch
import torch
from optuna.trial import TrialState

from tuner.storage.folder import RunFolder
from tuner.storage.records import ELAPSED, SECONDS, Record

# What the killer counts, and up to how many of them pass before it strikes.
MOMENTS = [
    ("study.", 2),
    *[("commit", 60), ("trial-", 4), ("model.", 1), ("commit", 60), ("commit", 60)],
    *[("full-", 2), ("full-", 3), ("summary.", 1), ("report.", 1)],
]
STUDY = """
source = "digits"
objective = "kde"
parameters = { decoder_width = 32, batch_size = 64 }
"""
KILLER = """
import os, pathlib, threading, sqlalchemy
left = [{count}]
def count(name):
    if name.startswith({kind!r}):
        left[0] -= 1
        if left[0] == 0:
            threading.Timer({delay}, os.kill, (os.getpid(), 9)).start()
            {delay} or threading.Event().wait()
sys.addaudithook(lambda event, about: event == "os.rename" and count(pathlib.Path(about[1]).name))
sqlalchemy.event.listen(sqlalchemy.Engine, "commit", lambda _: count("commit"))
"""


def essence(trial):
    measures = {key: one for key, one in trial.user_attrs.items() if key not in (SECONDS, ELAPSED)}
    results = trial.state, trial.params, trial.intermediate_values, trial.values
    return *results, measures, trial.system_attrs


def weights(run):
    paths = [run / "model.safetensors", *(run / "checkpoints").iterdir()]
    return {path.name: safetensors.torch.load_file(path) for path in paths}


def test_killed_study_ends_like_an_unbroken_one(
    request, tmp_path, spawn, wait_until, trials_of, command
):
    def tune(out, **options):
        budget = ["--trials", 8, "--iterations", 27, "--final-iterations", 120]
        return spawn("tune", study, "--out", out, "--workers", 1, *budget, **options)

    (study := tmp_path / "small.toml").write_text(STUDY)
    whole = tmp_path / "whole"
    assert tune(whole).wait() == 0
    unbroken = Record.read(RunFolder(whole))
    assert {trial.state for trial in unbroken.trials} == {TrialState.COMPLETE, TrialState.PRUNED}

    draw, kills, wanted = random.Random(0), 0, request.config.getoption("kills")
    while kills < wanted:
        run, finished, seconds = tmp_path / f"broken-{kills}", [], 0
        chosen = draw.sample(range(len(MOMENTS)), min(len(MOMENTS), wanted - kills))
        for kind, most in (MOMENTS[index] for index in sorted(chosen)):
            delay = draw.choice([0, 0, draw.uniform(0, 0.3)])
            killer = KILLER.format(kind=kind, count=draw.randint(1, most), delay=delay)
            process = tune(run, before=killer)
            assert process.wait() in (0, -signal.SIGKILL), process.output()
            kills += process.returncode != 0
            wait_until(lambda: not process.survivors())  # noqa: B023
            assert "Traceback" not in process.output()
            if (run / "study.toml").exists():
                status = json.loads(command("status", run, "--json").out)
                assert status["state"] != "running"
                assert seconds <= status["seconds"]
                seconds = status["seconds"]
            now = [trial for trial in trials_of(run) if trial.state.is_finished()]
            assert now[: len(finished)] == finished
            finished = now

        assert tune(run).wait() == 0
        broken = Record.read(RunFolder(run))
        assert [*map(essence, broken.trials)] == [*map(essence, unbroken.trials)]
        assert broken.full_run == unbroken.full_run
        torch.testing.assert_close(weights(run), weights(whole), rtol=0, atol=0)
        final = broken.summary["final"]
        assert final == unbroken.summary["final"] | {"sha256": final["sha256"]}
        assert {path.name for path in run.rglob("*")} == {path.name for path in whole.rglob("*")}
