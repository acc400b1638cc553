"""What a study searches for each recipe, and how named parameters become a recipe."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from mmd import RECIPES, Recipe
from mmd.training.training_set import FEW_IMAGES
from studies.errors import InputError, suggestion, user_input

Parameters = Mapping[str, float | int | str]
Range = FloatDistribution | IntDistribution
Space = dict[str, Range | CategoricalDistribution]
FIXED = ("name", "space", "critic", "widths")
WIDTH_STEP = 8  # Proposed widths are multiples of this, which a GPU multiplies a third faster.
OF_CODES = ("code_noise", "error_clip", "decoder_width")
UNUSED = {
    "data": (*OF_CODES, "clusters", "spread"),
    "code": ("spread",),
    "table": (*OF_CODES, "latent_size"),
}
OF_CRITICS = ("critic_width", "critic_rate", "critic_steps", "critic_noise")
UNUSED_BY_CRITIC = {
    "none": (*OF_CRITICS, "raw_weight", "warm_iterations"),
    "edges": (*OF_CRITICS, "warm_iterations"),
    "learned": (),
    "discriminator": ("raw_weight", "kernel", "bandwidth", "energy_weight"),
}
MOST_CLUSTERS = 4_096
CLUSTER_COORDINATES = 2**17  # Of all clusters together. At this, a model has 17 MB.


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
    "table": {
        "bandwidth": FloatDistribution(0.1, 1.0, log=True),
        **_widths("table", 48, 192),
        "learning_rate": FloatDistribution(1e-5, 5e-3, log=True),
        "spread": FloatDistribution(1.0, 1.5),
    },
}

SEARCH_SPACES["edges"] = SEARCH_SPACES["data"] | {"raw_weight": FloatDistribution(0.2, 4, log=True)}
SEARCH_SPACES["learned"] = SEARCH_SPACES["edges"] | {
    "critic_rate": FloatDistribution(1e-5, 3e-3, log=True),
    "critic_noise": FloatDistribution(0, 1.2),
}
SEARCH_SPACES["gan"] = {
    **_widths("gan", 64, 768),
    "latent_size": IntDistribution(3, 32, log=True),
    "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
    "critic_width": IntDistribution(64, 512, log=True),
    "critic_rate": FloatDistribution(1e-4, 1e-2, log=True),
    "critic_noise": FloatDistribution(0, 1.2),
}

# The KDE score is best with short codes, and fidelity with long ones and clipped errors.
SHARP_CODES: Space = {
    "latent_size": IntDistribution(8, 32, step=2),
    "error_clip": FloatDistribution(0.03, 1.0, log=True),
}
LONG_CODES: Space = {"latent_size": IntDistribution(12, 48, step=4)}
CODE_STARTS: dict[str, Parameters] = {
    "kde": {},
    "fidelity": {"latent_size": 20, "code_noise": 0.05, "error_clip": 0.125},
    "both": {"latent_size": 12, "code_noise": 0.05},
}


def search_space(recipe: str, objective: str, rows: int = FEW_IMAGES, dimensions: int = 1) -> Space:
    """For so many training points of so many dimensions."""
    space = dict(SEARCH_SPACES[recipe])
    if recipe == "code":
        space |= (SHARP_CODES if objective != "kde" else {}) | (LONG_CODES if _few(rows) else {})
    if recipe == "table":
        most = max(2, min(_affordable(dimensions), rows // 10))
        space["clusters"] = IntDistribution(max(1, most // 50), most, log=True)
    return space


def with_bounds(space: Space, recipe: Recipe, bounds: Mapping[str, Any]) -> Space:
    """The user's own space, from each searched parameter's lowest and highest value, or choices."""
    own: Space = {}
    for name, ends in bounds.items():
        if isinstance(parameters_of(recipe).get(name), str):
            listed = ends if isinstance(ends, list | tuple) else [ends]
            choices = [*dict.fromkeys(checked(recipe, {name: one})[name] for one in listed)]
            if len(choices) < 2:
                raise InputError(f"to search {name}, list two or more choices; got {ends!r}")
            own[name] = CategoricalDistribution(choices)
            continue
        if not (isinstance(ends, list | tuple) and len(ends) == 2):
            checked(recipe, {name: parameters_of(recipe).get(name)})
            raise InputError(f"to search {name}, give [lowest, highest]; got {ends!r}")
        low, high = (checked(recipe, {name: end})[name] for end in ends)
        if isinstance(low, str) or isinstance(high, str) or low >= high:
            raise InputError(f"to search {name}, give a number and a higher one; got {ends!r}")
        if name in space and [low, high] == bounds_of(space)[name]:
            own[name] = space[name]
        elif isinstance(low, int):
            own[name] = IntDistribution(low, int(high), log=low > 0)
        else:
            own[name] = FloatDistribution(low, high, log=low > 0)
    return own or space


def bounds_of(space: Space) -> dict[str, list[Any]]:
    return {
        name: [*one.choices] if isinstance(one, CategoricalDistribution) else [one.low, one.high]
        for name, one in space.items()
    }


def inside(space: Space, parameters: Parameters) -> dict[str, Any]:
    """The searched parameters, each at the nearest value that the space has."""
    moved: dict[str, Any] = {}
    for name, bounds in space.items():
        if isinstance(bounds, CategoricalDistribution):
            known = parameters[name] in bounds.choices
            moved[name] = parameters[name] if known else bounds.choices[0]
            continue
        value = min(max(float(parameters[name]), bounds.low), bounds.high)
        if bounds.step:
            value = round(bounds.low + round((value - bounds.low) / bounds.step) * bounds.step, 12)
        moved[name] = bounds.to_external_repr(value)
    return moved


def proposal_step(name: str, bounds: Range) -> float | None:
    """Optuna allows no step in a log range, so the sampler keeps widths on their grid."""
    return WIDTH_STEP if name.startswith("width_") else bounds.step


def starting_point(
    recipe: Recipe, objective: str, rows: int = FEW_IMAGES, dimensions: int = 1
) -> Recipe:
    """What `train` trains, and a study tries first, on so many points of so many dimensions."""
    if recipe.space == "table":
        # A cluster of few rows in many dimensions would keep its samples near those rows.
        clusters = min(recipe.clusters, rows // min(max(20, 3 * dimensions), 150))
        return replace(recipe, clusters=max(1, min(clusters, _affordable(dimensions))))
    if recipe.space == "code":
        long: Parameters = {"latent_size": 24} if _few(rows) else {}
        return with_parameters(recipe, {**CODE_STARTS[objective], **long})
    return recipe


def parameters_of(recipe: Recipe) -> dict[str, float | int | str]:
    """All that can be set, flat: each hidden layer's width has a name of its own."""
    hidden = FIXED + UNUSED[recipe.space] + UNUSED_BY_CRITIC[recipe.critic]
    flat = {name: value for name, value in asdict(recipe).items() if name not in hidden}
    return flat | {f"width_{layer}": width for layer, width in enumerate(recipe.widths, 1)}


