"""What each command of `mmd-tune` does. The arguments are its options.

Each imports what it needs when it runs, so that `status` loads no torch.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from reports import experiments
from reports.analysis.run_view import RunView
from reports.terminal.text import describe_evaluation, describe_run
from studies.config.settings import BUILT_IN, data_name
from studies.data.read_options import ReadOptions
from studies.errors import InputError, RunError
from studies.log import log
from tuner.storage.folder import RunFolder

PRESET_NAMES = (*BUILT_IN, "faces")
UNSOUND = 3  # An exit status.


def study(
    command: str,
    source: str | None,
    out: Path | None,
    resume: Path | None,
    reading: dict[str, Any],
    started: float,
    **options: Any,
) -> None:
    """`tune` and `train`."""
    if resume is not None:
        RunFolder(out := resume).read_settings()
    label, data = reading.get("label"), options["data"]
    goes_on = out is not None and RunFolder(out).settings.exists()
    # `--label` needs no name, so it takes a source that follows it for one.
    if (
        label
        and not (source or data or goes_on)
        and (label.lower() in PRESET_NAMES or Path(label).expanduser().exists())
    ):
        raise InputError(
            f"--label took {label} for the classes' name; put the data first, as in "
            f"`mmd-tune {command} {label} --label`"
        )
    words = (_stem(source or data), options["recipe"], options["objective"])
    out = out or Path("runs", "-".join(one for one in words if one not in (None, "auto", "kde")))
    _launch(RunFolder(out), started, command=command, source=source, reading=reading, **options)


def promote(folder: Path, trial: int, started: float, **options: Any) -> None:
    RunFolder(folder).read_settings()
    _launch(RunFolder(folder), started, promote=trial, **options)


def _launch(folder: RunFolder, started: float, runtime: dict[str, Any], **options: Any) -> None:
    folder.refuse_if_live()  # At once, before torch is loaded.
    from reports.page import write_page
    from reports.terminal.progress import progress_display
    from tuner.request import Request, Runtime
    from tuner.run.launch import launch

    try:
        with progress_display() as show:
            launch(Request(out=folder.path, runtime=Runtime(**runtime), **options), show, started)
    except (KeyboardInterrupt, RunError):
        with contextlib.suppress(InputError, RunError, OSError):  # As when the disk is full.
            log.info("A report of the run so far is in %s.", write_page(RunView.read(folder.path)))
        raise
    write_page(view := RunView.read(folder.path))
    print(describe_run(view))


def init(source: str, data: Path | None, output: Path | None, reading: dict[str, Any]) -> None:
    from tuner.init_file import write_study_file
    from tuner.request import Request

    path = output or Path(f"{_stem(source)}.toml")
    write_study_file(Request(source=source, data=data, reading=reading, out=path))
    print(path)


def sample(
    folder: Path,
    where: list[str],
    shares: list[list[str]],
    balance: str | None,
    output: Path,
    **options: Any,
) -> None:
    from tuner.conditions import parse_shares, parse_where
    from tuner.synthesiser import Synthesiser

    model = Synthesiser(RunFolder(folder))
    mix = parse_shares(model.schema, shares) or balance
    model.write(output, where=parse_where(model.schema, where), shares=mix, **options)
    print(output)


def fill(folder: Path, **options: Any) -> None:
    from tuner.synthesiser import Synthesiser

    print(*Synthesiser(RunFolder(folder)).fill_file(**options), sep="\n")


def export(folder: Path, output: Path | None) -> None:
    from tuner.synthesiser import Synthesiser

    Synthesiser(RunFolder(folder)).export(path := output or folder / "generator.pt2")
    print(path)


def evaluate(
    target: Path,
    data: str | None,
    reading: dict[str, Any],
    output: Path | None,
    require_sound: bool,
    as_json: bool,
) -> int:
    from mmd.audit import verdict
    from reports.html import refuse_to_replace
    from reports.page import write_evaluation, write_report
    from tuner.evaluation.evaluate import evaluate_run, evaluate_samples

    if not target.exists():
        raise InputError(f"{target} does not exist; give a run folder or a file of samples")
    if output:
        refuse_to_replace(output)
    result: dict[str, Any] = {}
    if (folder := RunFolder(target)).settings.exists():
        if reading:
            raise InputError("a run's data is read as the run read it; leave out those options")
        result["recipe"], found = folder.read_settings().recipe, evaluate_run(folder, data)
        if output:
            write_report(target, output, data=data)
    else:
        found = evaluate_samples(target, data, reading)
        if output:
            write_evaluation(found, target.name, output)
    result |= found.score.measures() | {"samples": found.samples}
    result["verdict"] = verdict.as_json(found.checks)
    print(json.dumps(result) if as_json else describe_evaluation(result, found.checks))
    return UNSOUND if require_sound and not result["verdict"]["sound"] else 0


def compare(a: str, b: str, reading: dict[str, Any], as_json: bool, **options: int) -> None:
    from reports import comparison

    result = comparison.compare(a, b, ReadOptions(**reading), **options)
    print(json.dumps(result) if as_json else comparison.describe_comparison(result))


def reproduce(**options: Any) -> None:
    print(experiments.reproduce(**options))


def status(folder: Path, as_json: bool) -> None:
    view = RunView.read(folder)
    print(
        json.dumps(view.record.status() | {"verdict": view.verdict})
        if as_json
        else describe_run(view)
    )


def report(
    folders: list[Path],
    output: Path | None,
    data: str | None,
    real_rows: bool,
    no_real_images: bool,
) -> None:
    from reports.page import write_report
    from reports.side_by_side import write_comparison

    if len(folders) == 1:
        shown = {"real_rows": real_rows, "real_images": not no_real_images}
        print(write_report(folders[0], output, data=data, **shown))
    elif data or real_rows:
        raise InputError("--data and --real-rows are for the report of one run; give one")
    else:
        print(write_comparison(folders, output or "comparison.html"))


def dashboard(folder: Path, port: int) -> None:
    from tuner.run.dashboard import serve

    serve(RunFolder(folder), port)


def _stem(data: str | Path | None) -> str:
    return data_name(Path(data or "digits").expanduser().resolve()).lower()
