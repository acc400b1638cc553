"""Workers in processes of this machine.

Each is one of joblib's loky processes, which start afresh (safe after CUDA), import no main script
(safe in a notebook) and take closures. They are not loky's pool, in which one death breaks all
workers, and a worker that grows by 300 MB is replaced along with its training states.
"""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import get_context, resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import joblib
import psutil
from cloudpickle import dumps, loads

from studies.errors import InputError, RunError
from tuner.signals import STOPS
from tuner.workers.hosts import Host, WorkerLostError, answer
from tuner.workers.messages import SharedData
from tuner.workers.worker import Worker

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
ORPHAN_SECONDS = 0.25
NAMELESS = sys.platform == "linux"


class Process(Host):
    _process: Any = None

    def start(self) -> None:
        context: Any = get_context("loky")  # Importing joblib has registered it.
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve,
            args=(theirs, self.device, os.getpid()),
            env=dict.fromkeys(THREAD_VARIABLES, str(self.threads)),
        )
        with _deaf_children(), theirs:
            self._process.start()
        self._caller = ThreadPoolExecutor(1)

    def call(self, method: Callable[..., Any], *arguments: Any) -> Future[Any]:
        try:
            request = dumps((method, arguments))
        except Exception as error:  # Pickling raises whatever the object does.
            raise InputError(
                f"your own parts cannot be sent to a worker ({error}); give workers=0"
            ) from error
        return self._caller.submit(_exchange, self._process, self._pipe, request)

    def stop(self) -> None:
        if (process := self._process) is not None:
            self._process = None
            if process.pid is not None:
                with suppress(psutil.NoSuchProcess):  # Such as the compiler's.
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(process.pid).kill()
                process.join()
                self._caller.shutdown()
            self._pipe.close()


@contextmanager
def shared_file() -> Iterator[Callable[[SharedData], object]]:
    """Rows go into one file, which all workers map.

    On Linux it has no name, so that not even a kill leaves a user's data behind.
    """
    with ExitStack() as stack:
        if NAMELESS:
            file = stack.enter_context(tempfile.TemporaryFile())
            path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        else:  # Windows lets nobody open a temporary file while its maker has it open.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            path = str(Path(folder, "rows"))

        def share(rows: SharedData) -> object:
            try:
                joblib.dump(rows, path)
            except OSError as error:
                raise RunError(
                    f"the workers' data cannot be written to {tempfile.gettempdir()} "
                    f"({error.strerror or error}); make room there, or set TMPDIR"
                ) from error
            return _Mapped(path)

        yield share


class _Mapped:
    def __init__(self, path: str) -> None:
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return joblib.load, (self._path, "r")


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Ctrl-C reaches a whole process group, but workers must live on to hand their states over."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it unblocks these signals.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _exchange(process: Any, pipe: Connection, request: bytes) -> Any:
    try:
        pipe.send_bytes(request)
        result = loads(pipe.recv_bytes())
    except (EOFError, OSError):
        process.join(1)
        raise WorkerLostError(_cause_of_death(process.exitcode)) from None
    if isinstance(result, Exception):
        raise result
    return result


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return f"its worker exited with status {status}"
    hint = ", as happens when memory runs out" * (status == -signal.SIGKILL)
    return f"its worker was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def _serve(pipe: Connection, device: str, parent: int) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    with suppress(OSError):  # Where memory runs out, Linux then ends this and not the coordinator.
        Path("/proc/self/oom_score_adj").write_text("1000")
    worker = Worker(device)

    def obey(request: bytes) -> Any:
        method, arguments = loads(request)
        return method(worker, *arguments)

    with suppress(EOFError, OSError):
        while True:
            pipe.send_bytes(dumps(answer(partial(obey, pipe.recv_bytes()))))


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(ORPHAN_SECONDS)
    os._exit(1)
