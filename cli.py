"""Find, train and explain the best MMD net for a data set."""

import argparse
import io
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from mmd.families.registry import RECIPE_NOTES
from reports.experiments import EXPERIMENTS
from studies.config.budgets import BudgetRequest
from studies.config.objectives import OBJECTIVES, OWN
from studies.durations import parse_duration
from studies.errors import InputError, RunError
from studies.log import log, logging_to_stderr, printable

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
    "rules": {
        "metavar": "RULE",
        "action": "append",
        "help": "that every sample keeps, such as 'start <= end'; may be repeated",
    },
    "drop_rules": {"metavar": "RULE", "action": "append", "help": "of those that are found"},
    "find_rules": {
        "action": argparse.BooleanOptionalAction,
        "help": "keep the rules that all training rows keep (default: yes)",
    },
    "table_memory": {
        "metavar": "MB",
        "type": int,
        "help": "for all rows of a long table, at two bytes a cell (default 500)",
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
NOT_COMPARED: tuple[str, ...] = ("validation", "test", "label", "real_images", "table_memory")
NOT_COMPARED += ("rules", "drop_rules", "find_rules")
PORT = 8080
TIMED = ("tune", "train", "promote", "reproduce")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 1 failed, 2 bad input, 3 not sound (if asked), 130 interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every locale has a ±.
    arguments = build_parser().parse_args(argv)
    status, usual = 0, signal.signal(signal.SIGTERM, signal.default_int_handler)
    with logging_to_stderr():
        try:
            status = _dispatch(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # Its reader has all that it wants, as `head` has.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, RunError, OSError) as error:
            log.error("mmd-tune: error: %s", error)
            return 2 if isinstance(error, InputError) else 1
        except KeyboardInterrupt:
            resumable = arguments.command in ("tune", "train", "promote")
            log.error("Interrupted.%s", " The same command goes on from here." * resumable)
            return 130
        finally:
            signal.signal(signal.SIGTERM, usual)
    return status


def _dispatch(arguments: argparse.Namespace) -> int:
    """Call the command's function, with options that belong together as one argument."""
    options = vars(arguments).copy()
    name, started = options.pop("command"), time.monotonic()
    from reports import commands  # It loads Optuna, which --help does without.

    if "column" in options:
        options["reading"] = _reading({key: options.pop(key, None) for key in READING})
    if "workers" in options:
        port, asked = options.pop("port"), options.pop("dashboard")
        runtime = {key: options.pop(key) for key in MACHINE}
        options["runtime"] = runtime | {"dashboard": PORT if asked and port is None else port}
        budget = {key: options.pop(key, None) for key in vars(BudgetRequest())}
        options["requested"] = BudgetRequest(**budget)
    if name in TIMED:
        options["started"] = started
    if name in ("tune", "train"):
        name, options["command"] = "study", name
    return getattr(commands, name)(**options) or 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))  # It repeats arguments, and one may hold a password.


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="mmd-tune", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    tune = command("tune", "search, promote the best trial, and write a report")
    _add_training_options(tune, "of each trial", [one for one in OBJECTIVES if one != OWN])
    tune.add_argument(
        "--trials", type=_whole(1), metavar="N", help="the study's total (default 40)"
    )
    tune.add_argument(
        "--final-iterations",
        type=_whole(1),
        metavar="N",
        help="of the full run (default 1,000,000)",
    )

    train = command("train", "train one model, with no search")
    _add_training_options(train, "of the model", ["texture", "kde", "fidelity"])
    train.add_argument(
        "--set",
        dest="assignments",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter of the recipe, such as bandwidth=0.3 or width_1=256; may be repeated",
    )

    promote = command("promote", "give a trial of your choice the full run")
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

    init = command("init", "write a commented study file for a data set")
    init.add_argument("source", metavar="DATA", help="a table, an array, a folder or a preset")
    init.add_argument("-o", dest="output", type=_output(".toml"), help="(default: DATA.toml)")
    _add_data_options(init)

    sample = command("sample", "draw samples from a run's model")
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
        metavar="CONDITION",
        help="such as plan=pro, plan!=free or 'price>=100'; may be repeated, also for more values",
    )
    mix = sample.add_mutually_exclusive_group()
    mix.add_argument("--balance", metavar="COLUMN", help="give its categories equal shares")
    mix.add_argument(
        "--share",
        dest="shares",
        action="append",
        default=[],
        nargs=2,
        metavar=("COLUMN=VALUE", "SHARE"),
        help="the share of the samples that has this value, such as 0.3; may be repeated",
    )
    sample.add_argument(
        "--plain",
        action="store_true",
        help="UTF-8, commas, bare numbers and ISO dates, whatever the data's file had",
    )

    fill = command("fill", "fill a table's empty cells, given the rest of each row")
    fill.add_argument("folder", type=_path, metavar="RUN", help="a run folder")
    fill.add_argument("file", type=_path, metavar="FILE", help="a CSV or Parquet file")
    fill.add_argument("-o", dest="output", type=_output(), required=True, help="its filled copy")
    fill.add_argument("--columns", nargs="+", metavar="NAME", help="those to fill (default: all)")
    fill.add_argument(
        "--draws",
        type=_whole(1, 1_000),
        metavar="N",
        help="random copies, in place of best guesses",
    )

    export = command("export", "write a generator that runs with torch alone")
    export.add_argument("-o", dest="output", type=_output(".pt2"), help="(RUN/generator.pt2)")

    evaluate = command("evaluate", "judge a run, or samples from any generator")
    evaluate.add_argument("target", type=_path, metavar="RUN|SAMPLES")
    evaluate.add_argument("--data", metavar="PATH", help="the data, its study file, or a preset")
    evaluate.add_argument("-o", dest="output", type=_output(".html", ".htm"), help="write a report")
    evaluate.add_argument(
        "--require-sound", action="store_true", help="exit with status 3 unless it is sound"
    )
    _add_reading_options(evaluate.add_argument_group("reading the data"), ["table_memory"])

    compare = command("compare", "test whether two samples share a distribution")
    compare.add_argument("a", metavar="A", help="anything that tune reads")
    compare.add_argument("b", metavar="B", help="data of the same kind")
    compare.add_argument(
        "--permutations", type=_whole(19, 9_999), default=999, metavar="N", help="(default 999)"
    )
    _add_reading_options(compare, NOT_COMPARED)

    papers = command("reproduce", "run an experiment of the papers")
    papers.add_argument("name", type=str.lower, choices=EXPERIMENTS)
    papers.add_argument(
        "--out", type=_path, default=Path("runs/papers"), metavar="DIR", help="(runs/papers)"
    )
    papers.add_argument(
        "--time-budget",
        dest="seconds",
        type=_duration,
        metavar="TIME",
        help="(default: a few minutes at most)",
    )
    papers.add_argument("--data", type=_path, metavar="PATH", help="MNIST's folder, or faces")
    papers.add_argument("--device", type=str.lower, default="auto", help="auto, cpu or cuda")

    status = command("status", "show how far a run is")
    report = command("report", "write a run's HTML report, or compare several runs")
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
    dashboard = command("dashboard", "serve optuna-dashboard on loopback")
    dashboard.add_argument("--port", type=_whole(0, 65_535), default=PORT, help=f"(default {PORT})")

    for reader in (promote, sample, export, status, dashboard):
        reader.add_argument("folder", type=_path, metavar="RUN", help="a run folder")
    for seeded in (sample, fill, compare, papers):
        seeded.add_argument("--seed", type=_whole(0, 2**32 - 1), default=0, help="(default 0)")
    for printer in (evaluate, compare, status):
        printer.add_argument(
            "--json", dest="as_json", action="store_true", help="print one JSON object"
        )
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
    folder = parser.add_mutually_exclusive_group(required=parser.prog.endswith("train"))
    folder.add_argument(
        "--out",
        type=_path,
        metavar="RUN",
        help="the run folder; the same command on the same folder resumes",
    )
    folder.add_argument(
        "--resume", type=_path, metavar="RUN", help="go on with this run, and never start one"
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
        help="texture (the default for images) asks for real detail; kde (for other data) is the "
        "published score; fidelity asks for sharp, varied samples of any data",
    )
    parser.add_argument(
        "--iterations", type=_whole(1), metavar="N", help=f"{whose} (default 50,000)"
    )
    parser.add_argument(
        "--time-budget",
        dest="seconds",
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
    _add_reading_options(group)


def _add_reading_options(group: Any, but: Sequence[str] = ()) -> None:
    for name, keywords in READING.items():
        flag = name.removesuffix("s") if keywords.get("action") == "append" else name
        if name not in but:
            group.add_argument("--" + flag.replace("_", "-"), dest=name, **keywords)


def _reading(options: dict[str, Any]) -> dict[str, Any]:
    given = {name: one for name, one in options.items() if one is not None}
    for assignment in given.pop("column", ()):
        name, equals, kind = assignment.rpartition("=")
        if not equals:
            raise InputError(f"--column takes NAME=KIND, as in zip=category; got {assignment!r}")
        given.setdefault("columns", {})[name] = kind.strip().lower()
    return given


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


if __name__ == "__main__":
    sys.exit(main())
