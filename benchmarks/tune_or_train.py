"""Whether `tune` beats `train` in the same time, by the objective's measure on the test set."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.timing import Row, run_study
from studies.config.objectives import OBJECTIVES


def rows(sources: Sequence[str], budget: str, seeds: int) -> Iterator[Row]:
    """A source may have options after it. The noise is two standard errors, over the seeds."""
    for source in sources:
        runs = [
            [_run(command, source.split(), budget, seed) for command in ("train", "tune")]
            for seed in range(seeds)
        ]
        (trained, _, sound), (tuned, trials, also) = (zip(*side) for side in zip(*runs))  # noqa: B905
        gain = statistics.median(tuned) - statistics.median(trained)
        noise = 2 * (sum(map(statistics.variance, (trained, tuned))) / seeds) ** 0.5
        yield {
            "data": Path(source.split()[0]).name,
            "train": f"{statistics.median(trained):.2f}",
            "tune": f"{statistics.median(tuned):.2f}",
            "noise": f"{noise:.2f}",
            "tune is": "better" if gain > noise else "worse" if gain < -noise else "level",
            "trials": f"{statistics.median(trials):.0f}",
            "sound runs": f"{sum(sound)} and {sum(also)}",
        }


def _run(command: str, source: list[str], budget: str, seed: int) -> tuple[float, int, bool]:
    _, summary = run_study(command, *source, "--time-budget", budget, "--seed", seed)
    final = summary["final"] | {"log_likelihood": summary["final"]["test_log_likelihood"]}
    score = final[OBJECTIVES[summary["objective"]][0]]
    return score, sum(summary["trials"].values()), summary["verdict"]["sound"]
