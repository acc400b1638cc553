"""The order of trials and models, by one measure or by the knee of a Pareto front."""

import functools
import math
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from studies.config.objectives import COPIES, NEARNESS, Values

RUNGS = "rungs"  # A trial's attribute, as a study of two measures takes no intermediate values.
# Two more, so that Optuna ranks as we do: a trial's value is its score, plus one, less the other.
OUTLOOK, PENALTY = "outlook", "penalty"
COPYING_PENALTY = 10_000
OUTLOOK_SHARE = 0.4  # Of the gain since its last rung, what a trial keeps as a lead in a full run.


@dataclass(frozen=True)
class Ranking:
    """Each measure is scaled to its range over the front, and a model counts by its worse one.

    The best trial by that is the front's knee. With one measure, it is that measure's own order.
    """

    front: list[FrozenTrial]

    @classmethod
    def of(cls, trials: Iterable[FrozenTrial]) -> "Ranking":
        # One that was added through Optuna's API has a value, but no model.
        complete = [t for t in trials if t.state == TrialState.COMPLETE and COPIES in t.user_attrs]
        least = min((copying(trial.user_attrs) for trial in complete), default=0)
        honest = [trial for trial in complete if copying(trial.user_attrs) == least]
        front: list[FrozenTrial] = []
        # In this order a trial can be outdone only by an earlier one, and so by one of the front.
        for trial in sorted(honest, key=expected, reverse=True):
            if not any(dominates(expected(other), expected(trial)) for other in front):
                front.append(trial)
        return cls(front)

    def merit(self, values: Values, copying: float) -> tuple[float, float, float]:
        """A model that copies its training data ranks below all that copy less."""
        scaled = []
        for index, value in enumerate(values):
            known = [measured(trial)[index] for trial in self.front] or [0.0]
            scaled.append((value - min(known)) / (max(known) - min(known) or 1))
        return -copying, min(scaled), sum(scaled)

    @property
    def leader(self) -> FrozenTrial | None:
        """The trial to promote."""
        return max(self.front, key=lambda trial: self.merit(expected(trial), 0), default=None)


def copying(metrics: Mapping[str, Any]) -> float:
    """How much a model copies: 0 if it keeps its distance, and above 1 if it counts as copying."""
    measures = (metrics.get(name, 0.0) for name in ("copy_rate", "closeness"))
    exposed = max(0, metrics.get("exposure", 0.5) - 0.5)
    return 1 + sum(measures) + exposed if metrics.get(COPIES) else float(metrics.get(NEARNESS, 0))


def penalty(metrics: Mapping[str, Any]) -> float:
    return COPYING_PENALTY * (1 + amount) if (amount := copying(metrics)) else 0


def outlook(earlier: float, last: float) -> float:
    """What a trial should still gain, from its scores at its last two rungs."""
    return OUTLOOK_SHARE * (last - earlier)


def expected(trial: FrozenTrial) -> list[float]:
    """Its values before any penalty. One that has not ended has none."""
    return [value + trial.user_attrs.get(PENALTY, 0) for value in trial.values or ()]


def measured(trial: FrozenTrial) -> list[float]:
    return [value - trial.user_attrs.get(OUTLOOK, 0) for value in expected(trial)]


def finishers(
    trials: Iterable[FrozenTrial], rung: int, end: Callable[[FrozenTrial], Values] = expected
) -> list[tuple[Values, Values]]:
    """Each completed trial's measures at this rung and at its end."""
    complete = [(rung_values(t), end(t)) for t in trials if t.state == TrialState.COMPLETE]
    return [(rungs[rung], last) for rungs, last in complete if rung in rungs]


def dominates(first: Values, second: Values) -> bool:
    """Better in one measure, and worse in none."""
    pairs = list(zip(first, second, strict=True))
    return all(a >= b for a, b in pairs) and any(a > b for a, b in pairs)


def rung_values(trial: FrozenTrial) -> dict[int, Values]:
    """A trial's measures at each rung that it reached, by iteration."""
    if RUNGS in trial.user_attrs:
        return {iteration: values for iteration, *values in trial.user_attrs[RUNGS]}
    return {iteration: [value] for iteration, value in sorted(trial.intermediate_values.items())}


def last_values(trial: FrozenTrial) -> Values | None:
    return measured(trial) or next(reversed(rung_values(trial).values()), None)


def has_rank(trial: FrozenTrial) -> bool:
    """One that the clock stopped before its first rung says nothing of its parameters."""
    unscored = trial.state == TrialState.PRUNED and not rung_values(trial)
    return trial.state.is_finished() and not unscored


def normal_scores(trials: Sequence[FrozenTrial], measure: int = 0) -> list[float]:
    """The rank by one measure of each trial that has one, as a normal quantile.

    A pruned trial is credited with what completed trials typically gained after its last rung. Its
    nearness was never measured, so it takes the worst of those that scored better. Trials that
    copy rank below the others, those that failed rank last, and equals share a rank.
    """
    finished = functools.cache(functools.partial(finishers, trials))
    near = [
        (expected(trial)[measure], copying(trial.user_attrs))
        for trial in trials
        if trial.state == TrialState.COMPLETE and not trial.user_attrs.get(COPIES)
    ]

    def standing(trial: FrozenTrial) -> tuple[float, float]:
        if trial.state == TrialState.COMPLETE:
            return -copying(trial.user_attrs), expected(trial)[measure]
        if trial.state == TrialState.FAIL:
            return -math.inf, -math.inf
        rung, values = max(rung_values(trial).items())
        gains = [end[measure] - there[measure] for there, end in finished(rung)]
        value = values[measure] + statistics.median(gains or [0])
        return -max((nearness for other, nearness in near if other >= value), default=0), value

    standings = [standing(trial) for trial in trials]
    rising = sorted(standings)
    middle_ranks = [(bisect_left(rising, own) + bisect_right(rising, own)) / 2 for own in standings]
    return [statistics.NormalDist().inv_cdf(rank / len(trials)) for rank in middle_ranks]
