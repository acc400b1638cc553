"""What a study maximises: one validation measure, or two at once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

OBJECTIVES = {
    "kde": ("log_likelihood",),
    "fidelity": ("fidelity",),
    "both": ("log_likelihood", "fidelity"),
}
"""Each objective's measures, as fields of `mmd.Score`."""

NAMES = {"log_likelihood": "validation score (nats)", "fidelity": "validation fidelity"}
WORDINGS: dict[str, Callable[[float], str]] = {
    "log_likelihood": lambda nats: f"{in_nats(nats)} nats",
    "fidelity": "fidelity {:.3f}".format,
}

# Names under which a score has these two beside its measures.
COPIES = "copies"
NEARNESS = "nearness"

Values = Sequence[float]


def values_of(objective: str, score: Mapping[str, Any]) -> Values:
    return tuple(score[measure] for measure in OBJECTIVES[objective])


def in_nats(value: float, score: float | None = None) -> str:
    """A table's scores are small, and differ in their second decimal."""
    return f"{value:.{2 if -100 < (value if score is None else score) <= 0 else 1}f}"


def describe(objective: str, values: Values) -> str:
    pairs = zip(OBJECTIVES[objective], values, strict=True)
    return ", ".join(WORDINGS[measure](value) for measure, value in pairs)
