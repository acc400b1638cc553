"""Test scores of whole commands. Each figure is the median over seeds."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.timing import Row, run_study
from mmd.data_spec import PIXELS
from mmd.metrics.registry import metrics_for

RUNS = (
    "train mnist --objective kde --time-budget 25s",
    "tune mnist --objective kde --time-budget 20m",
    "tune mnist --objective fidelity --time-budget 20m",
    "tune mnist --recipe data --objective kde --time-budget 5m",
)


def rows(
    commands: Sequence[str] | None, seeds: int, data: Path | None, keep: Path | None
) -> Iterator[Row]:
    for index, command in enumerate(commands or RUNS):
        where = ["--data", data.resolve()] if data and "mnist" in command else []
        results = []
        for seed in range(seeds):
            folder = keep and keep / f"{index}-seed-{seed}"
            done, summary = run_study(*command.split(), *where, "--seed", seed, keep=folder)
            results.append(
                summary["final"]
                | {
                    "seconds": done.seconds,
                    "peak": done.megabytes,
                    "trials": sum(summary["trials"].values()),
                    "scoring": summary["task_seconds"]["scoring"] / done.seconds,
                }
            )
        keys = ["test_log_likelihood", "seconds", "peak", "trials", "scoring"]
        keys += [metric.key for metric in metrics_for(PIXELS)]
        median = {key: statistics.median(result[key] for result in results) for key in keys}
        yield {
            "command": f"`{command}`",
            "recipe": f"`{summary['recipe']}`",
            "seeds": str(seeds),
            "nats": f"{median['test_log_likelihood']:.1f}",
            **{metric.label: f"{median[metric.key]:.2f}" for metric in metrics_for(PIXELS)},
            "trials": f"{median['trials']:.0f}",
            "seconds": f"{median['seconds']:.0f}",
            "of them scoring": f"{median['scoring']:.0%}",
            "peak MB": f"{median['peak']:,.0f}",
        }
