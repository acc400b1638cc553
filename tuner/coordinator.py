"""The one writer of a run: it owns the study, the clock, the checkpoints and the best model."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import optuna
import torch
from optuna.distributions import IntDistribution

from mmd import RECIPES, Trainer, TrainingSet
from mmd.descent import DivergedError
from studies.budgets import REDUCTION, Costs
from studies.search_spaces import SEARCH_SPACES, with_parameters
from studies.settings import Settings
from tuner.best_model import keep_if_better, read_origin
from tuner.checkpoints import Checkpoints
from tuner.folder import STUDY_NAME, RunFolder
from tuner.judge import Judge, Verdict
from tuner.records import SECONDS
from tuner.sampler import RankSampler

CHECKPOINT_SECONDS = 20.0
PROGRESS_SECONDS = 0.25
TRAINING_FAILURES = (DivergedError, torch.OutOfMemoryError)


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    iterations: int
    best: float | None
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
        self.judge = judge
        self.costs = costs
        self.space = SEARCH_SPACES[settings.recipe] if settings.command == "tune" else {}
        self.study = optuna.create_study(
            storage=storage,
            study_name=STUDY_NAME,
            direction="maximize",
            sampler=RankSampler(self.space, settings.parameters, settings.seed),
            pruner=optuna.pruners.SuccessiveHalvingPruner(self.budget.rungs[0], REDUCTION),
            load_if_exists=True,
        )
        self.checkpoints = Checkpoints(folder)
        self.kept = read_origin(folder)
        self._storage = storage
        self._on_progress = on_progress
        self._origin: float = started - self.study.user_attrs.get(SECONDS, 0.0)
        self._saved = self._shown = self._expected_end = self.spent
        self._estimate: float | None = None

    @property
    def spent(self) -> float:
        """Seconds that the run has taken, over all the commands that worked on it."""
        return time.monotonic() - self._origin

    def record_time(self) -> None:
        self.study.set_user_attr(SECONDS, round(self.spent, 1))

    def expect(self, seconds: float) -> float:
        """Note how much work is left before the closing. Returns the time left, closing and all."""
        self._expected_end = min(self.spent + seconds + self.costs.closing, self.budget.seconds)
        return max(0, self._expected_end - self.spent)

    def next_trial(self) -> optuna.Trial:
        """The trial that a dead coordinator left running, or else a new one."""
        if running := self.study.get_trials(states=[optuna.trial.TrialState.RUNNING]):
            study_id = self._storage.get_study_id_from_name(STUDY_NAME)
            number = running[0].number
            trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, number)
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
        parameters = self.settings.parameters | dict(searched)
        recipe = with_parameters(RECIPES[self.settings.recipe], parameters)
        return Trainer(self.data, recipe, self.settings.seed)

    def advance(
        self,
        trainer: Trainer,
        iterations: int,
        *,
        stage: str,
        checkpoint: str,
        seconds: float = math.inf,
        deadline: float = math.inf,
    ) -> None:
        """Train, saving and reporting as it goes.

        The leg is shortened to fit into `seconds`. At `deadline`, on the run's clock, it is cut
        off with `OutOfTimeError`.
        """

        def tick() -> None:
            now = self.spent
            if now - self._saved > CHECKPOINT_SECONDS:
                self.save(checkpoint, trainer)
            if now - self._shown > PROGRESS_SECONDS:
                self._shown = now
                self._on_progress(
                    Progress(
                        stage=stage,
                        iterations=trainer.iterations,
                        best=self.kept.verdict.score.log_likelihood
                        if self.kept
                        else self._estimate,
                        seconds_spent=now,
                        seconds_left=max(0, self._expected_end - now),
                    )
                )
            if now > deadline:
                raise OutOfTimeError

        trainer.advance(iterations, seconds, tick)

    def save(self, checkpoint: str, trainer: Trainer) -> None:
        self.checkpoints.save(checkpoint, trainer)
        self.record_time()
        self._saved = self.spent

    def estimate(self, trainer: Trainer) -> float:
        self._estimate = self.judge.estimate(trainer.model)
        return self._estimate

    def assess(self, trial: int, trainer: Trainer) -> Verdict:
        """Score a model in full, and store it if it is the best so far."""
        verdict = self.judge.verdict(trainer.model)
        self.kept = keep_if_better(self.folder, self.kept, trial, trainer, verdict)
        return verdict

    def complete(self, trial: optuna.Trial, verdict: Verdict) -> None:
        for name, value in verdict.side_metrics().items():
            trial.set_user_attr(name, value)
        self.study.tell(trial, verdict.score.log_likelihood)
