"""Workers as actors on a Ray cluster, which shares no file with the coordinator."""

import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
import setproctitle

from studies.errors import InputError, summarise
from tuner.workers.hosts import Host, WorkerLostError, answer
from tuner.workers.worker import Worker

ROOT = Path(__file__).parents[2]
PACKAGES = ("mmd", "studies", "tuner")
NODE_DEATH = "node has died"
REASON_LENGTH = 300
KNOCK_SECONDS = 10


class _Actor:
    def __init__(self, device: str) -> None:
        self._worker = Worker(device)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return answer(lambda: method(self._worker, *arguments))


class Actor(Host):
    _actor: Any = None

    def __init__(self, device: str, streams: int, threads: int, gpus: float) -> None:
        super().__init__(device, streams, threads)
        # With retries, a call fails only once Ray knows whether the actor or its node has died.
        self._class = ray.remote(num_cpus=threads, num_gpus=gpus, max_task_retries=-1)(_Actor)

    def start(self) -> None:
        self._actor = self._class.remote(self.device)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()

        def relay(answer: Future[Any]) -> None:
            if (error := answer.exception()) is not None:
                future.set_exception(_loss(error))
            elif isinstance(result := answer.result(), Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

        self._actor.call.remote(method, *arguments).future().add_done_callback(relay)
        return future

    def stop(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None


@contextmanager
def connected(address: str) -> Iterator[list[dict[str, float]]]:
    """Gives each live node's resources. Our code travels there, so that both sides agree."""
    if ray.is_initialized():
        raise InputError("this process is connected to Ray already; call ray.shutdown() first")
    title, on_terminate = setproctitle.getproctitle(), signal.getsignal(signal.SIGTERM)
    # Ray records its driver's command line, and ours may hold a database's password.
    setproctitle.setproctitle("mmd-tune")
    try:
        _knock(address)
        ray.init(
            address,
            runtime_env={"py_modules": [str(ROOT / name) for name in PACKAGES]},
            logging_level=logging.ERROR,
            log_to_driver=False,  # It would write to standard output, which is for results.
        )
    except (OSError, ValueError, ImportError, RuntimeError) as error:
        raise InputError(
            f"no Ray cluster answers at {address} ({summarise(error)}); give --ray the address "
            "that `ray start` printed, on one of the cluster's machines"
        ) from error
    finally:
        setproctitle.setproctitle(title)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own would exit without saving.
    try:
        yield [node["Resources"] for node in ray.nodes() if node["Alive"]]
    finally:
        ray.shutdown()


def share(rows: object) -> object:
    """Each node gets one copy, which its workers map."""
    return ray.put(rows)


def _knock(address: str) -> None:
    """Ray would try a dead address for many minutes, and would start a cluster for some words."""
    if address != "auto":
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.port is None:
            raise ValueError("it has no port")
        socket.create_connection((parts.hostname, parts.port), KNOCK_SECONDS).close()


def _loss(error: BaseException) -> WorkerLostError:
    if getattr(error, "preempted", False) or NODE_DEATH in str(error):
        return WorkerLostError("its node was lost", blameless=True)
    detail = str(error).strip().splitlines()[-1][:REASON_LENGTH]
    return WorkerLostError(f"its worker was lost: {detail}")
