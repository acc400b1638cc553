"""The one writer of a run: it owns the study, the clock, the checkpoints and the best model."""

import math
import time
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import optuna
import torch
from optuna.distributions import IntDistribution

from mmd import RECIPES, Trainer, TrainingSet
from mmd.descent import DivergedError
from studies.budgets import REDUCTION, Costs
from studies.forms import Form
from studies.objectives import OBJECTIVES, Values, describe
from studies.search_spaces import search_space, with_bounds, with_parameters
from studies.settings import Settings
from tuner.best_model import read_origin, store_model
from tuner.checkpoints import Checkpoints
from tuner.folder import STUDY_NAME, RunFolder
from tuner.judge import Judge, Verdict
from tuner.lanes import TURN
from tuner.ranking import RUNGS, Ranking, copying
from tuner.records import SECONDS, TASK_SECONDS
from tuner.request import Request
from tuner.sampler import RankSampler

CHECKPOINT_SECONDS = 20.0
PROGRESS_SECONDS = 0.25
TRAINING_FAILURES = (DivergedError, torch.OutOfMemoryError)


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    iterations: int
    best: str | None
    """The validation score of the best model so far."""
    seconds_spent: float
    seconds_left: float


class OutOfTimeError(Exception):
    """Training was stopped at its deadline."""


