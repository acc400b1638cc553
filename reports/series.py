"""The numbers behind the report's charts, computed apart from their drawing."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import TrialState

from studies.objectives import OBJECTIVES
from tuner.ranking import Ranking, last_values, rung_values
from tuner.records import Record

STATE_NAMES = {
    TrialState.COMPLETE: "complete",
    TrialState.PRUNED: "pruned",
    TrialState.FAIL: "failed",
    TrialState.RUNNING: "running",
    TrialState.WAITING: "waiting",
}


@dataclass(frozen=True)
class Series:
    kind: str
    """What the points are, and so their entry in the legend."""
    label: str
    points: list[tuple[float, float]]


def search_history(record: Record) -> list[Series]:
    """Each trial's last score against its number, and the highest of a completed trial so far.

    Here and in the learning curves, the score is the objective's first measure.
    """
    scored = [(trial, values[0]) for trial in record.trials if (values := last_values(trial))]
    series = [
        Series(
            name, name, [(trial.number, value) for trial, value in scored if trial.state == state]
        )
        for state, name in STATE_NAMES.items()
    ]
    leading: list[tuple[float, float]] = []
    ranking = Ranking([])
    for trial in record.trials:
        if (ranking := Ranking.of([*ranking.front, trial])).front:
            leading.append((trial.number, ranking.front[0].values[0]))
    return [one for one in (Series("best so far", "best so far", leading), *series) if one.points]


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
        Series(kind, kind, [(trial.values[0], trial.values[1]) for trial in trials])
        for kind, trials in groups.items()
    ]


def learning_curves(record: Record) -> list[Series]:
    """Validation scores against iterations, for each trial and for the full run."""
    series = [
        Series(
            STATE_NAMES[trial.state],
            f"trial {trial.number}",
            [(iteration, values[0]) for iteration, values in rung_values(trial).items()],
        )
        for trial in record.trials
    ]
    if full_run := record.full_run:
        measure = OBJECTIVES[record.settings.objective][0]
        legs = [(leg["iterations"], leg[measure]) for leg in full_run["scores"]]
        if record.settings.command == "train":
            series = [Series("full run", "full run", legs)]
        else:
            series.append(
                Series("full run", "full run", series[full_run["trial"]].points[-1:] + legs)
            )
    return [one for one in series if one.points]


def training_curve(record: Record) -> list[Series]:
    """The promoted model's minibatch MMD². Iterations count from 1, for the sake of a log axis."""
    curve = record.summary["mmd2_curve"] if record.summary else []
    return [Series("MMD²", "MMD²", [(step + 1, value) for step, value in curve])] if curve else []


def training_terms(record: Record) -> list[Series]:
    rows = (record.summary or {}).get("terms_curve")
    names = enumerate(("attraction", "entropy") if rows else (), 1)
    return [Series(name, name, [(row[0] + 1, row[i]) for row in rows or ()]) for i, name in names]


def score_range(series: Sequence[Series]) -> tuple[float, float] | None:
    """A range that leaves out scores so low that they would flatten the rest, if there are any."""
    values = sorted(value for one in series for _, value in one.points)
    if len(values) < 8:
        return None
    top = values[-1]
    spread = top - statistics.quantiles(values, n=4)[0]
    if spread == 0 or values[0] >= top - 3 * spread:
        return None
    return top - 3 * spread, top + 0.2 * spread
