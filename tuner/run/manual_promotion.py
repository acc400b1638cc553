"""A trial that the user picked for the full run, in place of the best one."""

import math
from dataclasses import dataclass, replace

from optuna.trial import FrozenTrial, TrialState

from studies.config.budgets import Budget
from studies.errors import InputError
from tuner.storage.records import CHOICE, REASON, Record, begun, budget_as_json


@dataclass(frozen=True, kw_only=True)
class ManualPromotion:
    """It is kept in the study, so that a promotion that was stopped goes on."""

    trial: int
    iterations: int
    trials: int
    """That had begun when it was made. It holds until there are more."""
    budget: dict[str, float | None]
    """The study's at that time. A raised one takes over from `iterations`."""

    @classmethod
    def stored(cls, record: Record | None) -> "ManualPromotion | None":
        return cls(**record.attributes[CHOICE]) if record and CHOICE in record.attributes else None

    @classmethod
    def make(cls, record: Record | None, number: int, iterations: int | None) -> "ManualPromotion":
        if record is None or record.settings.command != "tune":
            raise InputError("only a study has trials to promote; give the folder that tune wrote")
        trials, budget = record.trials, record.settings.budget
        if not 0 <= number < len(trials):
            raise InputError(f"there is no trial {number}; the study has {len(trials)}, from 0")
        if (trial := trials[number]).state not in (TrialState.COMPLETE, TrialState.PRUNED):
            cause = trial.user_attrs.get(REASON, "it has not finished")
            raise InputError(f"trial {number} cannot be promoted: {cause}; choose another")
        earlier = cls.stored(record)
        if iterations is None and earlier and earlier.trial == number:
            iterations = earlier.iterations
        if iterations is None and budget.timed:
            if record.summary is None:
                raise InputError(
                    "the study has a time budget and has not finished, so say how far to train, "
                    "with --final-iterations"
                )
            iterations = max(budget.iterations, record.summary["final"]["iterations"])
        return cls(
            trial=number,
            iterations=replace(
                budget, final_iterations=iterations or budget.final_iterations
            ).final_iterations,
            trials=begun(trials),
            budget=budget_as_json(budget),
        )

    def holds(self, trials: list[FrozenTrial]) -> bool:
        return self.trials == begun(trials)

    def within(self, budget: Budget) -> Budget:
        """A promotion takes the time that it needs, on top of the study's."""
        if budget_as_json(budget) != self.budget:
            return budget
        return replace(budget, final_iterations=self.iterations, seconds=math.inf)
