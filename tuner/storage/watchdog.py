"""A time limit on each use of a PostgreSQL connection.

libpq has none for a server that acknowledges packets and never answers. Shutting the socket makes
the waiting call fail as it does when a server is gone.
"""

import socket
import threading
from contextlib import suppress
from typing import Any

from sqlalchemy import QueuePool, event

SILENCE_SECONDS = 5.0
TIMER = "watchdog"


class WatchedPool(QueuePool):
    """A connection that stays out of it for `SILENCE_SECONDS` is cut."""


@event.listens_for(WatchedPool, "connect")
@event.listens_for(WatchedPool, "checkout")
def _arm(connection: Any, record: Any, *_: object) -> None:
    _disarm(connection, record)
    record.info[TIMER] = timer = threading.Timer(SILENCE_SECONDS, _cut, [connection])
    timer.daemon = True
    timer.start()


@event.listens_for(WatchedPool, "checkin")
@event.listens_for(WatchedPool, "close")
def _disarm(connection: Any, record: Any) -> None:
    if timer := record.info.pop(TIMER, None):
        timer.cancel()


def _cut(connection: Any) -> None:
    if not connection.closed:
        with suppress(OSError), socket.socket(fileno=socket.dup(connection.fileno())) as link:
            link.shutdown(socket.SHUT_RDWR)