def with_parameters(recipe: Recipe, parameters: Parameters) -> Recipe:
    changes = parameters_of(recipe) | dict(parameters)
    widths = tuple(changes.pop(name) for name in list(changes) if name.startswith("width_"))
    with user_input():
        return replace(recipe, widths=widths, **changes)  # type: ignore[arg-type]


def parse_assignments(recipe: Recipe, assignments: Sequence[str]) -> Parameters:
    """Parameters from the NAME=VALUE words of `--set`, checked against the recipe."""
    words = {}
    for assignment in assignments:
        if not (parts := re.fullmatch(r"\s*([\w-]+)\s*=\s*(\S+)\s*", assignment.lower())):
            raise InputError(f"--set takes NAME=VALUE, as in bandwidth=0.3; got {assignment!r}")
        words[parts[1].replace("-", "_")] = parts[2]
    return checked(recipe, words)


def checked(recipe: Recipe, values: Mapping[str, Any]) -> Parameters:
    """Each value as its parameter's type, once the recipe has taken them all."""
    known = parameters_of(recipe)
    parameters: dict[str, float | int | str] = {}
    for name, value in values.items():
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f"the {recipe.name} recipe has no parameter {name!r}; {hint}")
        kind = type(known[name])
        try:
            parameters[name] = str(value).lower() if kind is str else _number(str(value), kind)
        except ValueError:
            wanted = "a whole number" if kind is int else "a number such as 0.5"
            raise InputError(f"{name} needs {wanted}, got {value!r}") from None
    with_parameters(recipe, parameters)
    return parameters


def _number(text: str, kind: type) -> float:
    number = float(text)
    if kind is int and not (math.isfinite(number) and number == int(number)):
        raise ValueError(text)
    return int(number) if kind is int else number


def _affordable(dimensions: int) -> int:
    return min(MOST_CLUSTERS, CLUSTER_COORDINATES // dimensions)


def _few(rows: int) -> bool:
    return rows < FEW_IMAGES
