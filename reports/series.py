"""The numbers behind the report's charts, computed apart from their drawing."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from optuna.trial import TrialState

from tuner.records import Record, leader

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
    points: list[tuple[int, float]]


def search_history(record: Record) -> list[Series]:
    """Each trial's last score against its number, and the score of the leader so far."""
    trials = record.trials
    series = [
        Series(
            name, name, [(t.number, t.values[0]) for t in trials if t.state == state and t.values]
        )
        for state, name in STATE_NAMES.items()
    ]
    best, leading = None, []
    for trial in trials:
        if best := leader([best, trial] if best else [trial]):
            leading.append((trial.number, best.values[0]))
    return [one for one in (Series("best so far", "best so far", leading), *series) if one.points]


def learning_curves(record: Record) -> list[Series]:
    """Validation scores against iterations, for each trial and for the full run."""
    series = [
        Series(STATE_NAMES[t.state], f"trial {t.number}", sorted(t.intermediate_values.items()))
        for t in record.trials
    ]
    if full_run := record.full_run:
        legs = [(leg["iterations"], leg["log_likelihood"]) for leg in full_run["scores"]]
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
