"""Which trials stop at a rung.

What learns fastest need not end best: long codes lead at first and are then overtaken by short
ones. So a rung prunes only while the completed trials show that it foretells their order.
"""

from collections.abc import Sequence

import numpy as np
import optuna
from optuna.trial import FrozenTrial

from studies.budgets import WHOLE_TRIALS
from tuner.ranking import Ranking, dominates, finishers, rung_values


def should_prune(trial: optuna.Trial, rung: int) -> bool:
    """By successive halving or, with two measures, when another trial was better in both.

    A trial that is ahead of where the leader stood at this rung always goes on.
    """
    trials = trial.study.get_trials(deepcopy=False)
    own, leader = rung_values(trials[trial.number])[rung], Ranking.of(trials).leader
    if len(own) == 1:
        behind = trial.should_prune()  # Asked in any case, as it records the trial at the rung.
    else:
        behind = any(dominates(rung_values(other).get(rung, own), own) for other in trials)
    ahead = leader is not None and dominates(own, rung_values(leader).get(rung, own))
    return behind and not ahead and foretells(trials, rung)


def foretells(trials: Sequence[FrozenTrial], rung: int) -> bool:
    """Whether, in each measure, most pairs of completed trials ended in their order at the rung."""
    curves = np.array(finishers(trials, rung))
    if len(curves) < WHOLE_TRIALS:
        return False
    agreement = np.sign(curves[:, None] - curves).prod(2).sum((0, 1))
    return bool((agreement > 0).all())
