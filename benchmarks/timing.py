"""Timing contenders in turns, and timing whole processes."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 3
TURN_SECONDS = 0.25
HOPELESS = 5  # A contender that is this much slower than the runner-up is timed only once.

Row = dict[str, str]


def race(contenders: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Median milliseconds of a call. They take turns, so that a slow spell hits them all."""
    times = {name: _turn(work) for name, work in contenders.items()}
    runner_up = sorted(map(min, times.values()))[1]
    for name in [name for name in times if min(times[name]) < HOPELESS * runner_up] * ROUNDS:
        times[name] += _turn(contenders[name])
    return {name: 1e3 * statistics.median(seconds) for name, seconds in times.items()}


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    megabytes: float


def run_python(*arguments: object) -> Finished:
    """Run Python in the project's root, and measure its wall time and peak memory."""
    # A child starts with its parent's peak, so a small process stands between the two.
    launcher = (
        "import resource, subprocess, sys, time; t = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    *output, figures = done.stdout.splitlines()
    seconds, peak = map(float, figures.split())
    return Finished(
        "\n".join(output), seconds, peak / (1e6 if sys.platform == "darwin" else 1e3 / 1.024)
    )


def run_study(*words: object, keep: Path | None = None) -> tuple[Finished, dict[str, Any]]:
    """Run a command of ours, and read its summary. The run is deleted, unless it is to be kept."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch).resolve()
        done = run_python("cli.py", *words, "--out", folder)
        return done, json.loads((folder / "summary.json").read_text())


def _turn(work: Callable[[], object]) -> list[float]:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times
