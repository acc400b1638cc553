"""What a study maximises: one validation measure, or two at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmd.families.registry import RECIPES, family_of
from mmd.metrics.registry import METRICS, Metric

OWN = "own"  # A function of the user's.
OBJECTIVES = {
    "texture": ("texture_score",),
    "kde": ("log_likelihood",),
    "fidelity": ("fidelity",),
    "both": ("log_likelihood", "fidelity"),
    OWN: ("own_score",),
}
"""The keys of each objective's metrics."""
MAXIMISED = [*dict.fromkeys(key for keys in OBJECTIVES.values() for key in keys)]

# Names under which a score has these beside its measures.
COPIES = "copies"
NEARNESS = "nearness"
BLOCKS = "blocks"

Values = Sequence[float]


def objectives_for(structure: str) -> list[str]:
    """Those that can be measured on such data."""
    return [
        name
        for name in OBJECTIVES
        if name != OWN and all(one.needs in ("", structure) for one in metrics_maximised(name))
    ]


def default_objective(recipe: str, structure: str) -> str:
    """The first that suits the data, unless the recipe has its own."""
    own = family_of(RECIPES[recipe]).objectives.get(recipe) if recipe in RECIPES else None
    return own or objectives_for(structure)[0]


def values_of(objective: str, score: Mapping[str, Any]) -> Values:
    return tuple(score[measure] for measure in OBJECTIVES[objective])


def metrics_maximised(objective: str) -> list[Metric]:
    return [METRICS[key] for key in OBJECTIVES[objective]]


def describe(objective: str, values: Values) -> str:
    return ", ".join(
        one.format(value) for one, value in zip(metrics_maximised(objective), values, strict=True)
    )
