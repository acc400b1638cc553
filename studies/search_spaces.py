"""What a study searches for each recipe, and how named parameters become a recipe."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

from optuna.distributions import FloatDistribution, IntDistribution

from mmd import RECIPES, Recipe
from studies.errors import InputError, user_input

Parameters = Mapping[str, float | int | str]
Space = dict[str, FloatDistribution | IntDistribution]
FIXED = ("name", "space", "widths")


def _widths(recipe: str, low: int, high: int) -> Space:
    layers = range(1, len(RECIPES[recipe].widths) + 1)
    return {f"width_{layer}": IntDistribution(low, high, log=True) for layer in layers}


SEARCH_SPACES: dict[str, Space] = {
    "paper": {
        "bandwidth": FloatDistribution(0.15, 1.5, log=True),
        **_widths("paper", 64, 1_500),
        "latent_size": IntDistribution(4, 100, log=True),
        "learning_rate": FloatDistribution(2e-4, 2e-2, log=True),
    },
    "data": {
        "bandwidth": FloatDistribution(0.1, 1.0, log=True),
        **_widths("data", 64, 768),
        "latent_size": IntDistribution(3, 32, log=True),
        "learning_rate": FloatDistribution(1e-3, 4e-2, log=True),
    },
    "code": {
        "bandwidth": FloatDistribution(0.12, 0.5, log=True),
        **_widths("code", 48, 320),
        # These two are on a grid so that trials can share an autoencoder.
        "latent_size": IntDistribution(4, 14),
        "code_noise": FloatDistribution(0.1, 0.5, step=0.05),
        "learning_rate": FloatDistribution(1e-3, 1.5e-2, log=True),
    },
}


def parameters_of(recipe: Recipe) -> dict[str, float | int | str]:
    """All that can be set, flat: each hidden layer's width has a name of its own."""
    flat = {name: value for name, value in asdict(recipe).items() if name not in FIXED}
    if recipe.space != "code":
        del flat["code_noise"], flat["decoder_width"]
    return flat | {f"width_{layer}": width for layer, width in enumerate(recipe.widths, 1)}


def with_parameters(recipe: Recipe, parameters: Parameters) -> Recipe:
    changes = parameters_of(recipe) | dict(parameters)
    widths = tuple(changes.pop(name) for name in list(changes) if name.startswith("width_"))
    with user_input():
        return replace(recipe, widths=widths, **changes)  # type: ignore[arg-type]


def parse_assignments(recipe: Recipe, assignments: Sequence[str]) -> Parameters:
    """Parameters from the NAME=VALUE words of `--set`, checked against the recipe."""
    known = parameters_of(recipe)
    parameters: dict[str, float | int | str] = {}
    for assignment in assignments:
        if not (parts := re.fullmatch(r"\s*([\w-]+)\s*=\s*(\S+)\s*", assignment.lower())):
            raise InputError(f"--set takes NAME=VALUE, as in bandwidth=0.3; got {assignment!r}")
        name, text = parts[1].replace("-", "_"), parts[2]
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(
                f"the {recipe.name} recipe has no parameter {name!r}; "
                + (f"did you mean {close[0]}?" if close else f"it has {', '.join(known)}")
            )
        kind = type(known[name])
        try:
            parameters[name] = kind(text)
        except ValueError:
            wanted = "a whole number" if kind is int else "a number such as 0.5"
            raise InputError(f"--set {name} needs {wanted}, got {text!r}") from None
    with_parameters(recipe, parameters)
    return parameters
