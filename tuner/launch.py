"""From a request to a finished run: check, load, measure, plan, search, promote, close."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import joblib
import numpy as np
import optuna
import torch

from mmd import Recipe, Trainer, TrainingSet
from mmd.devices import choose_device
from mmd.distances import thin
from mmd.recipes import choose_recipe
from studies.budgets import Budget, Costs, Wishes, plan_search, plan_training
from studies.dataset import Dataset
from studies.errors import InputError, user_input
from studies.presets import choose_preset
from studies.search_spaces import parameters_of, parse_assignments, starting_point, with_parameters
from studies.settings import Settings
from tuner.announcement import announce
from tuner.coordinator import Coordinator, Progress
from tuner.folder import RunFolder, replacing, write
from tuner.judge import Judge
from tuner.lanes import LANES
from tuner.promotion import promote, train_alone
from tuner.records import is_finished
from tuner.search import search
from tuner.summary import close

EXAMPLES = 100
PRECISIONS = {"auto": None, "float32": torch.float32, "bfloat16": torch.bfloat16}

log = logging.getLogger("mmd-tune")


@dataclass(frozen=True, kw_only=True)
class Request:
    command: str = "tune"
    source: str = "digits"
    data: Path | None = None
    out: Path
    recipe: str | None = None
    """None is `auto` for a new run, and the run's own for one that goes on. So for the next two."""
    objective: str | None = None
    seed: int | None = None
    wishes: Wishes = field(default_factory=Wishes)
    assignments: Sequence[str] = ()
    device: str = "auto"
    precision: str = "auto"


def launch(
    request: Request,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    started: float | None = None,
) -> RunFolder:
    """Run the request to its end, going on from whatever its folder holds.

    `started`, on `time.monotonic`, is when the time budget began to count. Nothing is written
    until the whole request has been found sound.
    """
    started = time.monotonic() if started is None else started
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # Threads beyond a container's share of the cores slow torch many times over.
    torch.set_num_threads(min(torch.get_num_threads(), joblib.cpu_count()))
    preset, folder = choose_preset(request.source), RunFolder(request.out)
    with user_input("--device"):
        device = choose_device(request.device)
    stored = folder.settings_to_continue()
    budget = request.wishes.over(stored.budget if stored else preset.budget)
    dataset = preset.load(request.data or (stored.data_folder if stored else None))
    recipe, settings = _resolve(request, stored, dataset, budget)
    if stored is not None:
        settings = stored.continued_as(settings, folder.path)
        if is_finished(settings, folder.read_summary()):
            log.info("%s is finished already.", folder.path)
            return folder

    data = TrainingSet(torch.from_numpy(dataset.train), device, PRECISIONS[request.precision])
    judge = Judge(data, torch.from_numpy(dataset.validation))
    probe = Trainer(data, recipe)
    costs = Costs(
        training=probe.seconds_to,
        scoring=judge.seconds_to_judge(probe.model),
        lanes=LANES[device.type],
    )
    if stored is None:
        probe.seconds_to(1)
        plan = plan_search if request.command == "tune" else plan_training
        budget = plan(request.wishes, preset.budget, costs, time.monotonic() - started)
        settings = replace(settings, budget=budget)

    with folder.locked():
        if folder.settings_to_continue() != stored:
            raise InputError(f"another mmd-tune has just written {folder.path}; try again")
        write(folder.settings, settings.to_toml())
        with replacing(folder.examples) as file:
            examples = thin(torch.from_numpy(dataset.train), EXAMPLES)
            np.savez_compressed(file, images=examples.numpy())
        folder.create_database()
        with folder.storage() as storage:
            run = Coordinator(
                folder=folder,
                storage=storage,
                settings=settings,
                data=data,
                judge=judge,
                costs=costs,
                started=started,
                on_progress=on_progress,
            )
            announce(run)
            trainer = promote(run, search(run)) if request.command == "tune" else train_alone(run)
            close(run, dataset, trainer)
    return folder


def _resolve(
    request: Request, stored: Settings | None, dataset: Dataset, budget: Budget
) -> tuple[Recipe, Settings]:
    """What the request leaves open is taken from the stored run, or else from the defaults."""
    with user_input("--recipe"):
        name = request.recipe or (stored.recipe if stored else "auto")
        recipe = choose_recipe(name, dataset.train[0].size)
    objective = request.objective or (stored.objective if stored else "kde")
    recipe = starting_point(recipe, objective)
    if stored is not None and (stored.recipe, stored.objective) == (recipe.name, objective):
        recipe = with_parameters(recipe, stored.parameters)
    recipe = with_parameters(recipe, parse_assignments(recipe, request.assignments))
    earlier_seed, earlier_data = (stored.seed, stored.data) if stored else (0, "")
    return recipe, Settings(
        command=request.command,
        source=request.source.lower(),
        data=str(request.data.resolve()) if request.data else earlier_data,
        fingerprint=dataset.fingerprint,
        recipe=recipe.name,
        objective=objective,
        seed=earlier_seed if request.seed is None else request.seed,
        budget=budget,
        parameters=parameters_of(recipe),
    )
