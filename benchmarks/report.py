"""The time to build a report and to draw it in Chromium, and its weight."""

import json
import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import optuna
from optuna.trial import TrialState
from playwright.sync_api import sync_playwright

from benchmarks.timing import Row, run_python
from tuner.storage.folder import STUDY_NAME, RunFolder
from tuner.storage.records import ELAPSED, REASON

ITERATIONS = 1_000_000
REPEATS = 3
# Trials, and whether the curve has a point for every iteration. A run's own are 10% apart.
SIZES = ((40, False), (1_000, False), (1_000, True), (10_000, False))
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
UNDRAWN = "document.querySelectorAll('.chart:not(:has(.main-svg))').length"


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        budget = "--trials", 4, "--iterations", 27, "--final-iterations", 100
        run_python("cli.py", "tune", "--out", small, *budget)
        for trials, dense in SIZES:
            folder = RunFolder(shutil.copytree(small, Path(scratch, f"{trials}-{dense}")))
            points = enlarge(folder, trials, dense)
            builds = [run_python("cli.py", "report", folder.path) for _ in range(REPEATS)]
            draws = [_seconds_to_draw(folder.report) for _ in range(REPEATS)]
            yield {
                "trials": f"{trials:,}",
                "points of the curve": f"{points:,}",
                "build, s": f"{statistics.median(run.seconds for run in builds):.1f}",
                "peak MB": f"{max(run.megabytes for run in builds):,.0f}",
                "file MB": f"{folder.report.stat().st_size / 1e6:.1f}",
                "draw, s": f"{statistics.median(draws):.1f}",
            }


def enlarge(folder: RunFolder, trials: int, dense: bool) -> int:
    """Add made-up trials to a real run, and a million iterations to its curve."""
    draw, sampler = random.Random(0), optuna.samplers.RandomSampler(0)
    states = [TrialState.COMPLETE] * 6 + [TrialState.PRUNED] * 13 + [TrialState.FAIL]
    with folder.storage() as storage:
        study = optuna.load_study(study_name=STUDY_NAME, storage=storage)
        first = study.trials[0]
        for number in range(len(study.trials), trials):
            state, space = draw.choice(states), first.distributions
            complete, loss = state == TrialState.COMPLETE, draw.expovariate(0.3)
            rungs = [*first.intermediate_values.items()][: 3 if complete else draw.randint(1, 2)]
            about = {REASON: "the cost was no longer finite"} if state == TrialState.FAIL else {}
            trial = optuna.create_trial(
                state=state,
                value=rungs[-1][1] - loss if complete else None,
                params={
                    n: sampler.sample_independent(study, first, n, d) for n, d in space.items()
                },
                distributions=space,
                intermediate_values={at: value - loss * draw.uniform(1, 2) for at, value in rungs},
                user_attrs=(first.user_attrs if complete else about) | {ELAPSED: 60.0 * number},
            )
            study.add_trial(trial)
    summary = json.loads(folder.summary.read_bytes())
    steps = range(ITERATIONS) if dense else sorted({int(1.1**power) for power in range(146)})
    summary["trials"]["complete"] = trials
    summary["mmd2_curve"] = [[step, draw.gauss(1 / (step + 10), 1e-3)] for step in steps]
    summary["terms_curve"] = [[step, draw.gauss(0.2, 0.01), -0.1] for step in steps]
    folder.summary.write_text(json.dumps(summary))
    return len(steps)


def _seconds_to_draw(page: Path) -> float:
    """In a new browser, from the request until every chart is there and a frame is painted."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1_440, "height": 900})
        tab.evaluate(PAINTED)
        started = time.perf_counter()
        tab.goto(page.as_uri())
        tab.evaluate(PAINTED)
        seconds = time.perf_counter() - started
        if undrawn := tab.evaluate(UNDRAWN):
            raise RuntimeError(f"{undrawn} charts of {page} were not drawn")
        return seconds
