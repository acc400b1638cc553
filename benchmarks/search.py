"""Seconds of search to reach one validation score, against random search and stock Optuna.

All use our trainer, our judge and our search space, and each study has one core. The level to
reach is the best peer's final score, as a median over seeds. Our default is a good guess, so our
search also runs from a random one.
"""

import contextlib
import math
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import joblib
import optuna
import torch
from optuna.pruners import BasePruner, MedianPruner
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from benchmarks.timing import Row
from mmd import RECIPES, Trainer, TrainingSet
from mmd.data_spec import DataSpec
from mmd.training.loop import DivergedError
from studies.config.budgets import MAX_COUNT, Budget, BudgetRequest
from studies.config.search_spaces import Parameters, search_space, with_parameters
from studies.sources.location import locate
from tuner.request import Request, Runtime
from tuner.run.coordinator import Progress
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record
from tuner.validation import Validator

SEEDS = 5
OURS = ("ours", "ours, from a random start")
STARTUP_TRIALS = 5
PEERS: dict[str, Callable[[int], tuple[BaseSampler, BasePruner | None]]] = {
    "random": lambda seed: (RandomSampler(seed), None),
    "TPE, median pruner": lambda seed: (
        TPESampler(seed=seed, n_startup_trials=STARTUP_TRIALS),
        MedianPruner(n_startup_trials=2),
    ),
    # It does not learn from pruned trials, so it is better off without a pruner.
    "GPSampler": lambda seed: (GPSampler(seed=seed, n_startup_trials=STARTUP_TRIALS), None),
}


@dataclass(frozen=True)
class Task:
    source: str
    recipe: str
    iterations: int
    seconds: float
    data: Path | None = None

    def load(self) -> tuple[TrainingSet, Validator]:
        dataset = locate(self.source, self.data, {}).load()
        data = TrainingSet(torch.from_numpy(dataset.train))
        return data, Validator(data, torch.from_numpy(dataset.validation), dataset.schema)

    def random_parameters(self, seed: int) -> Parameters:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(sampler=RandomSampler(seed))
        return study.ask(dict(search_space(RECIPES[self.recipe], "kde", DataSpec()))).params


def tasks(mnist: Path | None) -> list[Task]:
    return [Task("digits", "plain", 270, 30), Task("mnist", "code", 135, 75, mnist)]


def rows(mnist: Path | None) -> Iterator[Row]:
    methods = [*OURS, *PEERS]
    for task in tasks(mnist):
        studies = list(product(range(SEEDS), methods))
        results = joblib.Parallel(-1)(joblib.delayed(_scores)(task, *study) for study in studies)
        runs = {method: results[index :: len(methods)] for index, method in enumerate(methods)}
        best = {
            method: statistics.median(max(score for _, score in run) for run in runs[method])
            for method in methods
        }
        level = max(best[peer] for peer in PEERS)
        for method in methods:
            times = [
                min((seconds for seconds, score in run if score >= level), default=math.inf)
                for run in runs[method]
            ]
            yield {
                "study": f"{task.source}, `{task.recipe}`, {task.iterations} iterations a trial, "
                f"{task.seconds:.0f} s",
                "search": method,
                "best nats": f"{best[method]:.1f}",
                "seconds to the level": f"{statistics.median(times):.0f}".replace("inf", "never"),
                "seeds that reach it": str(sum(map(math.isfinite, times))),
            }


def _scores(task: Task, seed: int, method: str) -> list[tuple[float, float]]:
    """(seconds since the first trial began, score) of each trial that completed in time."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if method in PEERS:
        trials = _peer(task, seed, *PEERS[method](seed))
    else:
        trials = _ours(task, seed, {} if method == "ours" else task.random_parameters(seed))
    start = trials[0].datetime_start
    scores = [
        ((trial.datetime_complete - start).total_seconds(), trial.values[0])
        for trial in trials
        if trial.state == TrialState.COMPLETE and trial.datetime_complete and start
    ]
    return [(0, -math.inf), *(pair for pair in scores if pair[0] <= task.seconds)]


def _ours(task: Task, seed: int, start: Parameters) -> list[FrozenTrial]:
    times: list[float] = []

    def stop_in_time(progress: Progress) -> None:
        times.append(progress.seconds_spent)
        if times[-1] - times[0] > task.seconds:
            raise TimeoutError

    with tempfile.TemporaryDirectory() as folder:
        request = Request(
            source=task.source,
            data=task.data,
            out=Path(folder),
            recipe=task.recipe,
            objective="kde",
            seed=seed,
            requested=BudgetRequest(trials=MAX_COUNT, iterations=task.iterations),
            assignments=[f"{name}={value}" for name, value in start.items()],
            runtime=Runtime(device="cpu", workers=0),
        )
        with contextlib.suppress(TimeoutError):
            launch(request, stop_in_time)
        return Record.read(RunFolder(request.out)).trials


def _peer(
    task: Task, seed: int, sampler: BaseSampler, pruner: BasePruner | None
) -> list[FrozenTrial]:
    data, validator = task.load()
    Trainer(data, RECIPES[task.recipe]).advance(1)  # Our clock too starts after the shared work.
    early_rungs = Budget(iterations=task.iterations).rungs[:-1] if pruner else []

    def objective(trial: optuna.Trial) -> float:
        parameters = {
            name: trial._suggest(name, distribution)
            for name, distribution in search_space(RECIPES[task.recipe], "kde", DataSpec()).items()
        }
        trainer = Trainer(data, with_parameters(RECIPES[task.recipe], parameters), seed)
        for rung in early_rungs:
            trainer.advance(rung)
            trial.report(validator.estimate(trainer.model, "kde")[0], rung)
            if trial.should_prune():
                raise optuna.TrialPruned
        trainer.advance(task.iterations)
        return validator.validate(trainer.model).score.log_likelihood

    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.optimize(objective, timeout=task.seconds, catch=DivergedError)
    return study.trials
