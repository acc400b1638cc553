"""What a user asks for, and how the study file, the stored run and the defaults fill it in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna

from mmd import Parts, Recipe
from mmd.families.recipe import choose_recipe
from studies.config import search_spaces as spaces
from studies.config.budgets import Budget, BudgetRequest
from studies.config.objectives import OBJECTIVES
from studies.config.settings import POOLING_FORMAT, Settings
from studies.config.study_file import FORMAT, read_study_file
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.errors import InputError, require_choice, suggestion, user_input
from studies.sources.presets import PRESETS
from tuner.storage.folder import RunFolder

if TYPE_CHECKING:
    from studies.sources.load import Source

HELD_OUT = ("validation", "test")
OF_ANY_DATA: dict[str, Any] = {
    name: getattr(ReadOptions(), name) for name in ("label", "group", "min_people", "real_images")
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What is None or empty is left to a study file, then to the run that goes on, then to us."""

    command: str = "tune"
    """Or `train`, or empty where only the data is wanted."""
    source: str | None = None
    """A preset, a study file or the path of data."""
    data: Path | None = None
    """Where the data of a preset or of a study file is."""
    given: "Source | None" = None
    """Data in memory."""
    out: Path
    recipe: str | None = None
    objective: str | None = None
    seed: int | None = None
    requested: BudgetRequest = field(default_factory=BudgetRequest)
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `ReadOptions`."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assignments: Sequence[str] = ()
    search: Mapping[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    fingerprinted: ReadOptions | None = None
    """How the data was read for that fingerprint, if not as the study file says."""
    device: str = "auto"
    precision: str = "auto"
    workers: int | None = None
    ray: str | None = None
    storage: str | None = field(default=None, repr=False)
    dashboard: int | None = None
    """The port of a dashboard that is served while it runs."""
    promote: int | None = None
    """The trial that the user picked for the full run."""
    parts: Parts = field(default_factory=Parts)
    sampler: optuna.samplers.BaseSampler | None = None
    pruner: optuna.pruners.BasePruner | None = None

    @property
    def own(self) -> list[str]:
        parts = vars(self.parts) | {"sampler": self.sampler, "pruner": self.pruner}
        return [name for name, part in parts.items() if part is not None]


@dataclass(frozen=True, kw_only=True)
class DataLocation:
    """A data set, as `Settings` records it."""

    source: str
    data: str
    reading: ReadOptions

    @property
    def budget(self) -> Budget:
        return PRESETS[self.source].budget if self.source in PRESETS else Budget()

    def load(self, given: "Source | None" = None) -> Dataset:
        if self.source in PRESETS and (load_preset := PRESETS[self.source].load):
            if replace(self.reading, **OF_ANY_DATA) != ReadOptions():
                raise InputError(f"{self.source} has its own split and size; give only --label")
            dataset = load_preset(Path(self.data) if self.data else None, self.reading.label)
            return replace(dataset, shows_images=self.reading.real_images is not False)
        if self.source in PRESETS and not self.data:
            raise InputError(f"{self.source} has no data of its own; give --data a folder or array")
        if given is None and not self.data:
            raise InputError(f"that run's {self.source} was in memory; give --data a file of it")
        from studies.sources.load import Source, load  # It loads pandas, which presets do without.

        return load(given or Source(data=self.data), self.reading)


def with_study_file(request: Request) -> Request:
    """The request, with its study file's values where it has none."""
    if not request.source or Path(request.source).suffix.lower() != ".toml":
        return request
    path = Path(request.source).expanduser()
    file = read_study_file(path)
    if request.command and (command := file.get("command", request.command)) != request.command:
        raise InputError(f"{path} is for `mmd-tune {command}`; use that, or delete its command")
    if missing := [part for part in file.get("own", []) if part not in request.own]:
        raise InputError(f"{path} needs the user's own {missing[0]}; give it to tuner.tune again")
    source, data = file.get("source", "").lower(), file.get("data", "")
    if source not in PRESETS and not file.get("fingerprint"):
        data = data or file.get("source", "")
    if not (source in PRESETS or data or request.data):
        raise InputError(f'{path} names no data; add a line such as data = "table.csv"')
    reading = file.get("input", {}) | {"columns": file["columns"]}
    for key in reading.keys() & HELD_OUT:
        reading[key] = reading[key] and str(_beside(path, reading[key]))
    wished = {name: value for name, value in asdict(request.requested).items() if value is not None}
    budget = {name: one for name, one in file.get("budget", {}).items() if one != float("inf")}
    if request.command == "train":  # It has one count, which `--iterations` may change.
        budget.pop("final_iterations", None)
    # Parameters and ranges are those of the file's recipe and objective.
    alike = all(
        getattr(request, key) in (None, file.get(key, getattr(request, key)))
        for key in ("recipe", "objective")
    )
    reading["columns"] |= request.reading.get("columns", {})
    earlier = "fingerprint" in file and file.get("format", FORMAT) < POOLING_FORMAT
    run = RunFolder(path.parent)
    return replace(
        request,
        fingerprinted=run.read_settings().reading if earlier and path == run.settings else None,
        source=source if source in PRESETS else None,
        data=request.data or (_beside(path, data) if data else None),
        recipe=request.recipe or file.get("recipe"),
        objective=request.objective or file.get("objective"),
        seed=file.get("seed") if request.seed is None else request.seed,
        requested=BudgetRequest(**budget | wished),
        reading=reading | dict(request.reading) | {"columns": reading["columns"]},
        parameters={**(file.get("parameters", {}) if alike else {}), **request.parameters},
        search=request.search or (file.get("search", {}) if alike else {}),
        fingerprint=file.get("fingerprint", ""),
    )


def locate(request: Request, stored: Settings | None) -> DataLocation:
    options: dict[str, Any] = {
        key: str(Path(value).expanduser().resolve()) if key in HELD_OUT and value else value
        for key, value in request.reading.items()
    }
    reading = stored.reading if stored else ReadOptions()
    columns = reading.columns | options.pop("columns", {})
    reading = replace(reading, **options, columns=columns)
    source, data = request.source, request.data
    if request.given is not None:
        return DataLocation(source=type(request.given.data).__name__, data="", reading=reading)
    if source is None and stored is not None and (data is None or stored.source in PRESETS):
        path = str(data.resolve()) if data else stored.data
        return DataLocation(source=stored.source, data=path, reading=reading)
    name = (source or ("" if data else "digits")).lower()
    # Without --data, a preset that has no data gives way to a folder of its name.
    if name in PRESETS and (data or PRESETS[name].load or not Path(source or "").exists()):
        earlier = stored.data if stored and stored.source == name else ""
        return DataLocation(
            source=name, data=str(data.resolve()) if data else earlier, reading=reading
        )
    if source and data:
        raise InputError(f"--data is for presets and study files, and {source} is neither")
    data = data or Path(source or "").expanduser()
    if source and not data.exists() and not data.suffix and os.sep not in source:
        raise InputError(f"{source} is no file, folder or preset; {suggestion(source, PRESETS)}")
    name = data.resolve().name
    # A folder called mnist is not the preset.
    return DataLocation(
        source=name + "/" * (name in PRESETS), data=str(data.resolve()), reading=reading
    )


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
    objective = request.objective or (stored.objective if stored else "kde")
    require_choice("objective", objective, OBJECTIVES)
    if objective == "both" and (request.command == "train" or request.pruner):
        raise InputError(
            "the objective `both` needs a study and our pruning; choose kde or fidelity"
        )
    (rows, dimensions), preset = dataset.size, PRESETS.get(where.source)
    with user_input("--recipe"):
        name = request.recipe or (stored.recipe if stored else preset.recipe if preset else "auto")
        recipe = choose_recipe(name, dimensions, table=bool(dataset.schema.columns))
    recipe, bounds = spaces.starting_point(recipe, objective, rows, dimensions), request.search
    if recipe.critic == "edges" and dataset.schema.kind != "images":
        raise InputError(
            f"the edges recipe is for images, which {where.source} is not; choose auto"
        )
    if preset is not None and preset.recipe == recipe.name:
        recipe = spaces.with_parameters(recipe, preset.parameters)
    same = stored is not None and (stored.recipe, stored.objective) == (recipe.name, objective)
    if stored is not None and same:
        recipe = spaces.with_parameters(recipe, spaces.checked(recipe, stored.parameters))
        bounds = bounds or stored.search
    recipe = spaces.with_parameters(recipe, spaces.checked(recipe, request.parameters))
    recipe = spaces.with_parameters(recipe, spaces.parse_assignments(recipe, request.assignments))
    if request.command == "tune" and (bounds or not same):
        space = spaces.with_bounds(
            spaces.search_space(recipe.name, objective, rows, dimensions), recipe, bounds
        )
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
        own=request.own,
        given=[
            name.removesuffix("s")
            for name in (*HELD_OUT, "labels")
            if getattr(request.given, name, None) is not None
        ],
        budget=request.requested.over(stored.budget if stored else where.budget),
        parameters=spaces.parameters_of(recipe),
        search=dict(bounds) if request.command == "tune" else {},
        reading=where.reading,
    )


def space_of(settings: Settings, recipe: Recipe, dataset: Dataset) -> spaces.Space:
    if settings.command != "tune":
        return {}
    # A run that stored no bounds has the ranges for plentiful data.
    size = dataset.size if settings.search else ()
    usual = spaces.search_space(settings.recipe, settings.objective, *size)
    return spaces.with_bounds(usual, recipe, settings.search)


def _was_same(request: Request, where: DataLocation) -> bool:
    """Whether it is the data of a run of format 2, which was split before rows were grouped."""
    if (reading := request.fingerprinted) is None:
        return False
    held_out = {key: getattr(where.reading, key) for key in HELD_OUT}
    return (
        replace(where, reading=replace(reading, **held_out)).load().fingerprint
        == request.fingerprint
    )


def _beside(study_file: Path, path: str) -> Path:
    if not path.isprintable():
        raise InputError(f"{study_file}: {path!r} has a backslash; put the path in single quotes")
    return study_file.parent / Path(path).expanduser()
