"""Which trials stop at a rung.

What learns fastest need not end best: long codes lead at first and are then overtaken by short
ones. So a rung prunes only while the completed trials show that it foretells their order.
"""

from collections.abc import Sequence

import numpy as np
from optuna.trial import FrozenTrial

from studies.config.budgets import REDUCTION, WHOLE_TRIALS
from tuner.ranking import Ranking, dominates, finishers, measured, rung_values


def should_prune(trials: Sequence[FrozenTrial], number: int, rung: int) -> bool:
    """By successive halving or, with two measures, when another trial was better in both.

    A trial that is ahead of where the leader stood at this rung always goes on. Optuna's own
    halving records that it was asked, and would answer otherwise when asked again after a kill.
    """
    own, leader = rung_values(trials[number])[rung], Ranking.of(trials).leader
    rivals = [rungs[rung] for rungs in map(rung_values, trials) if rung in rungs]
    places = max(1, len(rivals) // REDUCTION) if len(own) == 1 else 1
    behind = sum(dominates(rival, own) for rival in rivals) >= places
    ahead = leader is not None and dominates(own, rung_values(leader).get(rung, own))
    return behind and not ahead and foretells(trials, rung)


def foretells(trials: Sequence[FrozenTrial], rung: int) -> bool:
    """Whether, in each measure, most pairs of completed trials ended in their order at the rung."""
    curves = np.array(finishers(trials, rung, measured))
    if len(curves) < WHOLE_TRIALS:
        return False
    agreement = np.sign(curves[:, None] - curves).prod(2).sum((0, 1))
    return bool((agreement > 0).all())
