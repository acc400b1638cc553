"""From a request to a finished run: read, plan, search, promote, close."""

import time
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import asdict

from optuna.trial import TrialState

from studies.log import log
from tuner.request import Request
from tuner.run.close import close
from tuner.run.coordinator import Coordinator, Progress
from tuner.run.opening import is_finished, opened
from tuner.run.plan import plan
from tuner.run.plan_log import announce, announce_data
from tuner.run.process_settings import restoring_process_settings
from tuner.run.promotion import promote, train_alone
from tuner.run.read import Start, read
from tuner.run.search_loop import has_time, search
from tuner.signals import deferring_stops
from tuner.storage.folder import RunFolder
from tuner.storage.mirror import Mirror
from tuner.storage.records import CHOICE
from tuner.workers.allocation import allocate
from tuner.workers.messages import TaskResult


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
    start, runtime = Start.read(request), request.runtime
    with ExitStack() as stack:
        mirror = dashboard = None
        if runtime.storage:
            mirror = stack.enter_context(Mirror(runtime.storage, start.folder))
        if runtime.dashboard is not None:
            from tuner.run.dashboard import Dashboard  # It takes a second to load.

            dashboard = stack.enter_context(Dashboard(runtime.dashboard))
        # The workers start while the data is read.
        workers = allocate(runtime, start.budget, start.trials_left, request.command == "tune")
        allocation = stack.enter_context(workers)
        if is_finished(job := read(start), mirror):
            return job.folder
        announce_data(start.location.source, job.dataset)
        planned = plan(job, start, allocation, started)

        with (
            deferring_stops() as stopping,
            stack.pop_all(),
            opened(job, planned.settings) as storage,
            dashboard.showing(job.folder) if dashboard else nullcontext(),
        ):
            run = Coordinator(job, planned, storage, started, stopping, on_progress)
            if mirror is not None:
                run.publish = lambda: mirror.update(storage, run.study)
            announce(run)
            close(run, _search_and_promote(run) if request.command == "tune" else train_alone(run))
            if mirror is not None:
                mirror.finish(storage, stopping)
    return job.folder


def _search_and_promote(run: Coordinator) -> TaskResult:
    """Search and promote, and again if a trial was enqueued, or the full run has left time."""
    if (choice := run.job.promotion) is not None:
        run.study.set_user_attr(CHOICE, asdict(choice))
        run.best.picked = choice.trial
    begin = not run.job.promotes_only
    while True:
        trial, budget = search(run, begin=begin), run.budget
        if choice is not None and choice.holds(trials := run.trials):
            trial, budget = trials[choice.trial], choice.within(budget)
            run.best.impose(choice.trial)
        was_settled, end = run.settled, promote(run, trial, budget)
        run.best.impose(None)
        run.publish()
        if begin and run.settled and not was_settled and run.budget.timed and has_time(run):
            continue
        waiting = run.study.get_trials(False, [TrialState.WAITING])
        if not (begin and waiting):
            return end
        if not has_time(run):
            log.info("Enqueued trials are waiting; to run them, raise --time-budget.")
            return end
