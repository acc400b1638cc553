"""Stock optuna-dashboard on a run's study."""

from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard

from studies.errors import InputError
from studies.messages import log
from tuner.folder import RunFolder

# The dashboard has no authentication and can delete studies, so no other address is offered.
LOOPBACK = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """The page polls, and a line for each request would bury the address."""


def serve(folder: RunFolder, port: int) -> None:
    """Serve until interrupted. Port 0 takes any free one."""
    folder.read_settings()
    if not folder.database.exists():
        raise InputError(f"{folder.path} has no study.db yet; start or resume its run first")
    with folder.storage() as storage:
        application = optuna_dashboard.wsgi(storage)
        try:
            server = make_server(LOOPBACK, port, application, _Server, _QuietHandler)
        except OSError as error:
            raise InputError(
                f"port {port} cannot be used ({error.strerror}); choose another --port"
            ) from error
        with server:
            log.info("Dashboard at http://%s:%d/ (Ctrl-C stops it)", LOOPBACK, server.server_port)
            server.serve_forever()
