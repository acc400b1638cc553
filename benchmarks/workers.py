"""Trials finished in a fixed time by one worker and by two, and a crowd of 32 under a dashboard."""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import optuna
import torch
from optuna.trial import TrialState

from benchmarks.timing import ROOT, Row
from studies.config.budgets import MAX_COUNT, BudgetRequest
from tuner.request import Request, Runtime
from tuner.run.coordinator import Progress
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record

SECONDS = 75
SEEDS = 2
TEAMS = {"1 worker, 1 thread": (1, 1), "1 worker, 2 threads": (1, 2), "2 workers": (2, 2)}
CROWD, CROWD_TRIALS = 32, 160
TINY = "digits --recipe plain --objective kde --iterations 9 --final-iterations 9"


def rows(mnist: Path | None) -> Iterator[Row]:
    """With the same proposals and no pruning, each team has the same work before it.

    Our search takes another path with each seed and team, so it runs at several seeds.
    """
    for source, data, iterations, seeds in (
        ("digits", None, 90, SEEDS),
        ("digits", None, 90, 0),
        ("mnist", mnist, 45, 0),
    ):
        requests = [
            Request(source=source, data=data, out=Path(), objective="kde", seed=seed)
            for seed in range(max(1, seeds))
        ]
        teams = dict([*TEAMS.items()][:: 2 if seeds or source == "mnist" else 1])
        counts = [
            [
                _finished(request, iterations, not seeds, *allocation)
                for allocation in teams.values()
            ]
            for request in requests
        ]
        cells = dict(zip(teams, zip(*counts, strict=True), strict=True))
        search = f"our search, {seeds} seeds" if seeds else "the same random trials"
        yield {
            "study": f"{source}, {iterations} iterations, {search}",
            **{name: ", ".join(map(str, cells.get(name, ()))) for name in TEAMS},
            "gain": f"{sum(row[-1] for row in counts) / sum(row[0] for row in counts):.2f}×",
        }


def crowd() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, started = RunFolder(Path(scratch, "run")), time.perf_counter()
        words = [*TINY.split(), "--workers", CROWD, "--trials", CROWD_TRIALS, "--out", folder.path]
        with Path(scratch, "log").open("w+") as log, _start("tune", *words, output=log) as tune:
            while not folder.database.exists() and tune.poll() is None:
                time.sleep(0.1)
            pages, most = _browse(folder, tune)
            log.seek(0)
            said = log.read()
        trials = Record.read(folder).trials
    distinct = len({json.dumps(trial.params, sort_keys=True) for trial in trials})
    sound = sum(trial.state in (TrialState.COMPLETE, TrialState.PRUNED) for trial in trials)
    if tune.returncode or "goes back" in said or not sound == distinct == CROWD_TRIALS:
        raise AssertionError(f"{sound} trials are sound and {distinct} distinct:\n{said}")
    yield {
        "workers": str(CROWD),
        "most trials at once": str(most),
        "sound and distinct trials": str(distinct),
        "dashboard requests, all answered": str(pages),
        "seconds": f"{time.perf_counter() - started:.0f}",
    }


def _finished(request: Request, iterations: int, same: bool, workers: int, cores: int) -> int:
    """Within `SECONDS` of the call, so with the workers' start."""

    def stop_in_time(progress: Progress) -> None:
        if progress.seconds_spent > SECONDS:
            raise TimeoutError

    threads, started = torch.get_num_threads(), time.time()
    torch.set_num_threads(cores)
    with tempfile.TemporaryDirectory() as folder:
        request = replace(
            request,
            out=Path(folder),
            requested=BudgetRequest(trials=MAX_COUNT, iterations=iterations),
            runtime=Runtime(
                device="cpu",
                workers=workers,
                sampler=optuna.samplers.RandomSampler(0) if same else None,
                pruner=optuna.pruners.NopPruner() if same else None,
            ),
        )
        with contextlib.suppress(TimeoutError):
            launch(request, stop_in_time)
        ends = [trial.datetime_complete for trial in Record.read(RunFolder(Path(folder))).trials]
    torch.set_num_threads(threads)
    return sum(end is not None and end.timestamp() <= started + SECONDS for end in ends)


def _start(*words: object, output: IO[str] | int) -> "subprocess.Popen[str]":
    command = [sys.executable, ROOT / "cli.py", *words]
    return subprocess.Popen([*map(str, command)], stdout=output, stderr=output, text=True)


def _browse(folder: RunFolder, tune: "subprocess.Popen[str]") -> tuple[int, int]:
    """Ask for what the dashboard's page asks for, without a pause. Any error status raises."""
    pages = most = 0
    with _start("dashboard", folder.path, "--port", 0, output=subprocess.PIPE) as dashboard:
        try:
            assert dashboard.stderr is not None
            address = re.findall(r"http://\S+", dashboard.stderr.readline())[0]
            while tune.poll() is None:
                for study in json.load(urllib.request.urlopen(f"{address}api/studies"))[
                    "study_summaries"
                ]:
                    page = urllib.request.urlopen(f"{address}api/studies/{study['study_id']}")
                    most = max(
                        most, sum(t["state"] == "Running" for t in json.load(page)["trials"])
                    )
                    pages += 2
        finally:
            dashboard.kill()
    return pages, most
