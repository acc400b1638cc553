"""Test scores of whole commands. Each figure is the median over seeds."""

import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.timing import Row, run_python
from reports.metrics import SIDE_METRICS

RUNS = ("train mnist --time-budget 25s", "tune mnist --time-budget 10m")


def rows(commands: Sequence[str] | None, seeds: int, data: Path | None) -> Iterator[Row]:
    for command in commands or RUNS:
        where = ["--data", data.resolve()] if data and "mnist" in command else []
        results = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                done = run_python(
                    "cli.py", *command.split(), *where, "--seed", seed, "--out", folder
                )
                summary = json.loads(Path(folder, "summary.json").read_text())
            results.append(summary["final"] | {"seconds": done.seconds, "peak": done.megabytes})
        keys = ("test_log_likelihood", "seconds", "peak", *(metric.key for metric in SIDE_METRICS))
        median = {key: statistics.median(result[key] for result in results) for key in keys}
        yield {
            "command": f"`{command}`",
            "recipe": f"`{summary['recipe']}`",
            "seeds": str(seeds),
            "nats": f"{median['test_log_likelihood']:.1f}",
            **{metric.name: f"{median[metric.key]:.2f}" for metric in SIDE_METRICS},
            "seconds": f"{median['seconds']:.0f}",
            "peak MB": f"{median['peak']:,.0f}",
        }
