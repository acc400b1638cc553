"""From a request to a finished run: check, load, measure, plan, search, promote, close."""

import time
from collections.abc import Callable
from dataclasses import replace

import joblib
import numpy as np
import optuna
import torch

from mmd import Trainer
from mmd.devices import choose_device
from mmd.distances import thin
from studies.budgets import Costs, plan_search, plan_training
from studies.errors import InputError, require_choice, user_input
from studies.messages import log
from tuner.announcement import announce, announce_data
from tuner.coordinator import Coordinator, Progress
from tuner.folder import RunFolder, replacing, write
from tuner.judge import Judge
from tuner.lanes import LANES
from tuner.promotion import promote, train_alone
from tuner.records import is_finished
from tuner.request import Request, locate, resolve, with_study_file
from tuner.search import search
from tuner.summary import close

EXAMPLES = 100
PRECISIONS = {"auto": None, "float32": torch.float32, "bfloat16": torch.bfloat16}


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
    request, folder = with_study_file(request), RunFolder(request.out)
    with user_input("--device"):
        device = choose_device(request.device)
    require_choice("precision", request.precision, PRECISIONS)
    stored = folder.settings_to_continue()
    where = locate(request, stored)
    request.wishes.over(stored.budget if stored else where.budget)  # Refused before a long read.
    dataset = where.load(request.given)
    with user_input(where.source):
        data = dataset.training_set(device, PRECISIONS[request.precision])
    recipe, settings = resolve(request, stored, where, dataset, data)
    if stored is not None:
        settings = stored.continued_as(settings, folder.path)
        if is_finished(settings, folder.read_summary()):
            log.info("%s is finished already.", folder.path)
            return folder

    announce_data(where.source, dataset)
    judge = Judge(data, torch.from_numpy(dataset.validation))
    before = time.monotonic()
    probe = Trainer(data, recipe, parts=request.parts)
    model, preparation = probe.model, time.monotonic() - before  # A table's clusters and cuts.
    costs = Costs(
        training=probe.seconds_to,
        scoring=judge.seconds_to_judge(model) + preparation * bool(dataset.form.columns),
        lanes=LANES[device.type],
    )
    if stored is None:
        probe.seconds_to(1)
        plan = plan_search if request.command == "tune" else plan_training
        budget = plan(request.wishes, where.budget, costs, time.monotonic() - started)
        settings = replace(settings, budget=budget)

    with folder.locked():
        if folder.settings_to_continue() != stored:
            raise InputError(f"another mmd-tune has just written {folder.path}; try again")
        write(folder.settings, settings.to_toml())
        if dataset.form.kind == "images":  # No row of a table is ever stored.
            with replacing(folder.examples) as file:
                examples = thin(torch.from_numpy(dataset.train), EXAMPLES)
                np.savez_compressed(file, images=examples.numpy())
        folder.create_database()
        with folder.storage() as storage:
            run = Coordinator(
                folder=folder,
                storage=storage,
                settings=settings,
                request=request,
                form=dataset.form,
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
