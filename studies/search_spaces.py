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
WIDTH_STEP = 8  # Proposed widths are multiples of this, which a GPU multiplies a third faster.
CODE_ONLY = ("clusters", "code_noise", "error_clip", "decoder_width")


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
        # These two are on a grid so that trials can share an autoencoder. Shorter or noisier
        # codes would gain a few nats, but by blur alone.
        "latent_size": IntDistribution(7, 14),
        "code_noise": FloatDistribution(0.025, 0.125, step=0.025),
        "learning_rate": FloatDistribution(2e-4, 5e-3, log=True),
    },
}

# The KDE score is best with short codes, and fidelity with long ones and clipped errors.
SHARP_CODES: Space = {
    "latent_size": IntDistribution(8, 32, step=2),
    "error_clip": FloatDistribution(0.03, 1.0, log=True),
}
CODE_STARTS: dict[str, Parameters] = {
    "kde": {},
    "fidelity": {"latent_size": 20, "code_noise": 0.05, "error_clip": 0.125},
    "both": {"latent_size": 12, "code_noise": 0.05},
}


def search_space(recipe: str, objective: str) -> Space:
    return SEARCH_SPACES[recipe] | (SHARP_CODES if recipe == "code" and objective != "kde" else {})


def proposal_step(name: str, space: Space) -> float | None:
    """Optuna allows no step in a log range, so the sampler keeps widths on their grid."""
    return WIDTH_STEP if name.startswith("width_") else space[name].step


def starting_point(recipe: Recipe, objective: str) -> Recipe:
    """What `train` trains, and a study tries first."""
    return with_parameters(recipe, CODE_STARTS[objective]) if recipe.space == "code" else recipe


def parameters_of(recipe: Recipe) -> dict[str, float | int | str]:
    """All that can be set, flat: each hidden layer's width has a name of its own."""
    flat = {name: value for name, value in asdict(recipe).items() if name not in FIXED}
    if recipe.space != "code":
        flat = {name: value for name, value in flat.items() if name not in CODE_ONLY}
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
