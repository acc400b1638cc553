"""From a request to a finished run: check, load, measure, plan, search, promote, close."""

import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, replace

import numpy as np
import torch
from optuna.trial import TrialState

from mmd import Recipe
from mmd.numerics.distances import thin
from studies.config.budgets import MAX_TIMED_TRIALS, Budget, Costs, plan_search, plan_training
from studies.config.settings import Settings
from studies.data.dataset import Dataset
from studies.errors import InputError, require_choice, user_input
from studies.log import log
from tuner.evaluation.inspector import inspect
from tuner.request import Request, locate, resolve, space_of, with_study_file
from tuner.run.close import close, machine
from tuner.run.coordinator import Coordinator, Progress
from tuner.run.manual_promotion import ManualPromotion
from tuner.run.plan_log import announce, announce_data
from tuner.run.process_settings import restoring_process_settings
from tuner.run.promotion import promote, train_alone
from tuner.run.search_loop import has_time, search
from tuner.signals import deferring_stops
from tuner.storage.checkpoints import Checkpoints
from tuner.storage.folder import RunFolder, replacing, write
from tuner.storage.inputs import record_inputs
from tuner.storage.inspection import Inspection
from tuner.storage.mirror import Mirror
from tuner.storage.records import ARITHMETIC, CHOICE, DATA, MACHINE, Record
from tuner.workers.allocation import allocate
from tuner.workers.hosts import WorkerAllocation
from tuner.workers.messages import Measurement, SharedData, TaskResult, WorkerConfig
from tuner.workers.numerics import PRECISIONS, NumericSettings
from tuner.workers.pool import WorkerPool

EXAMPLES = 100
# A worker has hung when it is silent for this long, and for this many times a scoring.
HANG_SECONDS = 60.0
HANG_SCORINGS = 20
HANG_SHARE = 0.15  # Of a time budget, which takes the place of the seconds where it is less.


@restoring_process_settings()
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
    request, folder = with_study_file(request), RunFolder(request.out)
    folder.refuse_if_live()
    require_choice("precision", request.precision, PRECISIONS)
    stored = folder.settings_to_continue()
    intact = folder.has_model()
    record = Record.read(folder) if stored else None
    choice = ManualPromotion.stored(record)
    if request.promote is not None:
        choice = ManualPromotion.make(record, request.promote, request.requested.final_iterations)
        request = replace(request, requested=replace(request.requested, final_iterations=None))
    where = locate(request, stored)
    asked = request.requested.over(stored.budget if stored else where.budget)

    with ExitStack() as stack:
        mirror = stack.enter_context(Mirror(request.storage, folder)) if request.storage else None
        dashboard = None
        if request.dashboard is not None:
            from tuner.run.dashboard import Dashboard  # It takes a second to load.

            dashboard = stack.enter_context(Dashboard(request.dashboard))
        # The workers start while the data is read.
        allocation = stack.enter_context(
            allocate(request, asked, _trials_left(request, asked, record))
        )
        dataset = where.load(request.given)
        recipe, settings = resolve(request, stored, where, dataset)
        if stored is not None and record is not None:
            settings = stored.continued_as(settings, folder.path)
            if mirror is not None and folder.database.exists():
                with folder.locked(), folder.storage() as storage:
                    mirror.finish(storage)
                record = Record.read(folder)
            over = replace(record, settings=settings).is_over and choice == ManualPromotion.stored(
                record
            )
            if over and intact:
                folder.sweep()
                if settings.reading.real_images != stored.reading.real_images:
                    with folder.locked():
                        _write_inputs(folder, settings, dataset)
                if Inspection.of(folder, folder.model_hash(), "test") is None:
                    inspect(folder, dataset, request.parts).write(folder)
                log.info("%s is finished already.", folder.path)
                return folder

        announce_data(where.source, dataset)
        with user_input(where.source):
            pool = _pool(allocation, request, settings, recipe, dataset, record, folder)
            measurement = pool.measure()
        costs = Costs(
            training=measurement.forecast.seconds_to,
            scoring=measurement.scoring,
            workers=allocation.workers,
            gain=allocation.gain,
        ).affording(asked.seconds)
        if stored is None:
            plan = plan_search if request.command == "tune" else plan_training
            budget = plan(request.requested, where.budget, costs, time.monotonic() - started)
            settings = replace(settings, budget=budget)
        pool.patience = _patience(allocation, costs, settings.budget)

        with deferring_stops() as stopping, stack.pop_all(), folder.locked():
            if folder.settings_to_continue() != stored:
                raise InputError(f"another mmd-tune has just written {folder.path}; try again")
            if not intact and (folder.model.exists() or folder.summary.exists()):
                log.warning("%s is lost, so it is rebuilt from the checkpoints.", folder.model)
                folder.model.unlink(missing_ok=True)
            _write_inputs(folder, settings, dataset)
            showing = dashboard.showing(folder) if dashboard else nullcontext()
            with folder.storage() as storage, showing:
                run = Coordinator(
                    folder=folder,
                    storage=storage,
                    settings=settings,
                    request=request,
                    recipe=recipe,
                    space=space_of(settings, recipe, dataset),
                    pool=pool,
                    costs=costs,
                    started=started,
                    stopping=stopping,
                    on_progress=on_progress,
                )
                _introduce(run, dataset, measurement)
                if mirror is not None:
                    run.publish = lambda: mirror.update(storage, run.study)
                announce(run, measurement, choice if request.promote is not None else None)
                end = _study(run, choice) if request.command == "tune" else train_alone(run)
                close(run, dataset, measurement, end)
                if mirror is not None:
                    mirror.finish(storage, stopping)
    return folder


