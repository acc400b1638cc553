"""The one writer of a run: it owns the study, the clock and the best model."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from mmd import Recipe
from studies.budgets import Costs
from studies.messages import log
from studies.objectives import OBJECTIVES, Values, describe
from studies.search_spaces import Space, with_parameters
from studies.settings import Settings
from tuner.best_model import BestModel
from tuner.checkpoints import Checkpoints, of_trial
from tuner.folder import STUDY_NAME, RunFolder
from tuner.judge import Verdict
from tuner.ranking import RUNGS, Ranking
from tuner.records import SECONDS, TASK_SECONDS
from tuner.request import Request
from tuner.sampler import RankSampler
from tuner.signals import StoppedError
from tuner.workers.crew import Crew
from tuner.workers.messages import Outcome, Task

PROGRESS_SECONDS = 0.2
RECORD_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    iterations: int
    best: str | None
    """The validation score of the best model so far."""
    seconds_spent: float
    seconds_left: float


class Coordinator:
    def __init__(
        self,
        *,
        folder: RunFolder,
        storage: optuna.storages.BaseStorage,
        settings: Settings,
        request: Request,
        recipe: Recipe,
        space: Space,
        crew: Crew,
        costs: Costs,
        started: float,
        stopping: Callable[[], bool],
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.folder = folder
        self.storage = storage
        self.settings = settings
        self.budget = settings.budget
        self.request = request
        self.recipe = recipe
        self.space = space
        self.crew = crew
        self.costs = costs
        measures = OBJECTIVES[settings.objective]
        self.study = optuna.create_study(
            storage=storage,
            study_name=STUDY_NAME,
            directions=["maximize"] * len(measures),
            sampler=request.sampler or RankSampler(space, settings.parameters, settings.seed),
            pruner=request.pruner,
            load_if_exists=True,
        )
        if len(measures) > 1:
            with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
                self.study.set_metric_names(list(measures))
        self.known: list[FrozenTrial] = []
        """The trials as they were last read."""
        if self.trials:
            self.study.sampler.reseed_rng()  # Built anew with its seed, it would repeat itself.
        self.checkpoints = Checkpoints(folder)
        self.best = BestModel(folder, settings.objective)
        self.publish: Callable[[], object] = lambda: None
        """Brings another database up to date with the study, if the run has one."""
        self._task_seconds: dict[str, float] = self.study.user_attrs.get(TASK_SECONDS, {})
        self._stopping, self._on_progress = stopping, on_progress
        self._origin: float = started - self.study.user_attrs.get(SECONDS, 0.0)
        self._shown = self._recorded = self._expected_end = self.spent
        self._estimate: Values | None = None

    @property
    def spent(self) -> float:
        """Seconds that the run has taken, over all the commands that worked on it."""
        return time.monotonic() - self._origin

    @property
    def trials(self) -> list[FrozenTrial]:
        self.known = self.study.get_trials(deepcopy=False)
        return self.known

    def trial(self, number: int) -> FrozenTrial:
        """One trial, read anew. Reading all that are running would take far longer."""
        if number >= len(self.known):
            return self.trials[number]
        self.known[number] = self.storage.get_trial(self.identity(number))
        return self.known[number]

    def identity(self, number: int) -> int:
        study = self.storage.get_study_id_from_name(STUDY_NAME)
        return self.storage.get_trial_id_from_study_id_trial_number(study, number)

    @property
    def ranking(self) -> Ranking:
        return Ranking.of(self.trials)

    @property
    def task_seconds(self) -> dict[str, float]:
        return {task: round(seconds, 3) for task, seconds in self._task_seconds.items()}

    def record_time(self) -> None:
        self.study.set_user_attr(SECONDS, round(self.spent, 1))
        self.study.set_user_attr(TASK_SECONDS, self.task_seconds)
        self.publish()
        self._recorded = self.spent

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        started = self.spent
        try:
            yield
        finally:
            self._count({task: self.spent - started})

    def expect(self, seconds: float) -> float:
        """Note how much work is left before the closing. Returns the time left, closing and all."""
        self._expected_end = min(self.spent + seconds + self.costs.closing, self.budget.seconds)
        return max(0, self._expected_end - self.spent)

    def task_of(self, trial: int, searched: Mapping[str, Any]) -> Task:
        recipe = with_parameters(self.recipe, searched)
        return Task(name=of_trial(trial), trial=trial, recipe=recipe)

    def stop_if_asked(self) -> None:
        if self._stopping():
            log.info("Saving. A second Ctrl-C stops at once.")
            self.crew.save()
            self.record_time()
            raise StoppedError

    def step(self, stage: Callable[[str], str]) -> list[Outcome]:
        """The workers' next news. `stage` says in words what a state of that name is."""
        self.stop_if_asked()
        outcomes = self.crew.step()
        for outcome in outcomes:
            self._count(outcome.seconds)
            self._estimate = outcome.estimate or self._estimate
        if (now := self.spent) - self._recorded > RECORD_SECONDS:
            self.record_time()
        if outcomes and now - self._shown > PROGRESS_SECONDS:
            self._shown, objective, kept = now, self.settings.objective, self.best.origin
            best = kept.verdict.values(objective) if kept else self._estimate
            self._on_progress(
                Progress(
                    stage=stage(outcomes[0].name),
                    iterations=outcomes[0].iterations,
                    best=describe(objective, best) if best else None,
                    seconds_spent=now,
                    seconds_left=max(0, self._expected_end - now),
                )
            )
        return outcomes

    def do(self, task: Task, stage: str) -> Outcome:
        """See one task through, while there is no other."""
        self.crew.give(task)
        while True:
            for outcome in self.step(lambda name: stage):
                if outcome.done:
                    return outcome

    def report(self, trial: optuna.Trial, iteration: int, values: Values) -> None:
        if len(values) == 1:
            trial.report(values[0], iteration)
        else:
            trial.set_user_attr(RUNGS, [*trial.user_attrs.get(RUNGS, []), [iteration, *values]])

    def complete(self, trial: optuna.Trial, verdict: Verdict) -> None:
        for name, value in verdict.metrics().items():
            trial.set_user_attr(name, value)
        self.study.tell(trial, verdict.values(self.settings.objective))

    def _count(self, seconds: Mapping[str, float]) -> None:
        for task, more in seconds.items():
            self._task_seconds[task] = self._task_seconds.get(task, 0) + more
