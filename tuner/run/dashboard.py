"""Stock optuna-dashboard on a run's study."""

import json
import re
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from optuna.artifacts import FileSystemArtifactStore

from studies.errors import InputError
from studies.log import log
from tuner.storage.folder import RunFolder

# The dashboard has no authentication and can change trials, so no other address is offered.
LOOPBACK = "127.0.0.1"
REMOVAL = re.compile(r"DELETE /api/studies/[^/]+|POST /api/studies/[^/]+/rename")


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """The page polls, and a line for each request would bury the address."""


class Dashboard(ThreadingMixIn, WSGIServer):
    """It takes its port at once, so that a run is refused before it writes. 0 is any free one."""

    daemon_threads = True

    def __init__(self, port: int) -> None:
        try:
            super().__init__((LOOPBACK, port), _QuietHandler)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", error)
            raise InputError(
                f"port {port} cannot be used ({cause}); choose another --port"
            ) from error

    @contextmanager
    def showing(self, folder: RunFolder) -> Iterator[None]:
        with folder.storage() as storage:
            stock = optuna_dashboard.wsgi(storage, FileSystemArtifactStore(folder.artifacts))
            self.set_app(_keeping_the_study(stock))
            threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
            try:
                log.info("Dashboard at http://%s:%d/", LOOPBACK, self.server_port)
                yield
            finally:
                self.shutdown()


def _keeping_the_study(stock: WSGIApplication) -> WSGIApplication:
    def answer(request: WSGIEnvironment, begin: StartResponse) -> Iterable[bytes]:
        if not REMOVAL.fullmatch(f"{request['REQUEST_METHOD']} {request['PATH_INFO']}"):
            return stock(request, begin)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        begin("403 Forbidden", [("Content-Type", "application/json")])
        reason = "This study is the record of a run. Rename or delete the run's folder."
        return [json.dumps({"reason": reason}).encode()]

    return answer


def serve(folder: RunFolder, port: int) -> None:
    """Until interrupted."""
    folder.read_settings()
    if not folder.database.exists():
        raise InputError(f"{folder.path} has no study.db yet; start or resume its run first")
    with Dashboard(port) as dashboard, dashboard.showing(folder):
        log.info("Ctrl-C stops it.")
        while True:
            time.sleep(60)
