"""What a run folder says about its run, whether that is finished, running or stopped."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from studies.config.budgets import Budget
from studies.config.objectives import BLOCKS
from studies.config.settings import Settings
from studies.errors import InputError
from tuner.ranking import RUNGS, Ranking
from tuner.storage.folder import RunFolder, study_name

# Names of the study's attributes, which the dashboard shows.
SECONDS = "seconds"
FULL_RUN = "full_run"
TASK_SECONDS = "task_seconds"
CHOICE = "choice"
ARITHMETIC = "arithmetic"
DATA = "data"
MACHINE = "machine"
# A trial has its own `SECONDS`, the run's when it ended, and a reason if that was not as planned.
ELAPSED = "elapsed"
REASON = "reason"
SETTLED = "settled"  # Of a full run that ended early because its score had stopped improving.
ENQUEUED = "fixed_params"  # The system attribute that `Study.enqueue_trial` sets.

STATE_NAMES = {
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.COMPLETE: "complete",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}


@dataclass(frozen=True, kw_only=True)
class Record:
    settings: Settings
    live: bool
    trials: list[FrozenTrial]
    attributes: dict[str, Any]
    summary: dict[str, Any] | None

    @classmethod
    def read(cls, folder: RunFolder) -> "Record":
        # In this order, a run that ends meanwhile is not taken for one that has stopped.
        settings, live, summary = folder.read_settings(), folder.is_live(), folder.read_summary()
        trials: list[FrozenTrial] = []
        attributes: dict[str, Any] = {}
        if folder.database.exists():
            with folder.storage() as storage:
                if name := study_name(storage):
                    study = optuna.load_study(study_name=name, storage=storage)
                    trials, attributes = study.get_trials(deepcopy=False), study.user_attrs
        if summary is not None and not trials:
            raise InputError(
                f"{folder.database} has lost its study; restore it from a copy. The model and the "
                "report are as they were"
            )
        return cls(
            settings=settings,
            live=live,
            trials=trials,
            attributes=attributes,
            summary=summary,
        )

    @property
    def full_run(self) -> dict[str, Any] | None:
        """The promoted `trial`, and its validation `scores` at the end of each leg."""
        return self.attributes.get(FULL_RUN)

    @property
    def seconds(self) -> float:
        return float(self.attributes.get(SECONDS, 0.0))

    @property
    def finished(self) -> bool:
        """Whether the summary is of the run as it stands, and not from before it was extended."""
        if (summary := self.summary) is None:
            return False
        return bool(
            summary["budget"] == budget_as_json(self.settings.budget)
            and begun(self.trials) <= sum(summary["trials"].values())
            and not (
                SETTLED in (self.full_run or ())
                and "final_iterations" not in self.settings.flexible
            )
            and summary.get(CHOICE) == self.attributes.get(CHOICE)
        )

    @property
    def is_over(self) -> bool:
        """Finished, with no trial enqueued, and none left out by promoting one early."""
        waiting = any(trial.state == TrialState.WAITING for trial in self.trials)
        cut_short = CHOICE in self.attributes and len(self.trials) < self.settings.budget.trials
        return self.finished and not (self.settings.command == "tune" and (waiting or cut_short))

    @property
    def state(self) -> str:
        return "finished" if self.finished else "running" if self.live else "stopped"

    def status(self) -> dict[str, Any]:
        return {
            "state": self.state,
            **overview(self.settings, self.trials),
            "full_run": self.full_run,
            "final": self.summary["final"] if self.summary else None,
            "seconds": self.seconds,
        }


def tested(summary: dict[str, Any] | None, model_hash: str) -> dict[str, Any] | None:
    """The summary's `final`, if that is of this model."""
    return summary["final"] if summary and summary["final"]["sha256"] == model_hash else None


def begun(trials: Sequence[FrozenTrial]) -> int:
    return sum(trial.state != TrialState.WAITING for trial in trials)


def overview(settings: Settings, trials: list[FrozenTrial]) -> dict[str, Any]:
    """The keys that `summary.json` and `status` share."""
    states = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
    ranking = Ranking.of(trials)
    return {
        "source": settings.source,
        "recipe": settings.recipe,
        "objective": settings.objective,
        "budget": budget_as_json(settings.budget),
        "trials": {STATE_NAMES[state]: sum(t.state == state for t in trials) for state in states},
        "best_trial": ranking.leader and _trial_as_json(ranking.leader),
        "front": [trial.number for trial in ranking.front],
    }


def _trial_as_json(trial: FrozenTrial) -> dict[str, Any]:
    others = (RUNGS, SECONDS, ELAPSED, BLOCKS)
    metrics = {name: value for name, value in trial.user_attrs.items() if name not in others}
    return {
        "number": trial.number,
        "params": trial.params,
        "validation_log_likelihood": metrics.pop("log_likelihood"),
        **metrics,
    }


def budget_as_json(budget: Budget) -> dict[str, Any]:
    return asdict(budget) | {"seconds": budget.seconds if budget.timed else None}
