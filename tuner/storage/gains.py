"""What the search and the promotion gained on validation data, each against its noise."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from optuna.trial import FrozenTrial

from studies.config.objectives import BLOCKS, COPIES, metrics_maximised
from studies.config.settings import Settings
from studies.data.schema import Json
from tuner.ranking import Ranking, copying
from tuner.storage.records import DATA, FULL_RUN

Measures = Mapping[str, Any]
LEAST_ERRORS = 2  # Standard errors of a difference, within which it is noise.


def gain(
    settings: Settings, attributes: Measures, before: Measures, after: Measures, tries: int = 1
) -> Json:
    """In the objective's first metric. The best of many `tries` needs a larger lead.

    Two models meet the same rows, so their difference is far surer than either score.
    """
    metric = metrics_maximised(settings.objective)[0]
    if before.get(BLOCKS) and after.get(BLOCKS):
        gaps = [b - a for a, b in zip(before[BLOCKS], after[BLOCKS], strict=True)]
        error = statistics.stdev(gaps) / len(gaps) ** 0.5
    else:
        error = math.hypot(*(error_of(settings, attributes, one) for one in (before, after)))
    value = after[metric.key] - before[metric.key]
    noise = error * max(LEAST_ERRORS, math.sqrt(2 * math.log(tries)))
    return {
        "gain": value,
        "noise": noise,
        "beyond_noise": value > noise,
        "copies_less": copying(after) < copying(before),
    }


def error_of(settings: Settings, attributes: Measures, score: Measures) -> float:
    rows = attributes[DATA]["splits"][1:2] if DATA in attributes else []
    return metrics_maximised(settings.objective)[0].noise(score, *rows)


def search_gain(
    settings: Settings, trials: Sequence[FrozenTrial], attributes: Measures
) -> Json | None:
    """Of the best trial over the first, if that completed."""
    leader = Ranking.of(trials).leader
    if settings.command != "tune" or leader is None or COPIES not in trials[0].user_attrs:
        return None
    found = gain(settings, attributes, trials[0].user_attrs, leader.user_attrs, len(trials))
    return found | {"trial": leader.number}


def gains(
    settings: Settings,
    trials: Sequence[FrozenTrial],
    attributes: Measures,
    trial: int,
    iterations: int,
) -> Json | None:
    """The `gains` of `summary.json`, for the model of this trial and iteration."""
    if settings.command != "tune":
        return None
    key = metrics_maximised(settings.objective)[0].key
    found: Json = {"measure": key, "default": None, "promotion": None}
    found["search"] = search_gain(settings, trials, attributes)
    if COPIES in (first := trials[0].user_attrs):
        noise = LEAST_ERRORS * error_of(settings, attributes, first)
        found["default"] = {"score": first[key], "noise": noise}
    if not ((full_run := attributes.get(FULL_RUN)) and (legs := full_run["scores"])):
        return found
    if COPIES in (short := trials[full_run["trial"]].user_attrs):
        kept = [
            leg for leg in legs if (full_run["trial"], leg["iterations"]) == (trial, iterations)
        ]
        found["promotion"] = gain(settings, attributes, short, (*kept, short)[0], len(legs))
    return found
