"""The coordinator's side of the workers: who holds which state, checkpoints, and losses.

When a worker is lost, what it held goes on elsewhere from its checkpoint. Those states are then
suspects, and each runs in a process by itself. One that loses that worker too, before it has got
any further, fails alone.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Any

from mmd.training.training_set import Key
from studies.durations import format_duration
from studies.errors import RunError
from studies.log import log
from tuner.storage.checkpoints import Checkpoints
from tuner.workers.cache import StageCache, nothing_known
from tuner.workers.hosts import Host, InProcess, WorkerAllocation, WorkerLostError
from tuner.workers.messages import (
    Measurement,
    SharedData,
    Task,
    TaskCommand,
    TaskResult,
    WorkerConfig,
)
from tuner.workers.worker import Worker

CHECKPOINT_SECONDS = 15.0
TURN_SECONDS = 1.0  # A turn's end costs a round trip, and may find the coordinator busy.
TICK_SECONDS = 0.25
SAVING_SECONDS = 20.0  # How long a stopping run waits for its workers' states.
COMPILING_SECONDS = 600.0  # Of further silence, where a step may be compiled.
WAITING_SECONDS = 30.0  # After which a run with no worker says so.
FAILED_STARTS = 3


@dataclass
class _Job:
    task: Task
    given: float
    """When, on `time.monotonic`, the task was."""
    saved: float
    sent: bool = False
    held: bool = False
    suspect: bool = False


@dataclass
class _WorkerSlot:
    host: Host
    future: futures.Future[Any] | None = None
    ready: bool = False
    silence: float = 0.0
    jobs: dict[str, _Job] = field(default_factory=dict)
    known: deque[Key] = field(default_factory=nothing_known)

    def takes(self, suspect: bool) -> bool:
        if not self.ready or len(self.jobs) >= self.host.streams:
            return False
        return not (self.jobs and (suspect or any(job.suspect for job in self.jobs.values())))


class WorkerPool:
    def __init__(
        self,
        allocation: WorkerAllocation,
        rows: SharedData,
        config: WorkerConfig,
        checkpoints: Checkpoints,
    ) -> None:
        self.allocation = allocation
        self.patience = math.inf
        """Seconds of silence after which a worker counts as hung."""
        self.demand = len(allocation.hosts)
        """How many states there are still to train. The last ones get the idle hosts' cores."""
        self._rows, self._config, self._checkpoints = allocation.share(rows), config, checkpoints
        self._slots = [_WorkerSlot(host) for host in allocation.hosts]
        self._waiting: dict[str, _Job] = {}
        self._cache = StageCache()
        self._failed_starts, self._without_workers = 0, 0.0
        for slot in self._slots:
            self._prepare(slot)

    @property
    def has_room(self) -> bool:
        return not self._waiting and any(slot.takes(False) for slot in self._slots)

    @property
    def threads(self) -> int:
        busy = min(len(self._slots), max(1, self.demand))
        return max(self.allocation.hosts[0].threads, self.allocation.cores // busy)

    def measure(self) -> Measurement:
        measurement: Measurement = self.ask(Worker.measure)
        self._config = replace(self._config, arithmetic=measurement.arithmetic)
        return measurement

    def give(self, task: Task) -> None:
        """A state's next task. Its worker holds it until it fails or is released."""
        now = time.monotonic()
        for slot in self._slots:
            if job := slot.jobs.get(task.name):
                job.task, job.given, job.sent = task, now, False
                return
        self._waiting[task.name] = _Job(task, given=now, saved=now)
        self._place()

    def release(self, name: str) -> None:
        for jobs in (self._waiting, *(slot.jobs for slot in self._slots)):
            jobs.pop(name, None)

    def dispatch(self, only_full: bool = False) -> None:
        """Start a turn wherever there is work and none is under way."""
        self._place()
        for slot in self._slots:
            if slot.jobs and slot.future is None and not (only_full and slot.takes(False)):
                seconds = TICK_SECONDS if isinstance(slot.host, InProcess) else TURN_SECONDS
                self._turn(slot, seconds, time.monotonic() - CHECKPOINT_SECONDS)

    def step(self) -> list[TaskResult]:
        """Wait a moment for news. Each task that is `done` needs a `give` or a `release` next."""
        self.dispatch()
        waited = self._wait()
        outcomes = []
        for slot in self._slots:
            if slot.future is None:
                continue
            try:
                if self._answered(slot, waited):
                    outcomes += self._receive(slot)
            except WorkerLostError as loss:
                outcomes += self._lose(slot, loss)
        self._without_workers = (
            0 if any(slot.ready for slot in self._slots) else self._without_workers + waited
        )
        if self._without_workers - waited <= WAITING_SECONDS < self._without_workers:
            log.info("Waiting for a worker to start.")
        return outcomes

    def ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of any one worker, while none has a task."""
        for last in (False, True):
            while not (idle := [s for s in self._slots if s.ready and s.future is None]):
                self.step()
            slot = idle[0]
            slot.future, slot.silence = slot.host.call(method, *arguments), 0
            try:
                while not self._answered(slot, self._wait(slot)):
                    pass
                future, slot.future = slot.future, None
                return future.result()
            except WorkerLostError as loss:
                if last:
                    raise RunError(f"the run cannot go on: {loss}") from loss
                self._lose(slot, loss)
        raise AssertionError

    def keep_one(self) -> None:
        """Let all workers but one go, once there is only one state left to train."""
        self._slots.sort(key=lambda slot: not slot.ready)
        while len(self._slots) > 1:
            self._slots.pop().host.stop()

    def save(self) -> None:
        """Checkpoint every state whose worker answers in time. Nothing can be trained after it."""
        end = time.monotonic() + SAVING_SECONDS
        slots = {id(slot): slot for slot in self._slots if slot.jobs}
        asked: set[int] = set()
        while slots and time.monotonic() < end:
            for key, slot in [*slots.items()]:
                if slot.future is not None and not slot.future.done():
                    continue
                try:
                    if slot.future is not None:
                        self._receive(slot)
                except WorkerLostError:
                    asked.add(key)
                if key in asked:
                    del slots[key]
                else:
                    asked.add(key)
                    slot.jobs = {name: job for name, job in slot.jobs.items() if job.held}
                    self._turn(slot, 0, math.inf)
            self._wait(*slots.values())

    def _prepare(self, slot: _WorkerSlot) -> None:
        slot.future = slot.host.call(Worker.prepare, self._rows, self._config, self.threads)

    def _place(self) -> None:
        for name, job in [*self._waiting.items()]:
            if slots := [slot for slot in self._slots if slot.takes(job.suspect)]:
                min(slots, key=lambda slot: len(slot.jobs)).jobs[name] = self._waiting.pop(name)

    def _turn(self, slot: _WorkerSlot, seconds: float, stale: float) -> None:
        """States that were last saved before `stale` come back with it."""
        commands = {}
        for name, job in slot.jobs.items():
            left = max(1e-3, job.task.seconds - (time.monotonic() - job.given))
            commands[name] = TaskCommand(
                task=None if job.sent else replace(job.task, seconds=left),
                state=None if job.held else self._checkpoints.read(name),
                save=job.saved < stale,
                lent={} if job.sent else self._cache.lend(job.task.recipe, slot.known),
            )
            job.sent = job.held = True
        slot.silence = 0
        slot.future = slot.host.call(Worker.turn, commands, seconds, self.threads)

    def _wait(self, *slots: _WorkerSlot) -> float:
        """Returns the seconds waited, but not those for which this process was suspended."""
        started = time.monotonic()
        pending = [slot.future for slot in slots or self._slots if slot.future is not None]
        futures.wait(pending, TICK_SECONDS, futures.FIRST_COMPLETED)
        return min(time.monotonic() - started, 2 * TICK_SECONDS)

    def _answered(self, slot: _WorkerSlot, waited: float) -> bool:
        assert slot.future is not None
        slot.silence += waited
        compiles = slot.host.device != "cpu" and any(j.task.expected for j in slot.jobs.values())
        patience = self.patience * (1 + any(job.suspect for job in slot.jobs.values()))
        if slot.future.done():
            return True
        if slot.ready and slot.silence > patience + COMPILING_SECONDS * compiles:
            raise WorkerLostError(
                f"it hung: its worker was silent for {format_duration(slot.silence)}"
            )
        return False

    def _receive(self, slot: _WorkerSlot) -> list[TaskResult]:
        assert slot.future is not None
        future, slot.future = slot.future, None
        answer, news = future.result(), []
        if not slot.ready:
            slot.ready, self._failed_starts = True, 0
            return []
        for outcome in answer:
            self._cache.take(outcome.learned, slot.known)
            if (job := slot.jobs.get(outcome.name)) is None:
                continue
            if outcome.failure is not None:
                del slot.jobs[outcome.name]
                if len(answer) > 1 and not outcome.diverged:  # Another may have had the memory.
                    self._requeue(job, suspect=True)
                    continue
            if outcome.state is not None:
                self._checkpoints.write(outcome.name, outcome.state)
                job.saved, job.suspect = time.monotonic(), False
            news.append(outcome)
        return news

    def _lose(self, slot: _WorkerSlot, loss: WorkerLostError) -> list[TaskResult]:
        self._failed_starts += not (slot.ready or loss.blameless)
        if self._failed_starts >= FAILED_STARTS * len(self._slots):
            raise RunError(f"no worker could start: {loss}") from loss
        failed = []
        for name, job in slot.jobs.items():
            if job.suspect and job.held and not loss.blameless:
                failed.append(TaskResult(name=name, done=True, failure=str(loss)))
                continue
            if job.held:
                log.info("Trial %d goes back to its checkpoint: %s.", job.task.trial, loss)
            self._requeue(job, job.suspect or (job.held and not loss.blameless))
        slot.jobs, slot.ready, slot.known = {}, False, nothing_known()
        slot.host.stop()
        slot.host.start()
        self._prepare(slot)
        return failed

    def _requeue(self, job: _Job, suspect: bool) -> None:
        job.sent, job.held, job.suspect, job.saved = False, False, suspect, time.monotonic()
        self._waiting[job.task.name] = job
