"""Studies from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from mmd import Kernel, Parts
from mmd.nets.parts import Body
from studies.config.budgets import BudgetRequest
from studies.config.objectives import OWN
from studies.config.settings import data_name
from studies.data.read_options import ReadOptions
from studies.durations import parse_duration
from studies.errors import InputError, suggestion
from studies.log import logging_to_stderr
from studies.sources.load import Source
from tuner.arguments import checked
from tuner.request import Request, Runtime
from tuner.result import Result
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder

OF_THE_SEARCH = ("trials", "final_iterations", "search", "sampler", "pruner", "promote")


def tune(
    data: Any,
    *,
    out: str | Path | None = None,
    time_budget: str | float | None = None,
    trials: int | None = None,
    iterations: int | None = None,
    final_iterations: int | None = None,
    recipe: str | None = None,
    objective: str | Callable[[Any, Any], float] | None = None,
    seed: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    storage: str | None = None,
    dashboard: int | None = None,
    promote: int | None = None,
    validation: Any = None,
    test: Any = None,
    label: Any = None,
    parameters: Mapping[str, Any] | None = None,
    search: Mapping[str, tuple[float, float]] | None = None,
    kernel: Callable[[float], Kernel] | None = None,
    generator: Body | None = None,
    sampler: optuna.samplers.BaseSampler | None = None,
    pruner: optuna.pruners.BasePruner | None = None,
    callbacks: Sequence[Callable[[optuna.Study, FrozenTrial], object]] = (),
    verbose: bool = True,
    **reading: Any,
) -> Result:
    """Find and train the best MMD net for a data set, as `mmd-tune tune` does.

    Args:
        data: A data frame, an array, a tensor, a path, a study file or a preset's name.
        out: The run folder. One that holds a run goes on. The default is a new one under `runs`.
        time_budget: For the whole run, as seconds or as text such as "5m".
        trials, iterations, final_iterations: How many trials, and how long each and the full run.
        recipe, seed: What is trained, and its random seed.
        objective: What is maximised: a name, or your function of samples and validation data.
        device, precision, workers, ray, storage: Where it runs, as on the command line.
        dashboard: The port on which the dashboard is served while it runs.
        promote: The number of a finished run's trial, to give it the full run.
        validation, test: Held-out data of the same kind. What is not given is split off.
        label: A column's name, or a class for each row of an array.
        parameters, search: Fixed values, and the lowest and highest of those that are searched.
        kernel, generator, sampler, pruner: Your own, in place of ours.
        callbacks: Optuna's, each called with the study and a trial that has ended.
        verbose: Whether to print progress on standard error.
        **reading: How the data is read: `columns`, and the keys of a study file's `[input]`.

    Returns:
        The finished run, whose folder has its report.

    Raises:
        ValueError: If the data or an argument cannot be used. Nothing has been written then.
        RuntimeError: If no trial completed, or the run cannot go on.
    """
    return _run("tune", **locals())


def train(
    data: Any,
    *,
    out: str | Path | None = None,
    time_budget: str | float | None = None,
    iterations: int | None = None,
    recipe: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: int | None = None,
    **options: Any,
) -> Result:
    """Train one model with no search, as `mmd-tune train` does.

    It takes the arguments of `tune`, but for those of the search, and raises the same errors.
    """
    if named := [name for name in OF_THE_SEARCH if name in options]:
        raise InputError(f"train has no search, and so no {named[0]}; call tune, or leave it out")
    own = {name: options.pop(name, usual) for name, usual in (tune.__kwdefaults__ or {}).items()}
    own |= {"out": out, "time_budget": time_budget, "iterations": iterations, "seed": seed}
    own |= {"recipe": recipe, "parameters": parameters}
    return _run("train", data, options, **own)


def _run(
    command: str, data: Any, reading: dict[str, Any], verbose: bool, **arguments: Any
) -> Result:
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in reading if name not in known]:
        hint = suggestion(unknown[0], [*known, *arguments])
        raise InputError(f"{command} has no argument {unknown[0]!r}; {hint}")
    given, named = checked(**arguments), isinstance(data, str | os.PathLike)
    reading, memory = _reading(data, checked(**reading), given)
    if named and memory:
        raise InputError(f"the data is a path, so give {' and '.join(memory)} by name too")
    stem = (data_name(Path(data)) if named else type(data).__name__).lower()
    unused = (path for n in count(1) if not (path := Path("runs", f"{stem}-{n}")).exists())

    def among(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names if name in given}

    if isinstance(seconds := given.get("time_budget"), str):
        seconds = parse_duration(seconds)
    own = callable(objective := given.get("objective"))
    request = Request(
        command=command,
        source=str(data) if named else None,
        given=None if named else Source(data=data, **memory),
        out=Path(given.get("out") or next(unused)).expanduser().absolute(),
        objective=OWN if own else objective,
        requested=BudgetRequest(
            seconds=seconds and float(seconds), **among("trials", "iterations", "final_iterations")
        ),
        reading=reading,
        **among("recipe", "seed", "parameters", "search", "promote"),
        runtime=Runtime(
            parts=Parts(**among("kernel", "generator")),
            objective=objective if own else None,
            **among("device", "precision", "workers", "ray", "storage", "dashboard"),
            **among("sampler", "pruner", "callbacks"),
        ),
    )
    with logging_to_stderr(verbose):
        return Result.reported(launch(request), request.runtime.parts)


def _reading(
    data: Any, reading: dict[str, Any], given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Fields of `ReadOptions`, and those of a `Source` that are in memory."""
    if isinstance(size := reading.get("image_size"), tuple):
        reading["image_size"] = "x".join(map(str, size))
    reading |= {name: str(reading[name]) for name in ("image_size", "group") if name in reading}
    if columns := reading.pop("columns", None):
        reading["columns"] = {str(name): kind for name, kind in columns.items()}
    memory = {}
    for name in given.keys() & {"validation", "test", "label"}:
        if isinstance(given[name], str | int | os.PathLike):
            reading[name] = str(given[name])
        else:
            memory[name.replace("label", "labels")] = given[name]
    if "labels" in memory:
        if hasattr(data, "columns"):
            raise InputError("the label of a data frame is the name of one of its columns")
        reading["label"] = "label"
    return reading, memory


def load(run: str | Path, *, generator: Body | None = None) -> Result:
    """Open a run folder.

    Args:
        run: The folder that `tune` wrote.
        generator: The run's own, if it had one, since a folder holds no code.

    Raises:
        ValueError: If the folder is no run.
    """
    checked(run=False if run is None else run, generator=generator)
    folder = RunFolder(Path(run).expanduser().absolute())
    folder.read_settings()
    return Result(folder, Parts(generator=generator))
