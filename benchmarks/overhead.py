"""A study's time outside training and scoring. The trials are tiny, so that it shows."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, run_python

TRIALS = (20, 200)
WORDS = "cli.py tune digits --recipe data --iterations 27 --final-iterations 27 --workers 0"


def rows() -> Iterator[Row]:
    for trials in TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            run_python(*WORDS.split(), "--trials", trials, "--out", folder)
            summary = json.loads(Path(folder, "summary.json").read_text())
        tasks = summary["task_seconds"]
        own = summary["seconds"] - tasks["training"] - tasks["scoring"]
        yield {
            "trials": str(trials),
            "seconds": f"{summary['seconds']:.0f}",
            "the tuner's own": f"{own:.0f}",
            "of that, proposing": f"{tasks['proposing']:.0f}",
            "own seconds a trial": f"{own / trials:.2f}",
            "5% of trials that take": f"{20 * own / trials:.0f} s",
        }
