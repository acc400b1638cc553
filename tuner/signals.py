"""Ctrl-C and SIGTERM, put off until the run has been saved."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOPS = (signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 1.0  # A wrapper such as `timeout` passes one signal on twice.


class StoppedError(Exception):
    """The run has been saved after a signal, and goes no further."""


@contextmanager
def deferring_stops() -> Iterator[Callable[[], bool]]:
    """Gives whether a signal has come. It takes effect on leaving, and a second one at once."""
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in STOPS if main}
    usual = {number: one for number, one in usual.items() if one not in (None, signal.SIG_IGN)}
    received: list[tuple[int, float]] = []

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, frame: FrameType | None) -> None:
        if not received:
            received.append((number, time.monotonic()))
        elif time.monotonic() - received[0][1] > ECHO_SECONDS:
            restore()
            signal.raise_signal(number)

    for number in usual:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    except StoppedError:
        restore()
        signal.raise_signal(received[0][0])
        raise KeyboardInterrupt from None  # The user's own handler has returned.
    finally:
        restore()
    if received:
        signal.raise_signal(received[0][0])
