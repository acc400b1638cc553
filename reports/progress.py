"""A run's progress: a live bar on a terminal, and a plain line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn
from rich.progress import Progress as Bar

from studies.durations import format_duration
from studies.messages import log
from tuner.coordinator import Progress

PLAIN_PROGRESS_SECONDS = 15


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    live = sys.stderr.isatty()
    bar = Bar(
        BarColumn(12),
        "{task.description}",
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    task, printed = bar.add_task("starting", total=None), time.monotonic()

    def show(progress: Progress) -> None:
        nonlocal printed
        best = "no score yet" if progress.best is None else f"best {progress.best}"
        left = format_duration(max(1, progress.seconds_left))
        line = f"{progress.stage}, iteration {progress.iterations:,} | {best} | {left} left"
        if live:
            total = progress.seconds_spent + progress.seconds_left
            bar.update(
                task, description=line, completed=progress.seconds_spent, total=total, refresh=True
            )
        elif time.monotonic() - printed > PLAIN_PROGRESS_SECONDS:
            printed = time.monotonic()
            log.info("  %s", line)

    with bar if live else nullcontext():
        yield show
