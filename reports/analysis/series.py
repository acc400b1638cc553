"""The numbers behind the charts of a search and of its training, computed apart from drawing."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import FrozenTrial, TrialState

from reports.analysis.search_summary import measure_of, stages
from tuner.ranking import Ranking, has_rank, last_values, measured, normal_scores, rung_values
from tuner.storage.records import ELAPSED, STATE_NAMES, Record

MOST_POINTS = 300

Point = tuple[float, float, str]
"""Across, up, and what it is of."""


@dataclass(frozen=True)
class Series:
    kind: str
    """What the points are, and so their entry in the legend."""
    lines: list[list[Point]]

    @property
    def points(self) -> list[Point]:
        return [point for line in self.lines for point in line]


def search_history(record: Record) -> list[Series]:
    """Each trial's last score against the seconds by which it had ended, and the best so far.

    Here and in the other series, the score is the objective's first measure.
    """
    ended = [trial for trial in _scored(record) if trial.datetime_complete]
    start = min((trial.datetime_start for trial in ended if trial.datetime_start), default=None)

    def seconds(trial: FrozenTrial) -> float:
        """The clock's, for a trial without the run's own: they count a pause too."""
        clock = trial.datetime_complete - start if trial.datetime_complete and start else None
        return float(trial.user_attrs.get(ELAPSED, clock.total_seconds() if clock else 0))

    leading: list[Point] = []
    ranking = Ranking([])
    for trial in sorted(ended, key=seconds):
        if (ranking := Ranking.of([*ranking.front, trial])).front:
            leading.append(_point(ranking.front[0], seconds(trial)))
    trials = _by_state({trial.number: [_point(trial, seconds(trial))] for trial in ended}, record)
    return trials + [Series("best so far", [leading])] * bool(leading)


def bandwidth_slice(record: Record) -> list[Series]:
    tried = [trial for trial in _scored(record) if "bandwidth" in trial.params]
    return _by_state({t.number: [_point(t, t.params["bandwidth"])] for t in tried}, record)


def bandwidth_and_width(record: Record) -> list[tuple[Point, float]]:
    """With each trial's rank from 0 to 1. Its width is the geometric mean of its layers'."""
    trials = [*filter(has_rank, record.trials)]
    placed = []
    for trial, score in zip(trials, normal_scores(trials), strict=True):
        widths = [value for name, value in trial.params.items() if name.startswith("width_")]
        if widths and "bandwidth" in trial.params:
            point = trial.params["bandwidth"], statistics.geometric_mean(widths), _label(trial)
            placed.append((point, statistics.NormalDist().cdf(score)))
    return sorted(placed, key=lambda pair: pair[1])


def pareto_front(record: Record) -> list[Series]:
    """Both measures of the completed trials, in a study of two."""
    ranking = Ranking.of(record.trials)
    if ranking.leader is None or len(ranking.leader.values) != 2:
        return []
    groups = {
        "complete": [trial for trial in record.trials if trial.state == TrialState.COMPLETE],
        "front": ranking.front,
        "knee": [ranking.leader],
    }
    return [
        Series(kind, [[(measured(t)[0], measured(t)[1], _label(t)) for t in trials]])
        for kind, trials in groups.items()
    ]


def learning_curves(record: Record) -> list[Series]:
    """Each trial's validation scores against its iterations."""
    curves = {trial.number: _curve(trial) for trial in record.trials}
    return _by_state({number: curve for number, curve in curves.items() if curve}, record)


def promoted_curve(record: Record, measure: str | None = None) -> list[Series]:
    """The promoted trial's scores, and then its full run's. Rungs have the objective's only."""
    if not (scored := stages(record)) or record.full_run is None:
        return []
    legs = [
        (one["iterations"], one[measure or measure_of(record).key], "full run") for one in scored
    ]
    tuned = record.settings.command == "tune" and measure is None
    short = _curve(record.trials[record.full_run["trial"]]) if tuned else []
    return [Series("trial", [short])] * bool(short) + [Series("full run", [legs])]


def training_curves(record: Record, key: str, names: Sequence[str]) -> list[Series]:
    """From the summary's rows. Iterations count from 1, for the sake of a log axis."""
    rows = (record.summary or {}).get(key) or []
    rows = rows[:: 1 + len(rows) // MOST_POINTS]
    return [
        Series(name, [[(row[0] + 1, row[index], name) for row in rows]])
        for index, name in enumerate(names if rows else (), 1)
    ]


def score_range(series: Sequence[Series]) -> tuple[float, float] | None:
    """A range that leaves out scores so low that they would flatten the rest, if there are any."""
    values = sorted(value for one in series for _, value, _ in one.points)
    if len(values) < 8:
        return None
    top = values[-1]
    spread = top - statistics.quantiles(values, n=4)[0]
    if spread == 0 or values[0] >= top - 3 * spread:
        return None
    return top - 3 * spread, top + 0.2 * spread


def _scored(record: Record) -> list[FrozenTrial]:
    return [t for t in record.trials if (values := last_values(t)) and math.isfinite(values[0])]


def _curve(trial: FrozenTrial) -> list[Point]:
    return [(at, values[0], _label(trial)) for at, values in rung_values(trial).items()]


def _point(trial: FrozenTrial, across: float) -> Point:
    return across, (last_values(trial) or [math.nan])[0], _label(trial)


def _label(trial: FrozenTrial) -> str:
    return f"trial {trial.number}"


def _by_state(lines: dict[int, list[Point]], record: Record) -> list[Series]:
    series = [
        Series(name, [line for n, line in lines.items() if record.trials[n].state == state])
        for state, name in STATE_NAMES.items()
    ]
    return [one for one in series if one.lines]
