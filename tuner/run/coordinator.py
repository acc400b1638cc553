"""The one writer of a run: it owns the study, the clock and the best model."""

import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from mmd.metrics.registry import metrics_for
from studies.config.objectives import OBJECTIVES, Values, describe, metrics_maximised
from studies.config.search_spaces import with_parameters
from studies.config.settings import Settings
from studies.log import log
from studies.modalities.registry import modality_of
from tuner.provenance import ModelProvenance, ValidationResult
from tuner.ranking import OUTLOOK, PENALTY, RUNGS, Ranking, penalty
from tuner.run.plan import Plan
from tuner.run.read import Job
from tuner.search.sampler import RankSampler
from tuner.signals import StoppedError
from tuner.storage.best_model import BestModel
from tuner.storage.checkpoints import Checkpoints, of_full_run, of_trial
from tuner.storage.dashboard_notes import OBJECTIVE_NAMES, note_for, set_note, store_picture
from tuner.storage.folder import STUDY_NAME, study_name
from tuner.storage.records import (
    ARITHMETIC,
    DATA,
    ELAPSED,
    FULL_RUN,
    MACHINE,
    SECONDS,
    SETTLED,
    TASK_SECONDS,
)
from tuner.workers.messages import Task, TaskResult
from tuner.workers.worker import SCORING

PROGRESS_SECONDS = 0.2
RECORD_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    settings: Settings
    trials: Sequence[FrozenTrial]
    iterations: Mapping[str, int]
    """That each training state has reached, by its name. The latest to report is last."""
    best: str | None
    """The validation score of the best model so far."""
    best_trial: int | None
    seconds_spent: float
    seconds_left: float


