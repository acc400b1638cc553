"""What the coordinator spends on a trial, a turn and a checkpoint, and so whom it can feed.

For the trials, stand-ins answer at once with the outcome of one real trial, under other scores.
"""

import contextlib
import random
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from unittest import mock

from benchmarks.timing import Row
from studies.config.budgets import BudgetRequest
from tuner.request import Request, Runtime
from tuner.run.coordinator import Progress
from tuner.run.launch import launch
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record
from tuner.workers import pool, streams
from tuner.workers.messages import TaskCommand, TaskResult
from tuner.workers.worker import Worker

AT_ONCE = 32
SIZES = (100, 500)
WINDOW = 50  # Trials, before each size.
TURNS = 400
TRIAL_SECONDS = (10, 60, 600)


def rows() -> Iterator[Row]:
    turn = _turn_seconds(saving=False)
    checkpoint = _turn_seconds(saving=True) - turn
    upkeep = turn / pool.TURN_SECONDS + checkpoint / pool.CHECKPOINT_SECONDS
    ends = _instant_trials(max(SIZES) + AT_ONCE)
    for size in SIZES:
        trial = (ends[size] - ends[size - WINDOW]) / WINDOW
        yield {
            "trials so far": f"{size:,}",
            "trials a second": f"{1 / trial:.1f}",
            "ms a turn": f"{1e3 * turn:.1f}",
            "ms a checkpoint": f"{1e3 * checkpoint:.0f}",
            **{
                f"most workers, at {seconds} s a trial": f"{1 / (trial / seconds + upkeep):.0f}"
                for seconds in TRIAL_SECONDS
            },
        }


def _instant_trials(count: int) -> list[float]:
    """The times at which they ended."""
    turn, draw = Worker.turn, random.Random(0)
    real: list[TaskResult] = []

    def answer(worker: Worker, orders: Mapping[str, TaskCommand], _: float, threads: int) -> object:
        outcomes = []
        for name, order in orders.items():
            assert order.task is not None
            if not real:
                whole = TaskCommand(task=replace(order.task, verdict=True))
                real.extend(turn(worker, {name: whole}, 1e9, threads))
            assert real[0].verdict is not None
            nats = order.task.recipe.bandwidth + draw.gauss(0, 0.05)
            score = replace(real[0].verdict.score, log_likelihood=nats - 1e3)
            verdict = replace(real[0].verdict, score=score)
            last = replace(real[0], name=name, verdict=verdict, iterations=9)
            early = TaskResult(name=name, done=True, estimate=[nats - 1e3])
            outcomes.append(last if order.task.verdict else early)
        return outcomes

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(Worker, "turn", answer),
        mock.patch.dict(streams.STREAMS, cpu=AT_ONCE),
        mock.patch("tuner.run.launch.promote", side_effect=TimeoutError),
    ):
        requested = BudgetRequest(trials=count, iterations=9)
        with contextlib.suppress(TimeoutError):
            launch(
                Request(
                    out=Path(folder), requested=requested, runtime=Runtime(workers=0, device="cpu")
                )
            )
        trials = Record.read(RunFolder(Path(folder))).trials
    return sorted(
        trial.datetime_complete.timestamp() for trial in trials if trial.datetime_complete
    )


def _turn_seconds(saving: bool) -> float:
    """Of the coordinator's own time, with a real worker that takes one step a turn."""
    clocks, waited, wait = [], [0.0], pool.WorkerPool._wait

    def timed_wait(*arguments: object) -> float:
        before = time.perf_counter() - time.process_time()
        seconds: float = wait(*arguments)  # type: ignore[arg-type]
        waited[0] += time.perf_counter() - time.process_time() - before
        return seconds

    def count(progress: Progress) -> None:
        clocks.append(time.perf_counter() - waited[0])
        if len(clocks) > TURNS:
            raise TimeoutError

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.multiple(pool, TURN_SECONDS=1e-9, CHECKPOINT_SECONDS=-1 if saving else 1e9),
        mock.patch.object(pool.WorkerPool, "_wait", timed_wait),
        mock.patch("tuner.run.coordinator.PROGRESS_SECONDS", -1),
        contextlib.suppress(TimeoutError),
    ):
        requested = BudgetRequest(trials=1, iterations=50_000)
        launch(
            Request(
                out=Path(folder), requested=requested, runtime=Runtime(workers=1, device="cpu")
            ),
            count,
        )
    return (clocks[-1] - clocks[0]) / TURNS
