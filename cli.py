"""Find, train and explain the best MMD net for a data set."""

# Each command imports what it needs when it runs, so that --help and status load no torch.

import argparse
import io
import json
import logging
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from studies.durations import format_duration, parse_duration
from studies.errors import InputError, RunError
from studies.objectives import OBJECTIVES

if TYPE_CHECKING:
    from tuner.coordinator import Progress
    from tuner.folder import RunFolder

PLAIN_PROGRESS_SECONDS = 15

log = logging.getLogger("mmd-tune")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 failed, 2 bad input, 130 interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every locale has a ±.
    arguments = build_parser().parse_args(argv)
    handler = _StandardErrorHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except (InputError, RunError, OSError) as error:
        log.error("mmd-tune: error: %s", error)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        resumable = arguments.run is run_study
        log.error("Interrupted.%s", " The same command goes on from here." * resumable)
        return 130
    finally:
        log.removeHandler(handler)
    return 0


def run_study(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    from reports.page import write_report
    from reports.text import describe_run
    from studies.budgets import Wishes
    from tuner.launch import Request, launch
    from tuner.records import Record

    words = (arguments.source.lower(), arguments.recipe, arguments.objective)
    name = "-".join(word for word in words if word not in (None, "auto", "kde"))
    request = Request(
        command=arguments.command,
        source=arguments.source,
        data=arguments.data,
        out=arguments.out or Path("runs", name),
        recipe=arguments.recipe,
        objective=arguments.objective,
        seed=arguments.seed,
        wishes=Wishes(
            trials=arguments.trials,
            iterations=arguments.iterations,
            final_iterations=arguments.final_iterations,
            seconds=arguments.time_budget,
        ),
        assignments=arguments.set,
        device=arguments.device,
        precision=arguments.precision,
    )
    with _progress_display() as show:
        folder = launch(request, show, started)
    write_report(folder, folder.report)
    print(describe_run(Record.read(folder)))
    print(f"{'report':<16}{folder.report}")
    print(f"{'next':<16}mmd-tune sample {shlex.quote(str(folder.path))} -n 100 -o samples.png")


def run_sample(arguments: argparse.Namespace) -> None:
    from reports.samples import write_samples
    from tuner.best_model import load_model

    model = load_model(_folder(arguments.folder))
    write_samples(model, arguments.count, arguments.seed, arguments.output)
    print(arguments.output)


def run_evaluate(arguments: argparse.Namespace) -> None:
    from reports.text import describe_score
    from tuner.evaluation import evaluate_run, evaluate_samples

    if not arguments.target.exists():
        raise InputError(f"{arguments.target} does not exist; give a run folder or a .npy file")
    if arguments.target.is_dir():
        folder = _folder(arguments.target)
        recipe = folder.read_settings().recipe
        score = {"recipe": recipe} | asdict(evaluate_run(folder, arguments.data))
    else:
        score = asdict(evaluate_samples(arguments.target, arguments.data))
    print(json.dumps(score) if arguments.json else describe_score(score))


def run_status(arguments: argparse.Namespace) -> None:
    from reports.text import describe_run
    from tuner.records import Record

    record = Record.read(_folder(arguments.folder))
    print(json.dumps(record.status()) if arguments.json else describe_run(record))


def run_report(arguments: argparse.Namespace) -> None:
    from reports.page import write_report

    folder = _folder(arguments.folder)
    write_report(folder, path := arguments.output or folder.report)
    print(path)


def run_dashboard(arguments: argparse.Namespace) -> None:
    from tuner.dashboard import serve

    serve(_folder(arguments.folder), arguments.port)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmd-tune", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        return subparser

    tune = command("tune", run_study, "search, promote the best trial, and write a report")
    _add_training_options(tune, "of each trial", [*OBJECTIVES])
    tune.add_argument(
        "--trials", type=_whole(1), metavar="N", help="the study's total (default 40)"
    )
    tune.add_argument(
        "--final-iterations",
        type=_whole(1),
        metavar="N",
        help="of the full run (default 1,000,000)",
    )
    tune.set_defaults(set=[])

    train = command("train", run_study, "train one model, with no search")
    _add_training_options(train, "of the model", ["kde", "fidelity"])
    train.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the recipe, such as bandwidth=0.3 or width_1=256; may be repeated",
    )
    train.set_defaults(trials=None, final_iterations=None)

    sample = command("sample", run_sample, "draw samples from a run's model")
    sample.add_argument("-n", dest="count", type=_whole(1), default=100, help="(default 100)")
    sample.add_argument(
        "-o", dest="output", type=_output(".npy", ".png"), required=True, help="a .npy or .png file"
    )
    sample.add_argument("--seed", type=_whole(0, 2**32 - 1), default=0, help="(default 0)")

    evaluate = command("evaluate", run_evaluate, "score a run or a file of samples on the test set")
    evaluate.add_argument("target", type=_path, metavar="RUN|SAMPLES")
    evaluate.add_argument("--data", metavar="PATH", help="a folder of IDX files, or a preset")

    status = command("status", run_status, "show how far a run is")
    report = command("report", run_report, "write a run's HTML report")
    report.add_argument(
        "-o", dest="output", type=_output(".html", ".htm"), help="(RUN/report.html)"
    )
    dashboard = command("dashboard", run_dashboard, "serve optuna-dashboard on loopback")
    dashboard.add_argument("--port", type=_whole(0, 65_535), default=8080, help="(default 8080)")

    for reader in (sample, status, report, dashboard):
        reader.add_argument("folder", type=_path, metavar="RUN", help="a run folder")
    for printer in (evaluate, status):
        printer.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_training_options(
    parser: argparse.ArgumentParser, whose: str, objectives: list[str]
) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        default="digits",
        metavar="SOURCE",
        help="mnist, or digits (the default: a demonstration with smaller budgets)",
    )
    parser.add_argument(
        "--data", type=_path, metavar="PATH", help="the folder of MNIST's files (else downloaded)"
    )
    parser.add_argument(
        "--out",
        type=_path,
        metavar="RUN",
        required=parser.prog.endswith("train"),
        help="the run folder; the same command on the same folder resumes",
    )
    parser.add_argument(
        "--recipe", type=str.lower, choices=("auto", "paper", "data", "code"), help="(default auto)"
    )
    parser.add_argument(
        "--objective",
        type=str.lower,
        choices=objectives,
        help="kde (the default) is the published score; fidelity asks for sharp, varied samples",
    )
    parser.add_argument(
        "--iterations", type=_whole(1), metavar="N", help=f"{whose} (default 50,000)"
    )
    parser.add_argument(
        "--time-budget",
        type=_duration,
        metavar="TIME",
        help="wall time of the whole run, such as 90s or 10m; counts not given follow from it",
    )
    parser.add_argument(
        "--device", type=str.lower, default="auto", help="auto, cpu, cuda or cuda:N"
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "float32", "bfloat16"),
        default="auto",
        help="of large nets' matmuls (default: the faster, by a probe)",
    )
    parser.add_argument("--seed", type=_whole(0, 2**32 - 1), help="(default 0)")


