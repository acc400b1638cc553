"""Find, train and explain the best MMD net for a data set."""

# Each command imports what it needs when it runs, so that --help and status load no torch.

import argparse
import contextlib
import io
import json
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from reports.experiments import EXPERIMENTS, reproduce
from studies.config.budgets import BudgetRequest
from studies.config.objectives import OBJECTIVES
from studies.config.settings import BUILT_IN, RECIPE_NOTES, data_name
from studies.durations import parse_duration
from studies.errors import InputError, RunError
from studies.log import log, logging_to_stderr, printable

if TYPE_CHECKING:
    from tuner.storage.folder import RunFolder

READING: dict[str, dict[str, Any]] = {
    "validation": {"metavar": "PATH", "help": "held-out data that steers (else a tenth)"},
    "test": {"metavar": "PATH", "help": "held-out data for the final score (else a tenth)"},
    "label": {
        "metavar": "COLUMN",
        "nargs": "?",
        "const": "label",
        "help": "classes for sample --where: a column, or a name for the classes of images",
    },
    "image_size": {"metavar": "SIZE", "help": "64 or 48x64 (default: as they are, or shrunk)"},
    "part": {"metavar": "NAME", "help": "a workbook's sheet, or an array in an .npz file"},
    "header": {"metavar": "LINE", "type": int, "help": "of the columns' names, or 0 for none"},
    "encoding": {"help": "of a text file that is not Unicode, such as cp1252"},
    "decimal": {"choices": (".", ","), "metavar": "MARK", "help": ". or , where 1,234 is unclear"},
    "date_order": {"choices": ("dmy", "mdy", "ymd"), "help": "where 01/02/2024 is unclear"},
    "column": {
        "metavar": "NAME=KIND",
        "action": "append",
        "help": "what a column is, such as category, number or identifier; may be repeated",
    },
    "group": {
        "metavar": "COLUMN",
        "help": "whose a row is, or none (default: an identifier that repeats)",
    },
    "min_people": {
        "metavar": "N",
        "type": int,
        "help": "that must share a value for it to be kept (default 5); 1 for data of no people",
    },
    "real_images": {
        "action": argparse.BooleanOptionalAction,
        "help": "store and show training images (default: if they are from image files)",
    },
}
MACHINE: dict[str, dict[str, Any]] = {
    "device": {
        "type": str.lower,
        "default": "auto",
        "help": "auto, cpu, cuda (all GPUs) or cuda:N",
    },
    "precision": {
        "choices": ("auto", "float32", "bfloat16"),
        "default": "auto",
        "help": "of large nets' matmuls (default: the faster, by a probe)",
    },
    "workers": {
        "type": int,
        "metavar": "N",
        "help": "trials at once (default: the fastest); 1 repeats exactly, 0 starts no process",
    },
    "ray": {"metavar": "ADDRESS", "help": "train on this Ray cluster"},
    "storage": {"metavar": "URL", "help": "keep the study in PostgreSQL too, for a team"},
}
PORT = 8080
PRESET_NAMES = (*BUILT_IN, "faces")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 failed, 2 bad input, 130 interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every locale has a ±.
    arguments = build_parser().parse_args(argv)
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with logging_to_stderr():
        try:
            arguments.run(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # Its reader has all that it wants, as `head` has.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, RunError, OSError) as error:
            log.error("mmd-tune: error: %s", error)
            return 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            resumable = arguments.run in (run_study, run_promote)
            log.error("Interrupted.%s", " The same command goes on from here." * resumable)
            return 130
        finally:
            signal.signal(signal.SIGTERM, usual)
    return 0


def run_study(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    _refuse_source_as_label(arguments)
    words = (_stem(arguments), arguments.recipe, arguments.objective)
    name = "-".join(word for word in words if word not in (None, "auto", "kde"))
    _launch(
        arguments,
        _folder(arguments.out or Path("runs", name)),
        started,
        BudgetRequest(
            trials=arguments.trials,
            iterations=arguments.iterations,
            final_iterations=arguments.final_iterations,
            seconds=arguments.time_budget,
        ),
        command=arguments.command,
        source=arguments.source,
        recipe=arguments.recipe,
        objective=arguments.objective,
        seed=arguments.seed,
        reading=_reading(arguments),
        assignments=arguments.set,
    )


def run_promote(arguments: argparse.Namespace) -> None:
    started, requested = (
        time.monotonic(),
        BudgetRequest(final_iterations=arguments.final_iterations),
    )
    (folder := _folder(arguments.folder)).read_settings()
    _launch(arguments, folder, started, requested, promote=arguments.trial)


def _launch(
    arguments: argparse.Namespace,
    folder: "RunFolder",
    started: float,
    requested: BudgetRequest,
    **rest: Any,
) -> None:
    folder.refuse_if_live()  # At once, before torch is loaded.
    from reports.analysis.run_view import RunView
    from reports.page import write_page
    from reports.terminal.progress import progress_display
    from reports.terminal.text import describe_run
    from tuner.request import Request
    from tuner.run.launch import launch

    where = {name: getattr(arguments, name) for name in ("data", *MACHINE)}
    if arguments.dashboard or arguments.port is not None:
        where["dashboard"] = PORT if arguments.port is None else arguments.port
    try:
        with progress_display() as show:
            launch(Request(out=folder.path, requested=requested, **where, **rest), show, started)
    except (KeyboardInterrupt, RunError):
        with contextlib.suppress(InputError, RunError, OSError):  # As when the disk is full.
            log.info("A report of the run so far is in %s.", write_page(RunView.read(folder.path)))
        raise
    write_page(view := RunView.read(folder.path))
    print(describe_run(view))


def run_init(arguments: argparse.Namespace) -> None:
    from tuner.init_file import write_study_file
    from tuner.request import Request

    path, reading = arguments.output or Path(f"{_stem(arguments)}.toml"), _reading(arguments)
    write_study_file(
        Request(source=arguments.source, data=arguments.data, reading=reading, out=path)
    )
    print(path)


def run_sample(arguments: argparse.Namespace) -> None:
    from reports.samples import write_samples
    from tuner.conditions import parse_where
    from tuner.storage.best_model import load_synthesiser

    model = load_synthesiser(_folder(arguments.folder))
    where = parse_where(model.schema, arguments.where)
    write_samples(model, arguments.count, arguments.seed, arguments.output, where, arguments.plain)
    print(arguments.output)


def run_export(arguments: argparse.Namespace) -> None:
    from tuner.storage.best_model import load_synthesiser

    folder = _folder(arguments.folder)
    load_synthesiser(folder).export(path := arguments.output or folder.path / "generator.pt2")
    print(path)


def run_evaluate(arguments: argparse.Namespace) -> None:
    from reports.terminal.text import describe_score
    from tuner.evaluation.final_score import evaluate_run, evaluate_samples

    if not arguments.target.exists():
        raise InputError(
            f"{arguments.target} does not exist; give a run folder or a file of samples"
        )
    score: dict[str, Any]
    if arguments.target.is_dir():
        folder = _folder(arguments.target)
        recipe = folder.read_settings().recipe
        score = {"recipe": recipe} | evaluate_run(folder, arguments.data).measures()
    else:
        score = evaluate_samples(arguments.target, arguments.data).measures()
    print(json.dumps(score) if arguments.json else describe_score(score))


def run_compare(arguments: argparse.Namespace) -> None:
    from reports.comparison import compare, describe_comparison
    from studies.data.read_options import ReadOptions

    reading = ReadOptions(**_reading(arguments))
    result = compare(arguments.a, arguments.b, reading, arguments.permutations, arguments.seed)
    print(json.dumps(result) if arguments.json else describe_comparison(result))


def run_reproduce(arguments: argparse.Namespace) -> None:
    started = time.monotonic()
    options = {name: getattr(arguments, name) for name in ("data", "device", "seed")}
    print(reproduce(arguments.name, arguments.out, arguments.time_budget, started, **options))


def run_status(arguments: argparse.Namespace) -> None:
    from reports.analysis.run_view import RunView
    from reports.terminal.text import describe_run
    from tuner.storage.records import Record

    if arguments.json:
        print(json.dumps(Record.read(_folder(arguments.folder)).status()))
    else:
        print(describe_run(RunView.read(arguments.folder)))


def run_report(arguments: argparse.Namespace) -> None:
    from reports.page import write_report
    from reports.side_by_side import write_comparison

    (first, *others), output = arguments.folders, arguments.output
    if not others:
        shown = {"real_rows": arguments.real_rows, "real_images": not arguments.no_real_images}
        print(write_report(first, output, data=arguments.data, **shown))
    elif arguments.data or arguments.real_rows:
        raise InputError("--data and --real-rows are for the report of one run; give one")
    else:
        print(write_comparison(arguments.folders, output or "comparison.html"))


def run_dashboard(arguments: argparse.Namespace) -> None:
    from tuner.run.dashboard import serve

    serve(_folder(arguments.folder), arguments.port)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It repeats arguments, and one may hold a password.


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mmd-tune", description=__doc__)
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

    promote = command("promote", run_promote, "give a trial of your choice the full run")
    promote.add_argument(
        "--trial", type=_whole(0), metavar="N", required=True, help="its number, from 0"
    )
    promote.add_argument(
        "--final-iterations",
        type=_whole(1),
        metavar="N",
        help="(default: as far as the study's own full run)",
    )
    promote.add_argument("--data", type=_path, metavar="PATH", help="if the run's data has moved")
    _add_machine_options(promote)

    init = command("init", run_init, "write a commented study file for a data set")
    init.add_argument("source", metavar="DATA", help="a table, an array, a folder or a preset")
    init.add_argument("-o", dest="output", type=_output(".toml"), help="(default: DATA.toml)")
    _add_data_options(init)

    sample = command("sample", run_sample, "draw samples from a run's model")
    sample.add_argument("-n", dest="count", type=_whole(1), default=100, help="(default 100)")
    sample.add_argument(
        "-o",
        dest="output",
        type=_output(),
        required=True,
        help=".csv, .tsv, .parquet or .xlsx for tables; .npy; .png or a new folder for images",
    )
    sample.add_argument(
        "--where",
        action="append",
        default=[],
        type=_condition,
        metavar="COLUMN=VALUE",
        help="only samples of this class, or with this value; may be repeated",
    )
    sample.add_argument(
        "--plain",
        action="store_true",
        help="UTF-8, commas, bare numbers and ISO dates, whatever the data's file had",
    )

    export = command("export", run_export, "write a generator that runs with torch alone")
    export.add_argument("-o", dest="output", type=_output(".pt2"), help="(RUN/generator.pt2)")

    evaluate = command("evaluate", run_evaluate, "score a run or a file of samples on the test set")
    evaluate.add_argument("target", type=_path, metavar="RUN|SAMPLES")
    evaluate.add_argument("--data", metavar="PATH", help="the data, its study file, or a preset")

    compare = command("compare", run_compare, "test whether two samples share a distribution")
    compare.add_argument("a", metavar="A", help="anything that tune reads")
    compare.add_argument("b", metavar="B", help="data of the same kind")
    compare.add_argument(
        "--permutations", type=_whole(19, 9_999), default=999, metavar="N", help="(default 999)"
    )
    for name in [
        name for name in READING if name not in ("validation", "test", "label", "real_images")
    ]:
        compare.add_argument("--" + name.replace("_", "-"), **READING[name])

    papers = command("reproduce", run_reproduce, "run an experiment of the papers")
    papers.add_argument("name", type=str.lower, choices=EXPERIMENTS)
    papers.add_argument(
        "--out", type=_path, default=Path("runs/papers"), metavar="DIR", help="(runs/papers)"
    )
    papers.add_argument(
        "--time-budget", type=_duration, metavar="TIME", help="(default: a few minutes at most)"
    )
    papers.add_argument("--data", type=_path, metavar="PATH", help="MNIST's folder, or faces")
    papers.add_argument("--device", type=str.lower, default="auto", help="auto, cpu or cuda")

    status = command("status", run_status, "show how far a run is")
    report = command("report", run_report, "write a run's HTML report, or compare several runs")
    report.add_argument("folders", nargs="+", type=_path, metavar="RUN", help="a run folder")
    report.add_argument(
        "-o",
        dest="output",
        type=_output(".html", ".htm"),
        help="(RUN/report.html, or comparison.html for several)",
    )
    report.add_argument("--data", metavar="PATH", help="if the run's data has moved")
    report.add_argument("--real-rows", action="store_true", help="show real rows of a table")
    report.add_argument("--no-real-images", action="store_true", help="show no training image")
    dashboard = command("dashboard", run_dashboard, "serve optuna-dashboard on loopback")
    dashboard.add_argument("--port", type=_whole(0, 65_535), default=PORT, help=f"(default {PORT})")

    for reader in (promote, sample, export, status, dashboard):
        reader.add_argument("folder", type=_path, metavar="RUN", help="a run folder")
    for seeded in (sample, compare, papers):
        seeded.add_argument("--seed", type=_whole(0, 2**32 - 1), default=0, help="(default 0)")
    for printer in (evaluate, compare, status):
        printer.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def _add_training_options(
    parser: argparse.ArgumentParser, whose: str, objectives: list[str]
) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="SOURCE",
        help="a table, an array, a folder of images, a study file, mnist, faces, or digits (the "
        "default: a demonstration with smaller budgets)",
    )
    _add_data_options(parser)
    parser.add_argument(
        "--out",
        type=_path,
        metavar="RUN",
        required=parser.prog.endswith("train"),
        help="the run folder; the same command on the same folder resumes",
    )
    parser.add_argument(
        "--recipe",
        type=str.lower,
        choices=("auto", *RECIPE_NOTES),
        help="(default auto)",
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
    parser.add_argument("--seed", type=_whole(0, 2**32 - 1), help="(default 0)")
    _add_machine_options(parser)


def _add_machine_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where it runs")
    for name, keywords in MACHINE.items():
        group.add_argument(f"--{name}", **keywords)
    group.add_argument("--dashboard", action="store_true", help="serve the dashboard while it runs")
    group.add_argument("--port", type=_whole(0, 65_535), help=f"of that (default {PORT})")


def _add_data_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the data")
    group.add_argument(
        "--data", type=_path, metavar="PATH", help="where a preset's or a study file's data is"
    )
    for name, keywords in READING.items():
        group.add_argument("--" + name.replace("_", "-"), **keywords)


def _reading(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: one for name in READING if (one := getattr(arguments, name, None)) is not None}
    for assignment in given.pop("column", ()):
        name, equals, kind = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--column takes NAME=KIND, as in zip=category; got {assignment!r}")
        given.setdefault("columns", {})[name] = kind.strip().lower()
    return given


def _refuse_source_as_label(arguments: argparse.Namespace) -> None:
    """`--label` needs no name, so it takes a source that follows it for one."""
    label, out = arguments.label, arguments.out
    goes_on = out is not None and _folder(out).settings.exists()
    unnamed = not (arguments.source or arguments.data or goes_on)
    if label and unnamed and (label.lower() in PRESET_NAMES or _path(label).exists()):
        raise InputError(
            f"--label took {label} for the classes' name; put the data first, as in "
            f"`mmd-tune {arguments.command} {label} --label`"
        )


def _stem(arguments: argparse.Namespace) -> str:
    return data_name(_path(str(arguments.source or arguments.data or "digits")).resolve()).lower()


def _condition(text: str) -> str:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"needs COLUMN=VALUE, got {text}")
    return text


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
        if (suffixes and path.suffix.lower() not in suffixes) or (path.suffix and path.is_dir()):
            raise argparse.ArgumentTypeError(f"needs a {' or '.join(suffixes)} file, got {text}")
        if not path.parent.is_dir():
            raise argparse.ArgumentTypeError(f"the folder {path.parent} does not exist; make it")
        return path

    return parse


def _folder(path: Path) -> "RunFolder":
    from tuner.storage.folder import RunFolder

    return RunFolder(path)


if __name__ == "__main__":
    sys.exit(main())
