"""A run's progress: a live table of trials on a terminal, and else a plain line at times."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from optuna.trial import FrozenTrial, TrialState
from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from reports.terminal.text import format_value
from studies.config.objectives import describe
from studies.durations import format_duration
from studies.log import log
from tuner.ranking import last_values, rung_values
from tuner.run.coordinator import Progress
from tuner.run.search_loop import STAGE as SEARCH
from tuner.storage.checkpoints import of_full_run, of_trial
from tuner.storage.records import SECONDS, STATE_NAMES

PLAIN_PROGRESS_SECONDS = 15
MOST_ROWS = 10
TITLES = ("trial", "state", "iteration", "validation", "time", "bandwidth", "widths")
WIDE = 80  # Characters, below which the parameters are left out.
STYLES = {TrialState.RUNNING: "cyan", TrialState.PRUNED: "dim", TrialState.FAIL: "red"}


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    console, printed = Console(stderr=True, markup=False, highlight=False), time.monotonic()

    def say(progress: Progress) -> None:
        nonlocal printed
        if time.monotonic() - printed > PLAIN_PROGRESS_SECONDS:
            printed = time.monotonic()
            log.info("  %s", _line(progress))

    def draw(progress: Progress) -> None:
        total = progress.seconds_spent + progress.seconds_left
        footer = Table.grid(padding=(0, 1))
        footer.add_row(ProgressBar(total, progress.seconds_spent, width=12), _line(progress))
        rows = max(1, min(MOST_ROWS, console.height - 6))
        live.update(Group("", _table(progress, rows, console.width), footer), refresh=True)

    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield say
        return
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield draw


def _line(progress: Progress) -> str:
    done = sum(trial.state.is_finished() for trial in progress.trials)
    total = max(len(progress.trials), progress.settings.budget.trials)
    iterations = [0, *progress.iterations.values()][-1]
    stage = f"{progress.stage}, iteration {iterations:,}"
    if progress.stage == SEARCH:
        stage = f"{done:,} of {total:,} trials done"
    best = "no score yet" if progress.best is None else f"best {progress.best}"
    return f"{stage} | {best} | {format_duration(max(1, progress.seconds_left))} left"


def _table(progress: Progress, rows: int, width: int) -> Table:
    """The best trial, those that are running, and the latest of the rest."""

    def urgency(trial: FrozenTrial) -> tuple[bool, bool, int]:
        return trial.number == progress.best_trial, trial.state == TrialState.RUNNING, trial.number

    table = Table(box=None, pad_edge=False)
    titles = TITLES if width >= WIDE else TITLES[:5]
    for title in titles:
        table.add_column(title, justify="left" if title == "state" else "right", no_wrap=True)
    for trial in sorted(sorted(progress.trials, key=urgency)[-rows:], key=lambda t: t.number):
        number, best = trial.number, trial.number == progress.best_trial
        reached = [progress.iterations.get(name(number), 0) for name in (of_trial, of_full_run)]
        values, parameters = last_values(trial), progress.settings.parameters | trial.params
        cells = (
            number,
            "full run" if reached[1] else "best" if best else STATE_NAMES[trial.state],
            f"{max(*reached, *rung_values(trial)):,}",
            describe(progress.settings.objective, values) if values else "",
            format_duration(trial.user_attrs[SECONDS]) if SECONDS in trial.user_attrs else "",
            format_value(parameters.get("bandwidth", "")),
            "-".join(str(one) for name, one in parameters.items() if name.startswith("width_")),
        )
        table.add_row(
            *(Text(str(cell)) for cell in cells[: len(titles)]),
            style="bold" if best else STYLES.get(trial.state),
        )
    return table
