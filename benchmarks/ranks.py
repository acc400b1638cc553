"""Whether the order of short trials predicts that of full runs, by Spearman's correlation."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import joblib
from scipy.stats import spearmanr

from benchmarks.search import Task, tasks
from benchmarks.timing import Row
from mmd import RECIPES, Trainer
from studies.config.budgets import USEFUL_ITERATIONS, Budget
from studies.config.search_spaces import with_parameters

CONFIGURATIONS = 12
FULL_RUN = 9  # Times a trial's iterations.


def rows(mnist: Path | None) -> Iterator[Row]:
    short = tasks(mnist)
    for task in [*short, replace(short[-1], iterations=USEFUL_ITERATIONS)]:
        stops = [*Budget(iterations=task.iterations).rungs, FULL_RUN * task.iterations]
        jobs = (joblib.delayed(_curve)(task, seed, stops) for seed in range(CONFIGURATIONS))
        *rungs, full = zip(*joblib.Parallel(-1)(jobs), strict=True)
        promoted = rungs[-1].index(max(rungs[-1]))
        yield {
            "study": f"{task.source}, `{task.recipe}`",
            "iterations": ", ".join(f"{stop:,}" for stop in stops),
            **{
                name: f"{spearmanr(scores, full).statistic:.2f}"
                for name, scores in zip(("first rung", "second", "trial"), rungs, strict=True)
            },
            "nats lost by promoting the best trial": f"{max(full) - full[promoted]:.1f}",
        }


def _curve(task: Task, seed: int, stops: list[int]) -> list[float]:
    """The validation scores of a random configuration."""
    data, validator = task.load()
    trainer = Trainer(data, with_parameters(RECIPES[task.recipe], task.random_parameters(seed)))
    scores: list[float] = []
    for stop in stops:
        trainer.advance(stop)
        scores += validator.estimate(trainer.model, "kde")
    return scores