def _whole(low: int, high: int = 10**9) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = re.sub(r"[,_](?=\d{3}(?!\d))", "", text)
        if not (digits.isdecimal() and low <= int(digits) <= high):
            raise argparse.ArgumentTypeError(
                f"needs a whole number from {low} to {high:,}, got {text}"
            )
        return int(digits)

    return parse


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _output(*suffixes: str) -> Callable[[str], Path]:
    def parse(text: str) -> Path:
        path = _path(text)
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise argparse.ArgumentTypeError(f"needs a {' or '.join(suffixes)} file, got {text}")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist; make it")
        return path

    return parse


def _folder(path: Path) -> "RunFolder":
    from tuner.folder import RunFolder

    return RunFolder(path)


class _StandardErrorHandler(logging.Handler):
    """Looks standard error up anew each time: the live display swaps it, to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def _progress_display() -> Iterator[Callable[["Progress"], None]]:
    """A live bar on a terminal, and a plain line now and then elsewhere."""
    from rich.console import Console
    from rich.progress import BarColumn
    from rich.progress import Progress as Bar

    live = sys.stderr.isatty()
    bar = Bar(
        BarColumn(12),
        "{task.description}",
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    task, printed = bar.add_task("starting", total=None), time.monotonic()

    def show(progress: "Progress") -> None:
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


if __name__ == "__main__":
    sys.exit(main())
