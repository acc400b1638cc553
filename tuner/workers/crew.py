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

from mmd.training_set import Key
from studies.durations import format_duration
from studies.errors import RunError
from studies.messages import log
from tuner.checkpoints import Checkpoints
from tuner.workers.hosts import Host, InProcess, LostError, Team
from tuner.workers.library import Library, nothing_known
from tuner.workers.messages import Brief, Measurement, Order, Outcome, Rows, Task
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
class _Seat:
    host: Host
    future: futures.Future[Any] | None = None
    ready: bool = False
    silence: float = 0.0
    jobs: dict[str, _Job] = field(default_factory=dict)
    known: deque[Key] = field(default_factory=nothing_known)

    def takes(self, suspect: bool) -> bool:
        if not self.ready or len(self.jobs) >= self.host.lanes:
            return False
        return not (self.jobs and (suspect or any(job.suspect for job in self.jobs.values())))


class Crew:
    def __init__(self, team: Team, rows: Rows, brief: Brief, checkpoints: Checkpoints) -> None:
        self.team = team
        self.patience = math.inf
        """Seconds of silence after which a worker counts as hung."""
        self.demand = len(team.hosts)
        """How many states there are still to train. The last ones get the idle hosts' cores."""
        self._rows, self._brief, self._checkpoints = team.share(rows), brief, checkpoints
        self._seats = [_Seat(host) for host in team.hosts]
        self._waiting: dict[str, _Job] = {}
        self._library = Library()
        self._failed_starts, self._unstaffed = 0, 0.0
        for seat in self._seats:
            self._prepare(seat)

    @property
    def has_room(self) -> bool:
        return not self._waiting and any(seat.takes(False) for seat in self._seats)

    @property
    def threads(self) -> int:
        busy = min(len(self._seats), max(1, self.demand))
        return max(self.team.hosts[0].threads, self.team.cores // busy)

    def measure(self) -> Measurement:
        measurement: Measurement = self.ask(Worker.measure)
        self._brief = replace(self._brief, arithmetic=measurement.arithmetic)
        return measurement

    def give(self, task: Task) -> None:
        """A state's next task. Its worker holds it until it fails or is released."""
        now = time.monotonic()
        for seat in self._seats:
            if job := seat.jobs.get(task.name):
                job.task, job.given, job.sent = task, now, False
                return
        self._waiting[task.name] = _Job(task, given=now, saved=now)
        self._place()

    def release(self, name: str) -> None:
        for jobs in (self._waiting, *(seat.jobs for seat in self._seats)):
            jobs.pop(name, None)

    def dispatch(self, only_full: bool = False) -> None:
        """Start a turn wherever there is work and none is under way."""
        self._place()
        for seat in self._seats:
            if seat.jobs and seat.future is None and not (only_full and seat.takes(False)):
                seconds = TICK_SECONDS if isinstance(seat.host, InProcess) else TURN_SECONDS
                self._turn(seat, seconds, time.monotonic() - CHECKPOINT_SECONDS)

    def step(self) -> list[Outcome]:
        """Wait a moment for news. Each task that is `done` needs a `give` or a `release` next."""
        self.dispatch()
        waited = self._wait()
        outcomes = []
        for seat in self._seats:
            if seat.future is None:
                continue
            try:
                if self._answered(seat, waited):
                    outcomes += self._receive(seat)
            except LostError as loss:
                outcomes += self._lose(seat, loss)
        self._unstaffed = 0 if any(seat.ready for seat in self._seats) else self._unstaffed + waited
        if self._unstaffed - waited <= WAITING_SECONDS < self._unstaffed:
            log.info("Waiting for a worker to start.")
        return outcomes

    def ask(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call a method of any one worker, while none has a task."""
        for last in (False, True):
            while not (idle := [s for s in self._seats if s.ready and s.future is None]):
                self.step()
            seat = idle[0]
            seat.future, seat.silence = seat.host.call(method, *arguments), 0
            try:
                while not self._answered(seat, self._wait(seat)):
                    pass
                future, seat.future = seat.future, None
                return future.result()
            except LostError as loss:
                if last:
                    raise RunError(f"the run cannot go on: {loss}") from loss
                self._lose(seat, loss)
        raise AssertionError

    def keep_one(self) -> None:
        """Let all workers but one go, once there is only one state left to train."""
        self._seats.sort(key=lambda seat: not seat.ready)
        while len(self._seats) > 1:
            self._seats.pop().host.stop()

    def save(self) -> None:
        """Checkpoint every state whose worker answers in time. Nothing can be trained after it."""
        end = time.monotonic() + SAVING_SECONDS
        seats = {id(seat): seat for seat in self._seats if seat.jobs}
        asked: set[int] = set()
        while seats and time.monotonic() < end:
            for key, seat in [*seats.items()]:
                if seat.future is not None and not seat.future.done():
                    continue
                try:
                    if seat.future is not None:
                        self._receive(seat)
                except LostError:
                    asked.add(key)
                if key in asked:
                    del seats[key]
                else:
                    asked.add(key)
                    seat.jobs = {name: job for name, job in seat.jobs.items() if job.held}
                    self._turn(seat, 0, math.inf)
            self._wait(*seats.values())

    def _prepare(self, seat: _Seat) -> None:
        seat.future = seat.host.call(Worker.prepare, self._rows, self._brief, self.threads)

    def _place(self) -> None:
        for name, job in [*self._waiting.items()]:
            if seats := [seat for seat in self._seats if seat.takes(job.suspect)]:
                min(seats, key=lambda seat: len(seat.jobs)).jobs[name] = self._waiting.pop(name)

    def _turn(self, seat: _Seat, seconds: float, stale: float) -> None:
        """States that were last saved before `stale` come back with it."""
        orders = {}
        for name, job in seat.jobs.items():
            left = max(1e-3, job.task.seconds - (time.monotonic() - job.given))
            orders[name] = Order(
                task=None if job.sent else replace(job.task, seconds=left),
                state=None if job.held else self._checkpoints.read(name),
                save=job.saved < stale,
                lent={} if job.sent else self._library.lend(job.task.recipe, seat.known),
            )
            job.sent = job.held = True
        seat.silence = 0
        seat.future = seat.host.call(Worker.turn, orders, seconds, self.threads)

    def _wait(self, *seats: _Seat) -> float:
        """Returns the seconds waited, but not those for which this process was suspended."""
        started = time.monotonic()
        pending = [seat.future for seat in seats or self._seats if seat.future is not None]
        futures.wait(pending, TICK_SECONDS, futures.FIRST_COMPLETED)
        return min(time.monotonic() - started, 2 * TICK_SECONDS)

    def _answered(self, seat: _Seat, waited: float) -> bool:
        assert seat.future is not None
        seat.silence += waited
        compiles = seat.host.device != "cpu" and any(j.task.expected for j in seat.jobs.values())
        patience = self.patience * (1 + any(job.suspect for job in seat.jobs.values()))
        if seat.future.done():
            return True
        if seat.ready and seat.silence > patience + COMPILING_SECONDS * compiles:
            raise LostError(f"it hung: its worker was silent for {format_duration(seat.silence)}")
        return False

    def _receive(self, seat: _Seat) -> list[Outcome]:
        assert seat.future is not None
        future, seat.future = seat.future, None
        answer, news = future.result(), []
        if not seat.ready:
            seat.ready, self._failed_starts = True, 0
            return []
        for outcome in answer:
            self._library.take(outcome.learned, seat.known)
            if (job := seat.jobs.get(outcome.name)) is None:
                continue
            if outcome.failure is not None:
                del seat.jobs[outcome.name]
                if len(answer) > 1 and not outcome.diverged:  # Another may have had the memory.
                    self._requeue(job, suspect=True)
                    continue
            if outcome.state is not None:
                self._checkpoints.write(outcome.name, outcome.state)
                job.saved, job.suspect = time.monotonic(), False
            news.append(outcome)
        return news

    def _lose(self, seat: _Seat, loss: LostError) -> list[Outcome]:
        self._failed_starts += not (seat.ready or loss.blameless)
        if self._failed_starts >= FAILED_STARTS * len(self._seats):
            raise RunError(f"no worker could start: {loss}") from loss
        failed = []
        for name, job in seat.jobs.items():
            if job.suspect and job.held and not loss.blameless:
                failed.append(Outcome(name=name, done=True, failure=str(loss)))
                continue
            if job.held:
                log.info("Trial %d goes back to its checkpoint: %s.", job.task.trial, loss)
            self._requeue(job, job.suspect or (job.held and not loss.blameless))
        seat.jobs, seat.ready, seat.known = {}, False, nothing_known()
        seat.host.stop()
        seat.host.start()
        self._prepare(seat)
        return failed

    def _requeue(self, job: _Job, suspect: bool) -> None:
        job.sent, job.held, job.suspect, job.saved = False, False, suspect, time.monotonic()
        self._waiting[job.task.name] = job
