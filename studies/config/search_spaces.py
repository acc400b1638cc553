"""What a study searches for each recipe, and how named parameters become a recipe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import msgspec
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from mmd import Recipe
from mmd.data_spec import DataSpec
from mmd.families.registry import family_of
from studies.errors import InputError, suggestion, user_input

Parameters = Mapping[str, float | int | str]
Range = FloatDistribution | IntDistribution
Space = dict[str, Range | CategoricalDistribution]
WIDTH_STEP = 8  # Between proposed widths. A GPU is a third faster on its multiples.


def search_space(recipe: Recipe, objective: str, data: DataSpec) -> Space:
    """Its family's, as Optuna's distributions."""
    return {
        name: IntDistribution(one.low, int(one.high), one.log, int(one.step or 1))
        if isinstance(one.low, int)
        else FloatDistribution(one.low, one.high, one.log, one.step)
        for name, one in family_of(recipe).search_space(recipe, data, objective).items()
    }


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


def parameters_of(recipe: Recipe) -> dict[str, float | int | str]:
    """All that can be set, flat: each hidden layer's width has a name of its own."""
    settable = family_of(recipe).settable(recipe)
    flat = {name: value for name, value in asdict(recipe).items() if name in settable}
    flat |= dict(recipe.own)
    return flat | {f"width_{layer}": width for layer, width in enumerate(recipe.widths, 1)}


def with_parameters(recipe: Recipe, parameters: Parameters) -> Recipe:
    changes = parameters_of(recipe) | dict(parameters)
    widths = tuple(changes[f"width_{layer + 1}"] for layer in range(len(recipe.widths)))
    own = tuple((name, changes[name]) for name, _ in recipe.own)
    fields = {name: changes[name] for name in family_of(recipe).settable(recipe)}
    with user_input():
        return replace(recipe, widths=widths, own=own, **fields)  # type: ignore[arg-type]


def parse_assignments(recipe: Recipe, assignments: Sequence[str]) -> Parameters:
    """Parameters from the NAME=VALUE words of `--set`, checked against the recipe."""
    return checked(recipe, assigned(assignments))


def assigned(assignments: Sequence[str]) -> dict[str, str]:
    words = {}
    for assignment in assignments:
        if not (parts := re.fullmatch(r"\s*([\w-]+)\s*=\s*(\S+)\s*", assignment.lower())):
            raise InputError(f"--set takes NAME=VALUE, as in bandwidth=0.3; got {assignment!r}")
        words[parts[1].replace("-", "_")] = parts[2]
    return words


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
            parameters[name] = (
                (str(value) if name in dict(recipe.own) else str(value).lower())
                if kind is str
                else msgspec.convert(float(str(value)), kind, strict=False)
            )
        except (ValueError, msgspec.ValidationError):
            wanted = "a whole number" if kind is int else "a number such as 0.5"
            raise InputError(f"{name} needs {wanted}, got {value!r}") from None
    with_parameters(recipe, parameters)
    return parameters
