"""What a user asks for, and what a study file adds to that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import optuna
from optuna.trial import FrozenTrial

from mmd import Parts
from studies.config.budgets import BudgetRequest
from studies.config.settings import POOLING_FORMAT, Settings
from studies.config.study_file import FORMAT, read_study_file
from studies.errors import InputError
from studies.sources.location import HELD_OUT, DataLocation, locate
from studies.sources.presets import PRESETS

if TYPE_CHECKING:
    from studies.sources.load import Source

COUNTS = ("trials", "final_iterations")


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """Where a run trains, and with which of the user's own code. No run folder holds this."""

    device: str = "auto"
    precision: str = "auto"
    workers: int | None = None
    ray: str | None = None
    storage: str | None = field(default=None, repr=False)
    dashboard: int | None = None
    """The port of a dashboard that is served while it runs."""
    parts: Parts = field(default_factory=Parts)
    sampler: optuna.samplers.BaseSampler | None = None
    pruner: optuna.pruners.BasePruner | None = None
    objective: Callable[[Any, Any], float] | None = None
    callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], object]] = ()

    @property
    def own(self) -> list[str]:
        parts = vars(self.parts) | {"sampler": self.sampler, "pruner": self.pruner}
        parts["objective"] = self.objective
        return [name for name, part in parts.items() if part is not None]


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
    flexible: Sequence[str] = ()
    """Those of the requested counts that a study file gives as upper limits."""
    reading: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `ReadOptions`."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    assignments: Sequence[str] = ()
    search: Mapping[str, Any] = field(default_factory=dict)
    fingerprint: str = ""
    earlier_file: Path | None = None
    """The study file with that fingerprint, if it is from before rows were grouped."""
    promote: int | None = None
    """The trial that the user picked for the full run."""
    runtime: Runtime = field(default_factory=Runtime)

    @property
    def left_open(self) -> list[str]:
        """See `Settings.flexible`."""
        return [name for name in COUNTS if name in self.flexible or name not in _named(self)]

    def locate(self, stored: Settings | None = None) -> DataLocation:
        return locate(self.source, self.data, self.reading, stored, self.given)


def _named(request: Request) -> set[str]:
    """The one count of `train` is also that of its full run."""
    names = {name for name, value in asdict(request.requested).items() if value is not None}
    alone = request.command == "train" and "iterations" in names
    return names | {"final_iterations"} if alone else names


def with_study_file(request: Request) -> Request:
    """The request, with its study file's values where it has none."""
    if not request.source or Path(request.source).suffix.lower() != ".toml":
        return request
    path = Path(request.source).expanduser()
    file = read_study_file(path)
    if request.command and (command := file.get("command", request.command)) != request.command:
        raise InputError(f"{path} is for `mmd-tune {command}`; use that, or delete its command")
    if missing := [part for part in file.get("own", []) if part not in request.runtime.own]:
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
    return replace(
        request,
        earlier_file=path if earlier else None,
        source=source if source in PRESETS else None,
        data=request.data or (_beside(path, data) if data else None),
        recipe=request.recipe or file.get("recipe"),
        objective=request.objective or file.get("objective"),
        seed=file.get("seed") if request.seed is None else request.seed,
        requested=BudgetRequest(**budget | wished),
        flexible=[name for name in file.get("flexible", ()) if name not in _named(request)],
        reading=reading | dict(request.reading) | {"columns": reading["columns"]},
        parameters={**(file.get("parameters", {}) if alike else {}), **request.parameters},
        search=request.search or (file.get("search", {}) if alike else {}),
        fingerprint=file.get("fingerprint", ""),
    )


def find_data(
    name: str | None, stored: Settings | None = None, reading: Mapping[str, Any] | None = None
) -> DataLocation:
    """For commands that train nothing. `name` is a preset, a study file or a path."""
    source = f"./{name}" if name in PRESETS and Path(name).exists() else name
    request = with_study_file(Request(command="", source=source, out=Path(), reading=reading or {}))
    return request.locate(stored)


def _beside(study_file: Path, path: str) -> Path:
    if not path.isprintable():
        raise InputError(f"{study_file}: {path!r} has a backslash; put the path in single quotes")
    return study_file.parent / Path(path).expanduser()