class Coordinator:
    def __init__(
        self,
        *,
        folder: RunFolder,
        storage: optuna.storages.BaseStorage,
        settings: Settings,
        request: Request,
        form: Form,
        data: TrainingSet,
        judge: Judge,
        costs: Costs,
        started: float,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.folder = folder
        self.settings = settings
        self.budget = settings.budget
        self.data = data
        self.request = request
        self.form = form
        self.judge = judge
        self.costs = costs
        tuning, measures = settings.command == "tune", OBJECTIVES[settings.objective]
        self._recipe = with_parameters(RECIPES[settings.recipe], settings.parameters)
        # A run that stored no bounds has the ranges for plentiful data.
        size = data.points.shape if settings.search else ()
        usual = search_space(settings.recipe, settings.objective, *size)
        self.space = with_bounds(usual, self._recipe, settings.search) if tuning else {}
        self.study = optuna.create_study(
            storage=storage,
            study_name=STUDY_NAME,
            directions=["maximize"] * len(measures),
            sampler=request.sampler or RankSampler(self.space, settings.parameters, settings.seed),
            pruner=request.pruner
            or optuna.pruners.SuccessiveHalvingPruner(self.budget.rungs[0], REDUCTION),
            load_if_exists=True,
        )
        if len(measures) > 1:
            with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
                self.study.set_metric_names(list(measures))
        self._task_seconds: dict[str, float] = self.study.user_attrs.get(TASK_SECONDS, {})
        self.checkpoints = Checkpoints(folder)
        self.kept = read_origin(folder)
        self._storage = storage
        self._on_progress = on_progress
        self._origin: float = started - self.study.user_attrs.get(SECONDS, 0.0)
        self._shown = self._expected_end = self.spent
        self._saved: dict[str, float] = {}
        self._estimate: Values | None = None

    @property
    def spent(self) -> float:
        """Seconds that the run has taken, over all the commands that worked on it."""
        return time.monotonic() - self._origin

    @property
    def task_seconds(self) -> dict[str, float]:
        return {task: round(seconds, 3) for task, seconds in self._task_seconds.items()}

    def record_time(self) -> None:
        self.study.set_user_attr(SECONDS, round(self.spent, 1))
        self.study.set_user_attr(TASK_SECONDS, self.task_seconds)

    @contextmanager
    def timing(self, task: str) -> Iterator[None]:
        started = self.spent
        try:
            yield
        finally:
            self._task_seconds[task] = self._task_seconds.get(task, 0) + self.spent - started

    @property
    def ranking(self) -> Ranking:
        return Ranking.of(self.study.get_trials(deepcopy=False))

    def expect(self, seconds: float) -> float:
        """Note how much work is left before the closing. Returns the time left, closing and all."""
        self._expected_end = min(self.spent + seconds + self.costs.closing, self.budget.seconds)
        return max(0, self._expected_end - self.spent)

    def next_trial(self, in_hand: Collection[int] = ()) -> optuna.Trial:
        """A trial that a dead coordinator left running, or else a new one."""
        running = self.study.get_trials(False, [optuna.trial.TrialState.RUNNING])
        if left := [trial.number for trial in running if trial.number not in in_hand]:
            study_id = self._storage.get_study_id_from_name(STUDY_NAME)
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, left[0])
            trial = optuna.Trial(self.study, trial_id)
        else:
            trial = self.study.ask()
        # This keeps the values that a trial has, and adds those that it died before getting.
        for name, bounds in self.space.items():
            if isinstance(bounds, IntDistribution):
                trial.suggest_int(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)
            else:
                trial.suggest_float(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)
        return trial

    def trainer(self, searched: Mapping[str, Any]) -> Trainer:
        """Every trial has the run's seed, so that trials differ by their parameters alone."""
        recipe = with_parameters(self._recipe, searched)
        return Trainer(self.data, recipe, self.settings.seed, self.request.parts)

    def advance(
        self,
        trainer: Trainer,
        iterations: int,
        *,
        stage: str,
        checkpoint: str,
        seconds: float = math.inf,
        deadline: float = math.inf,
    ) -> Iterator[None]:
        """Train a turn at a time, saving and reporting in between.

        The leg is shortened to fit into `seconds`. At `deadline`, on the run's clock, it is cut
        off with `OutOfTimeError`.
        """
        steps, turn = trainer.leg(iterations, seconds), TURN[self.data.device.type]
        self._saved.setdefault(checkpoint, self.spent)
        while True:
            with self.timing("training"):
                if len([*islice(steps, turn)]) < turn:
                    return
            if (now := self.spent) - self._saved[checkpoint] > CHECKPOINT_SECONDS:
                self.save(checkpoint, trainer)
            if now - self._shown > PROGRESS_SECONDS:
                self._shown, objective = now, self.settings.objective
                best = self.kept.verdict.values(objective) if self.kept else self._estimate
                self._on_progress(
                    Progress(
                        stage=stage,
                        iterations=trainer.iterations,
                        best=describe(objective, best) if best else None,
                        seconds_spent=now,
                        seconds_left=max(0, self._expected_end - now),
                    )
                )
            if now > deadline:
                raise OutOfTimeError
            yield

    def save(self, checkpoint: str, trainer: Trainer) -> None:
        self.checkpoints.save(checkpoint, trainer)
        self.record_time()
        self._saved[checkpoint] = self.spent

    def estimate(self, trainer: Trainer) -> Values:
        with self.timing("scoring"):
            self._estimate = self.judge.estimate(trainer.model, self.settings.objective)
        return self._estimate

    def assess(self, trial: int, trainer: Trainer) -> Verdict:
        """Score a model in full, and store it if it is the best so far."""
        with self.timing("scoring"):
            verdict = self.judge.verdict(trainer.model)
        ranking = self.ranking

        def merit(verdict: Verdict) -> tuple[float, ...]:
            return ranking.merit(
                verdict.values(self.settings.objective), copying(verdict.metrics())
            )

        if self.kept is None or merit(verdict) > merit(self.kept.verdict):
            self.kept = store_model(self.folder, trial, trainer, verdict, self.form)
        return verdict

    def report(self, trial: optuna.Trial, iteration: int, values: Values) -> None:
        if len(values) == 1:
            trial.report(values[0], iteration)
        else:
            trial.set_user_attr(RUNGS, [*trial.user_attrs.get(RUNGS, []), [iteration, *values]])

    def complete(self, trial: optuna.Trial, verdict: Verdict) -> None:
        for name, value in verdict.metrics().items():
            trial.set_user_attr(name, value)
        self.study.tell(trial, verdict.values(self.settings.objective))