def _introduce(run: Coordinator, dataset: Dataset, measurement: Measurement) -> None:
    run.study.set_user_attr(ARITHMETIC, asdict(measurement.arithmetic))
    run.study.set_user_attr(DATA, dataset.outline())
    run.study.set_user_attr(MACHINE, machine(run, measurement))
    run.annotate()


def _study(run: Coordinator, choice: ManualPromotion | None) -> TaskResult:
    """Search and promote, and again if a trial was enqueued in the meantime."""
    if choice is not None:
        run.study.set_user_attr(CHOICE, asdict(choice))
        run.best.picked = choice.trial
    begin = run.request.promote is None
    while True:
        trial, budget = search(run, begin=begin), run.budget
        if choice is not None and choice.holds(trials := run.trials):
            trial, budget = trials[choice.trial], choice.within(budget)
            run.best.impose(choice.trial)
        end = promote(run, trial, budget)
        run.best.impose(None)
        run.publish()
        waiting = run.study.get_trials(False, [TrialState.WAITING])
        if not (begin and waiting):
            return end
        if not has_time(run):
            log.info("Enqueued trials are waiting; to run them, raise --time-budget.")
            return end


def _trials_left(request: Request, budget: Budget, record: Record | None) -> int:
    """How many workers could be kept busy."""
    if request.command == "train" or request.promote is not None:
        return 1
    if record is None:
        planned = budget.timed and request.requested.trials is None
        return max(MAX_TIMED_TRIALS, request.workers or 0) if planned else budget.trials
    done = sum(trial.state.is_finished() for trial in record.trials)
    return max(1, max(budget.trials, len(record.trials)) - done)


def _pool(
    allocation: WorkerAllocation,
    request: Request,
    settings: Settings,
    recipe: Recipe,
    dataset: Dataset,
    record: Record | None,
    folder: RunFolder,
) -> WorkerPool:
    arithmetic = record.attributes.get(ARITHMETIC) if record else None
    points = dataset.points.numpy()
    rows = SharedData(
        train=dataset.train,
        validation=dataset.validation,
        points=None if np.may_share_memory(points, dataset.train) else points,
        labels=dataset.labels,
        disclosure=dataset.disclosure,
    )
    config = WorkerConfig(
        coding=dataset.coding,
        label_column=dataset.label_column,
        schema=dataset.schema.to_json(),
        recipe=recipe,
        seed=settings.seed,
        objective=settings.objective,
        parts=request.parts,
        precision=request.precision,
        arithmetic=NumericSettings(**arithmetic) if arithmetic else None,
        alone=len(allocation.hosts) == 1,
    )
    return WorkerPool(allocation, rows, config, Checkpoints(folder))


def _patience(allocation: WorkerAllocation, costs: Costs, budget: Budget) -> float:
    longest_step = costs.scoring + costs.training(1)
    least = min(HANG_SECONDS, HANG_SHARE * budget.seconds)
    return allocation.crowding * max(least, HANG_SCORINGS * longest_step)


def _write_inputs(folder: RunFolder, settings: Settings, dataset: Dataset) -> None:
    write(folder.settings, settings.to_toml())
    record_inputs(folder, settings)
    if (earlier := Inspection.read(folder)) and earlier.pictures:
        if not dataset.shows_images:
            earlier.without_real_images().write(folder)
        elif "real" not in earlier.pictures:
            folder.inspection.unlink()
    if not dataset.shows_images:
        folder.examples.unlink(missing_ok=True)
    elif dataset.schema.kind == "images":  # No row of a table is ever stored.
        with replacing(folder.examples) as file:
            examples = thin(torch.from_numpy(dataset.train), EXAMPLES)
            np.savez_compressed(file, images=examples.numpy())
    folder.create_database()
