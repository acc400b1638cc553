"""What a study maximises: one validation measure, or two at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmd.metrics.registry import METRICS, Metric

OBJECTIVES = {
    "kde": ("log_likelihood",),
    "fidelity": ("fidelity",),
    "both": ("log_likelihood", "fidelity"),
}
"""The keys of each objective's metrics."""

# Names under which a score has these two beside its measures.
COPIES = "copies"
NEARNESS = "nearness"

Values = Sequence[float]


def values_of(objective: str, score: Mapping[str, Any]) -> Values:
    return tuple(score[measure] for measure in OBJECTIVES[objective])


def metrics_maximised(objective: str) -> list[Metric]:
    return [METRICS[key] for key in OBJECTIVES[objective]]


def describe(objective: str, values: Values) -> str:
    return ", ".join(
        one.format(value) for one, value in zip(metrics_maximised(objective), values, strict=True)
    )
