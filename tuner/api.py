"""Studies from Python."""

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import optuna

from mmd import Kernel, Parts
from mmd.nets.parts import Body
from studies.config.budgets import BudgetRequest
from studies.config.settings import data_name
from studies.data.read_options import ReadOptions
from studies.durations import parse_duration
from studies.errors import InputError, suggestion
from studies.log import logging_to_stderr
from studies.sources.load import Source
from tuner.request import Request, Runtime
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder, study_name
from tuner.synthesiser import Synthesiser


class Result:
    """A run, as its folder at `path` holds it."""

    def __init__(self, folder: RunFolder, parts: Parts) -> None:
        self._folder, self._parts = folder, parts
        self.path = folder.path

    def __repr__(self) -> str:
        if (summary := self.summary) is None:
            return f"<Result in {self.path}, not finished>"
        final = summary["final"]
        return (
            f"<Result in {self.path}: {final['test_log_likelihood']:.2f} nats on the test set, "
            f"fidelity {final['fidelity']:.2f}, copy rate {final['copy_rate']:.3f}>"
        )

    @cached_property
    def model(self) -> Synthesiser:
        """The best model, to `sample` from or to `export`. Raises `ValueError` if there is none."""
        return Synthesiser(self._folder, self._parts)

    @cached_property
    def study(self) -> optuna.Study:
        """The Optuna study."""
        with self._folder.storage() as storage:  # It connects again whenever it is asked.
            return optuna.load_study(study_name=study_name(storage), storage=storage)

    @property
    def summary(self) -> dict[str, Any] | None:
        """The content of `summary.json`, or None if the run has never finished."""
        return self._folder.read_summary()

    def trials_dataframe(self) -> Any:
        """One row for each trial, as Optuna gives them."""
        return self.study.trials_dataframe()


def tune(
    data: Any,
    *,
    out: str | Path | None = None,
    time_budget: str | float | None = None,
    trials: int | None = None,
    iterations: int | None = None,
    final_iterations: int | None = None,
    recipe: str | None = None,
    objective: str | None = None,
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
    verbose: bool = True,
    **reading: Any,
) -> Result:
    """Find and train the best MMD net for a data set, as `mmd-tune tune` does.

    Args:
        data: A data frame, an array, a tensor, a path, a study file or a preset's name.
        out: The run folder. One that holds a run goes on. The default is a new one under `runs`.
        time_budget: For the whole run, as seconds or as text such as "5m".
        trials, iterations, final_iterations: How many trials, and how long each and the full run.
        recipe, objective, seed: What is trained, what is maximised, and its random seed.
        device, precision, workers, ray, storage: Where it runs, as on the command line.
        dashboard: The port on which the dashboard is served while it runs.
        promote: The number of a finished run's trial, to give it the full run.
        validation, test: Held-out data of the same kind. What is not given is split off.
        label: A column's name, or a class for each row of an array.
        parameters, search: Fixed values, and the lowest and highest of those that are searched.
        kernel, generator, sampler, pruner: Your own, in place of ours.
        verbose: Whether to print progress on standard error.
        **reading: How the data is read: `columns`, and the keys of a study file's `[input]`.

    Returns:
        The finished run. `reports.page.write_report(result.path)` writes its report.

    Raises:
        ValueError: If the data or an argument cannot be used. Nothing has been written then.
        RuntimeError: If no trial completed, or the run cannot go on.
    """
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in reading if name not in known]:
        names = [*known, *(tune.__kwdefaults__ or ())]
        raise TypeError(f"tune has no argument {unknown[0]!r}; {suggestion(unknown[0], names)}")
    if isinstance(size := reading.get("image_size"), int | tuple):
        reading["image_size"] = "x".join(map(str, size)) if isinstance(size, tuple) else str(size)
    reading["columns"] = {str(name): kind for name, kind in reading.get("columns", {}).items()}
    if reading.get("group") is not None:
        if not isinstance(reading["group"], str | int):
            raise InputError("group is the name of the column that says whose a row is")
        reading["group"] = str(reading["group"])
    memory = {}
    for name, value in {"validation": validation, "test": test, "label": label}.items():
        if isinstance(value, str | int | os.PathLike):
            reading[name] = str(value)
        elif value is not None:
            memory[name.replace("label", "labels")] = value
    named = isinstance(data, str | os.PathLike)
    if named and memory:
        raise InputError(f"the data is a path, so give {' and '.join(memory)} by name too")
    if "labels" in memory:
        if hasattr(data, "columns"):
            raise InputError("the label of a data frame is the name of one of its columns")
        reading["label"] = "label"
    stem = (data_name(Path(data)) if named else type(data).__name__).lower()
    unused = (
        path for number in count(1) if not (path := Path("runs", f"{stem}-{number}")).exists()
    )
    seconds = parse_duration(time_budget) if isinstance(time_budget, str) else time_budget
    request = Request(
        source=str(data) if named else None,
        given=None if named else Source(data=data, **memory),
        out=Path(out or next(unused)).expanduser().absolute(),
        recipe=recipe,
        objective=objective,
        seed=seed,
        requested=BudgetRequest(
            trials=trials, iterations=iterations, final_iterations=final_iterations, seconds=seconds
        ),
        reading={name: value for name, value in reading.items() if value not in ({}, None)},
        parameters=parameters or {},
        search=search or {},
        promote=promote,
        runtime=Runtime(
            device=device,
            precision=precision,
            workers=workers,
            ray=ray,
            storage=storage,
            dashboard=dashboard,
            parts=Parts(kernel=kernel, generator=generator),
            sampler=sampler,
            pruner=pruner,
        ),
    )
    with logging_to_stderr(verbose):
        return Result(launch(request), request.runtime.parts)


def load(run: str | Path, *, generator: Body | None = None) -> Result:
    """Open a run folder.

    Args:
        run: The folder that `tune` wrote.
        generator: The run's own, if it had one, since a folder holds no code.

    Raises:
        ValueError: If the folder is no run.
    """
    folder = RunFolder(Path(run).expanduser().absolute())
    folder.read_settings()
    return Result(folder, Parts(generator=generator))
