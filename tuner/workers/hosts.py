"""A host keeps one worker, and runs calls on it one at a time. The simplest is this process."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from studies.errors import InputError, summarise
from tuner.workers.messages import SharedData
from tuner.workers.streams import STREAMS
from tuner.workers.worker import Worker


class WorkerLostError(Exception):
    """A worker has died, hung or raised what it should not, and must be started again."""

    def __init__(self, reason: str, blameless: bool = False) -> None:
        super().__init__(reason)
        self.blameless = blameless
        """Whether the cause is known to lie outside the trials that it held."""


def answer(call: Callable[[], Any]) -> Any:
    """Its result or its error, as a worker in another process sends them."""
    try:
        return call()
    except InputError as error:
        return error
    except Exception as error:
        return WorkerLostError(summarise(error))


class Host(ABC):
    def __init__(self, device: str, streams: int, threads: int) -> None:
        self.device = device
        self.streams = streams
        """Trials that it takes at once."""
        self.threads = threads
        """Its share of the cores, while all hosts are busy."""

    @abstractmethod
    def start(self) -> None:
        """Begin to start a new worker, without waiting for it."""

    @abstractmethod
    def call(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Of a method of `Worker`. It fails with `WorkerLostError` or `InputError`."""

    @abstractmethod
    def stop(self) -> None:
        """End the worker at once, if there is one."""


@dataclass(frozen=True, kw_only=True)
class WorkerAllocation:
    hosts: Sequence[Host]
    share: Callable[[SharedData], object]
    """Gives what to send in place of the rows. It arrives as the rows."""
    cores: int
    """Of this machine, which idle hosts leave to busy ones. A cluster has none."""
    gpus: int = 0
    place: str
    """In words."""

    @property
    def workers(self) -> int:
        return sum(host.streams for host in self.hosts)

    @property
    def gain(self) -> float:
        """Over one worker. Four on one GPU go about twice as fast as one after another."""
        if self.gpus:
            return self.gpus * math.sqrt(min(self.workers / self.gpus, STREAMS["cuda"]))
        return len(self.hosts) / self.crowding

    @property
    def crowding(self) -> float:
        """Processes to a core, where there are more of them than of cores."""
        return max(1, len(self.hosts) / self.cores) if self.cores else 1


class InProcess(Host):
    """It starts at once and is easy to debug, but a hang or a crash in it is the whole run's."""

    def start(self) -> None:
        self._worker: Worker | None = Worker(self.device)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(method(self._worker, *arguments))
        return future

    def stop(self) -> None:
        self._worker = None