class Coordinator:
    def __init__(
        self,
        job: Job,
        plan: Plan,
        storage: optuna.storages.BaseStorage,
        started: float,
        stopping: Callable[[], bool],
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.job, self.folder, self.recipe, self.space = job, job.folder, job.recipe, job.space
        self.plan, self.pool, self.costs, self.storage = plan, plan.pool, plan.costs, storage
        self.settings = settings = plan.settings
        self.budget = settings.budget
        measures = OBJECTIVES[settings.objective]
        self.study = optuna.create_study(
            storage=storage,
            study_name=study_name(storage) or STUDY_NAME,
            directions=["maximize"] * len(measures),
            sampler=job.runtime.sampler
            or RankSampler(job.space, settings.parameters, settings.seed),
            pruner=job.runtime.pruner,
            load_if_exists=True,
        )
        self.exhausted = False
        """Whether a callback has stopped the search, or a sampler has, as a grid's does."""
        # Optuna's own works only inside `Study.optimize`.
        self.study.stop = lambda: setattr(self, "exhausted", True)  # type: ignore[method-assign]
        if len(measures) > 1:
            with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
                self.study.set_metric_names(list(measures))
        self._study_id = storage.get_study_id_from_name(self.study.study_name)
        storage.set_study_system_attr(
            self._study_id,
            OBJECTIVE_NAMES,
            [one.title for one in metrics_maximised(settings.objective)],
        )
        self.settled = SETTLED in self.study.user_attrs.get(FULL_RUN, {})
        """Whether a full run has stopped improving, which leaves its time to the search."""
        self.known: list[FrozenTrial] = []
        """The trials as they were last read."""
        if self.trials:
            self.study.sampler.reseed_rng()  # Built anew with its seed, it would repeat itself.
        self.checkpoints = Checkpoints(job.folder)
        self.best = BestModel(job.folder, settings.objective)
        self.publish: Callable[[], object] = lambda: None
        """Brings another database up to date with the study, if the run has one."""
        self._task_seconds: dict[str, float] = self.study.user_attrs.get(TASK_SECONDS, {})
        self._stopping, self._on_progress = stopping, on_progress
        self._origin: float = started - self.study.user_attrs.get(SECONDS, 0.0)
        self._shown = self._recorded = self._expected_end = self.spent
        self._estimate: Values | None = None
        self._reached: dict[str, int] = {}
        self._unbooked = defaultdict[str, float](float)
        """Each state's seconds, since its trial's were last brought up to date."""
        self.study.set_user_attr(ARITHMETIC, asdict(plan.measurement.arithmetic))
        self.study.set_user_attr(DATA, job.dataset.outline())
        self.study.set_user_attr(MACHINE, plan.machine())
        self.annotate()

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
        return self.storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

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
            self.pool.save()
            self.record_time()
            raise StoppedError

    def step(self, stage: str) -> list[TaskResult]:
        """The workers' next news."""
        self.stop_if_asked()
        outcomes = self.pool.step()
        for outcome in outcomes:
            self._count(outcome.seconds)
            self._estimate = outcome.estimate or self._estimate
            self._reached.pop(outcome.name, None)
            self._reached[outcome.name] = outcome.iterations
            self._unbooked[outcome.name] += sum(outcome.seconds.values())
        if (now := self.spent) - self._recorded > RECORD_SECONDS:
            self.record_time()
        if now - self._shown > PROGRESS_SECONDS:
            self._shown, objective, kept = now, self.settings.objective, self.best.origin
            best = kept.verdict.values(objective) if kept else self._estimate
            self._on_progress(
                Progress(
                    stage=stage,
                    settings=self.settings,
                    trials=self.known,
                    iterations=self._reached,
                    best=describe(objective, best) if best else None,
                    best_trial=kept.trial if kept else None,
                    seconds_spent=now,
                    seconds_left=max(0, self._expected_end - now),
                )
            )
        return outcomes

    def do(self, task: Task, stage: str) -> TaskResult:
        """See one task through, while there is no other."""
        self.pool.give(task)
        while True:
            for outcome in self.step(stage):
                if outcome.done:
                    return outcome

    def offer(self, trial: int, outcome: TaskResult) -> None:
        assert outcome.model is not None
        assert outcome.verdict is not None
        origin = ModelProvenance(
            trial=trial, iterations=outcome.iterations, verdict=outcome.verdict
        )
        self.best.offer(outcome.model, origin, self.ranking)
        # The latest time is the best guide, since the last tasks get the idle workers' cores.
        self.costs = replace(self.costs, scoring=outcome.seconds[SCORING])

    def report(self, trial: optuna.Trial, iteration: int, values: Values) -> None:
        if len(values) == 1:
            trial.report(values[0], iteration)
        else:
            trial.set_user_attr(RUNGS, [*trial.user_attrs.get(RUNGS, []), [iteration, *values]])

    def complete(
        self, trial: optuna.Trial, verdict: ValidationResult, outlook: float | None = None
    ) -> None:
        for name, value in verdict.metrics().items():
            trial.set_user_attr(name, value)
        if less := penalty(verdict.metrics()):
            trial.set_user_attr(PENALTY, less)
        if outlook is not None:
            trial.set_user_attr(OUTLOOK, outlook)
        values = [
            value + (outlook or 0) - less for value in verdict.values(self.settings.objective)
        ]
        self.end(trial, TrialState.COMPLETE, values)

    def end(self, trial: optuna.Trial, state: TrialState, values: Values | None = None) -> None:
        self._book(trial)
        trial.set_user_attr(ELAPSED, round(self.spent, 1))
        ended = self.study.tell(trial, values, state)
        for callback in self.job.runtime.callbacks:
            callback(self.study, ended)

    def show(self, number: int, outcome: TaskResult, trial: optuna.Trial | None = None) -> None:
        """List the outcome's picture under its running trial, or else under the study."""
        if outcome.picture is None:
            return
        listing = store_picture(self.folder, number, outcome.iterations, outcome.picture)
        if trial is None:
            self.storage.set_study_system_attr(self._study_id, *listing)
        else:
            self.storage.set_trial_system_attr(self.identity(number), *listing)
            self._book(trial)

    def annotate(self, final: Mapping[str, Any] | None = None) -> None:
        metrics = metrics_for(modality_of(self.job.dataset.schema).structure)
        note = note_for(self.settings, metrics, self.study.user_attrs.get(FULL_RUN), final)
        set_note(self.storage, self._study_id, note)

    def _book(self, trial: optuna.Trial) -> None:
        names = of_trial(trial.number), of_full_run(trial.number)
        if more := sum(self._unbooked.pop(name, 0) for name in names):
            trial.set_user_attr(SECONDS, round(trial.user_attrs.get(SECONDS, 0) + more, 2))

    def _count(self, seconds: Mapping[str, float]) -> None:
        for task, more in seconds.items():
            self._task_seconds[task] = self._task_seconds.get(task, 0) + more
