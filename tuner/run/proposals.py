"""The next trial: one that a dead coordinator left running, one that was enqueued, or a new one."""

import warnings
from collections.abc import Collection

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.trial import TrialState

from studies.config.search_spaces import checked
from studies.errors import InputError, require_choice, suggestion
from tuner.run.coordinator import Coordinator
from tuner.storage.records import ENQUEUED


def next_trial(run: Coordinator, in_hand: Collection[int] = ()) -> optuna.Trial:
    """There is one writer, so a running trial that it does not hold is known to be dead."""
    running = [trial.number for trial in run.known if trial.state == TrialState.RUNNING]
    if left := [number for number in running if number not in in_hand]:
        return optuna.Trial(run.study, run.identity(left[0]))
    return run.study.ask()


def suggest(run: Coordinator, trial: optuna.Trial) -> None:
    """Keep the values that the trial has, and add those that it lacks.

    Raises `InputError` if it was enqueued with values that cannot be trained.
    """
    enqueued = run.storage.get_trial_system_attrs(run.identity(trial.number)).get(ENQUEUED, {})
    for name, value in enqueued.items():
        if name not in run.space:
            raise InputError(f"{name} is not searched in this study; {suggestion(name, run.space)}")
        checked(run.recipe, {name: value})
        if isinstance(bounds := run.space[name], CategoricalDistribution):
            require_choice(name, value, bounds.choices)
        elif isinstance(value, str) or (bounds.log and value <= 0):
            raise InputError(f"{name} needs a {'positive ' * bounds.log}number, got {value!r}")
    with warnings.catch_warnings():  # It is run all the same, which is what was asked.
        warnings.filterwarnings("ignore", "Fixed parameter")
        for name, bounds in run.space.items():
            if isinstance(bounds, CategoricalDistribution):
                trial.suggest_categorical(name, bounds.choices)
            elif isinstance(bounds, IntDistribution):
                trial.suggest_int(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)
            else:
                trial.suggest_float(name, bounds.low, bounds.high, step=bounds.step, log=bounds.log)
