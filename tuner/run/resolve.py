"""From a request, its data and any stored run to settings that leave nothing open."""

from dataclasses import replace
from typing import cast

from mmd import Recipe
from mmd.data_spec import DataSpec
from mmd.families.registry import choose_recipe, family_of
from studies.config import search_spaces as spaces
from studies.config.objectives import OBJECTIVES, OWN, default_objective, objectives_for
from studies.config.settings import Settings
from studies.data.dataset import Dataset
from studies.errors import InputError, require_choice, user_input
from studies.modalities.registry import spec_of
from studies.sources.location import HELD_OUT, DataLocation
from studies.sources.presets import PRESETS
from tuner.request import Request
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record


def resolve(
    request: Request,
    stored: Settings | None,
    where: DataLocation,
    dataset: Dataset,
) -> tuple[Recipe, Settings]:
    """The first recipe, and the settings with the budget as it was asked for."""
    if request.fingerprint not in ("", dataset.fingerprint) and not _was_same(request, where):
        raise InputError(
            f"the study file is for data with fingerprint {request.fingerprint}, but that of "
            f"{where.source} is {dataset.fingerprint}; give --data the same data, or delete the "
            "file's fingerprint"
        )
    data, preset, bounds = spec_of(dataset), PRESETS.get(where.source), request.search
    name = request.recipe or (stored.recipe if stored else preset.recipe if preset else "auto")
    usual = stored.objective if stored else default_objective(name, data.structure)
    require_choice("objective", objective := request.objective or usual, OBJECTIVES)
    if objective == OWN and request.runtime.objective is None:
        raise InputError("this run's objective is the user's own function; give it to tuner.tune")
    if objective not in (OWN, *(suited := objectives_for(data.structure))):
        raise InputError(f"the objective {objective} is for images; choose {' or '.join(suited)}")
    if objective == "both" and (request.command == "train" or request.runtime.pruner):
        raise InputError(
            "the objective `both` needs a study and our pruning; choose kde or fidelity"
        )
    own = request.runtime.parts.keywords
    own = {key: value for key, value in own.items() if stored is None or key in stored.parameters}
    with user_input("--recipe"):
        named = {*request.parameters, *bounds, *spaces.assigned(request.assignments)} - {*own}
        recipe = choose_recipe(name, data, named, objective, "generator" in request.runtime.own)
    recipe = replace(family_of(recipe).start(recipe, data, objective), own=(*own.items(),))
    if preset is not None and preset.recipe == recipe.name:
        recipe = spaces.with_parameters(recipe, preset.parameters)
    same = stored is not None and (stored.recipe, stored.objective) == (recipe.name, objective)
    if stored is not None and same:
        recipe = spaces.with_parameters(recipe, spaces.checked(recipe, stored.parameters))
        bounds = bounds or stored.search
    recipe = spaces.with_parameters(recipe, spaces.checked(recipe, request.parameters))
    recipe = spaces.with_parameters(recipe, spaces.parse_assignments(recipe, request.assignments))
    if request.command == "tune" and (bounds or not same):
        space = spaces.with_bounds(spaces.search_space(recipe, objective, data), recipe, bounds)
        recipe = spaces.with_parameters(recipe, spaces.inside(space, spaces.parameters_of(recipe)))
        bounds = spaces.bounds_of(space)
    return recipe, Settings(
        command=request.command,
        source=where.source,
        data=where.data,
        fingerprint=dataset.fingerprint,
        recipe=recipe.name,
        objective=objective,
        seed=(stored.seed if stored else 0) if request.seed is None else request.seed,
        own=request.runtime.own,
        given=[
            name.removesuffix("s")
            for name in (*HELD_OUT, "labels")
            if getattr(request.given, name, None) is not None
        ],
        budget=request.requested.over(stored.budget if stored else where.budget),
        flexible=request.left_open,
        parameters=spaces.parameters_of(recipe),
        search=dict(bounds) if request.command == "tune" else {},
        reading=where.reading,
    )


def space_of(
    settings: Settings, recipe: Recipe, dataset: Dataset, record: Record | None
) -> spaces.Space:
    if settings.command != "tune":
        return {}
    # A run that stored no bounds has the ranges for plentiful data.
    data = spec_of(dataset) if settings.search else DataSpec()
    usual = spaces.search_space(recipe, settings.objective, data)
    # Optuna refuses to change a parameter's scale, whatever its family's range is today.
    if record and record.trials:
        usual |= cast(spaces.Space, record.trials[0].distributions)
    return spaces.with_bounds(usual, recipe, settings.search)


def _was_same(request: Request, where: DataLocation) -> bool:
    """Whether it is the data of a run of format 2, which was split before rows were grouped."""
    if (path := request.earlier_file) is None or path != (run := RunFolder(path.parent)).settings:
        return False
    reading = run.read_settings().reading
    held_out = {key: getattr(where.reading, key) for key in HELD_OUT}
    return (
        replace(where, reading=replace(reading, **held_out)).load().fingerprint
        == request.fingerprint
    )
