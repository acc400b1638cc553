"""What a run says as it goes, on standard error."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

PASSWORD = re.compile(r"(://?[^\s:/@]*:)\S+(?=@)|([?&]password=)[^\s&]+")

log = logging.getLogger("mmd-tune")


class _StandardErrorHandler(logging.Handler):
    """Looks standard error up anew each time: the live display swaps it, to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(BrokenPipeError):  # A run outlives the reader of its messages.
            print(printable(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def logging_to_stderr(verbose: bool = True) -> Iterator[None]:
    handler, level = _StandardErrorHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if verbose else logging.WARNING)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def printable(text: str) -> str:
    """Without a URL's password, or control characters by which a name could steer a terminal."""
    text = PASSWORD.sub("\\1\\2***", text)
    return "".join(one if one.isprintable() or one == "\n" else " " for one in text)
