"""What the learning curves say of a run's time: search on, train on, or stop."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.trial import FrozenTrial

from mmd.metrics.registry import Metric
from studies.config.budgets import LEAST_SEARCH, REDUCTION, SEARCH_LIMIT
from tuner.ranking import Ranking, copying, expected, rung_values

FADING = 0.5  # Of what one rung gains, about what the next does.
IDLE_LEGS = 2


def search_share(
    trials: Sequence[FrozenTrial], metric: Metric, reach: int, noise: float = 0
) -> float:
    """Of a time budget in which one model could `reach` so many iterations.

    The search and the full run both gain with the logarithm of their time. So the best split is in
    the ratio of what three times as much gains in each: in trials, beyond the `noise` of their
    scores, and in the leader's iterations at that reach.
    """
    leader = Ranking.of(trials).leader
    if leader is None or copying(leader.user_attrs) or len(rungs := rung_values(leader)) < 2:
        return SEARCH_LIMIT
    *_, (_, earlier), (length, last) = rungs.items()
    climb = (last[0] - earlier[0]) * FADING ** math.log(max(1, reach / length), REDUCTION)
    climb += metric.credit(REDUCTION)
    if climb <= 0:
        return SEARCH_LIMIT
    if not (first := expected(trials[0])):
        return LEAST_SEARCH
    triplings = max(1, math.log(len(trials), REDUCTION))
    gain = max(0, abs(expected(leader)[0] - first[0]) - noise) / triplings
    return min(SEARCH_LIMIT, max(LEAST_SEARCH, gain / (gain + climb)))


def has_settled(stages: Sequence[Mapping[str, Any]], metric: Metric) -> bool:
    """Whether the last legs, which took three quarters of the iterations, gained nothing at all."""
    merits = [(-copying(one), one[metric.key] + metric.credit(one["iterations"])) for one in stages]
    return len(merits) > IDLE_LEGS and max(merits[-IDLE_LEGS:]) <= max(merits[:-IDLE_LEGS])
