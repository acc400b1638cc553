"""The next trial: one that a dead coordinator left running, one that was enqueued, or a new one."""

import warnings
from collections.abc import Collection

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import TrialState

from studies.errors import InputError, suggestion
from studies.search_spaces import checked
from tuner.coordinator import Coordinator
from tuner.folder import STUDY_NAME
from tuner.records import ENQUEUED


def next_trial(run: Coordinator, in_hand: Collection[int] = ()) -> optuna.Trial:
    """There is one writer, so a running trial that it does not hold is known to be dead."""
    running = run.study.get_trials(False, [TrialState.RUNNING])
    if left := [trial.number for trial in running if trial.number not in in_hand]:
        return optuna.Trial(run.study, _identity(run, left[0]))
    return run.study.ask()


def suggest(run: Coordinator, trial: optuna.Trial) -> None:
    """Keep the values that the trial has, and add those that it lacks.

    Raises `InputError` if it was enqueued with values that cannot be trained.
    """
    enqueued = run.storage.get_trial_system_attrs(_identity(run, trial.number)).get(ENQUEUED, {})
    for name, value in enqueued.items():
        if name not in run.space:
            raise InputError(f"{name} is not searched in this study; {suggestion(name, run.space)}")
        if isinstance(value, str):
            raise InputError(f"{name} needs a number, got {value!r}")
        checked(run.recipe, {name: value})
        if run.space[name].log and value <= 0:
            raise InputError(f"{name} is searched on a log scale, so it cannot be {value!r}")
    with warnings.catch_warnings():  # It is run all the same, which is what was asked.
        warnings.filterwarnings("ignore", "Fixed parameter")
        for name, bounds in run.space.items():
            if isinstance(bounds, IntDistribution):
                trial.suggest_int(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)
            else:
                trial.suggest_float(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)


def _identity(run: Coordinator, number: int) -> int:
    study = run.storage.get_study_id_from_name(STUDY_NAME)
    return run.storage.get_trial_id_from_study_id_trial_number(study, number)
