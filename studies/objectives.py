"""What a study maximises: one validation measure, or two at once."""

from collections.abc import Mapping, Sequence
from typing import Any

OBJECTIVES = {
    "kde": ("log_likelihood",),
    "fidelity": ("fidelity",),
    "both": ("log_likelihood", "fidelity"),
}
"""Each objective's measures, as fields of `mmd.Score`."""

WORDINGS = {"log_likelihood": "{:.1f} nats", "fidelity": "fidelity {:.3f}"}

Values = Sequence[float]


def values_of(objective: str, score: Mapping[str, Any]) -> Values:
    return tuple(score[measure] for measure in OBJECTIVES[objective])


def describe(objective: str, values: Values) -> str:
    pairs = zip(OBJECTIVES[objective], values, strict=True)
    return ", ".join(WORDINGS[measure].format(value) for measure, value in pairs)
