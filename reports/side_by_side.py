"""A page of several runs. Only those on the same data are ranked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mmd.data_spec import COLUMNS
from mmd.metrics.registry import in_nats, metrics_of
from reports.analysis import data_access, series
from reports.analysis.run_view import RunView
from reports.analysis.verdict import Finding, verdict
from reports.charts import search
from reports.html import data_url, embed, refuse_to_replace, render
from reports.page import pictures_of
from studies.data.read_options import MIN_PEOPLE
from studies.errors import InputError
from studies.files import write
from studies.log import log
from tuner.storage.folder import RunFolder
from tuner.storage.inputs import refuse_to_replace_input

MOST_RUNS = 50


@dataclass(frozen=True)
class ComparedRun:
    name: str
    view: RunView
    findings: list[Finding]
    picture: str


def write_comparison(runs: Sequence[str | Path], path: str | Path = "comparison.html") -> Path:
    """Write a page that sets run folders side by side, and return its path.

    Raises:
        ValueError: If one is no run, there are too many, or `path` is another program's file.
    """
    folders = [*{Path(run).resolve(): run for run in runs}.values()]
    if len(folders) > MOST_RUNS:
        raise InputError(
            f"a page compares at most {MOST_RUNS} runs, got {len(folders)}; give fewer"
        )
    refuse_to_replace(path := Path(path))
    for run in folders:
        refuse_to_replace_input(RunFolder(Path(run)), path)
    views = [data_access.completed(one, baselines=False) for one in [*map(RunView.read, folders)]]
    names, groups = Counter(view.name for view in views), defaultdict(list)
    for number, view in enumerate(views, 1):
        name = view.name + f" ({number})" * (names[view.name] > 1)
        compared = ComparedRun(name, view, verdict(view), _picture(view))
        groups[_data_of(view)].append(compared)
    if len(groups) > 1:
        log.warning("These runs are of %d data sets, whose scores do not compare.", len(groups))

    ranked = {key: sorted(group, key=_merit, reverse=True) for key, group in groups.items()}
    figures = {}
    for key, group in ranked.items():
        curves = {e.name: series.promoted_curve(e.view.record, "log_likelihood") for e in group}
        if drawn := {name: curve[0] for name, curve in curves.items() if curve}:
            figures[key] = search.of_runs(drawn)
    page = render(
        "runs.html",
        groups=ranked,
        outcomes={key: outcome(group) for key, group in ranked.items()},
        metrics_of=metrics_of,
        charts=embed(figures),
    )
    write(path, page)
    return path


def outcome(group: Sequence[ComparedRun]) -> str:
    """Of runs on one data set, in their order. Validation scores rank, as this steers a choice."""
    scored = [(one.name, kept) for one in group if (kept := one.view.kept)]
    if len(scored) < 2:
        return ""
    (first, best), (second, next_best) = scored[:2]
    score = best.validation["log_likelihood"]
    if next_best.copies and not best.copies:
        return f"{first} leads, since {second} copies its training data."
    lead = score - next_best.validation["log_likelihood"]
    error = max(kept.validation["standard_error"] for kept in (best, next_best))
    size = "more" if lead > error else "less"
    sentence = (
        f"{first} leads {second} by {in_nats(lead, score)} nats on validation data, which is "
        f"{size} than the noise ({in_nats(error, score)})."
    )
    sharpest, kept = max(
        scored, key=lambda pair: (not pair[1].copies, pair[1].validation["fidelity"])
    )
    if sharpest != first:
        fidelities = f"{kept.validation['fidelity']:.2f} against {best.validation['fidelity']:.2f}"
        sentence += f" But the score rewards blur, and {sharpest} has more fidelity: {fidelities}."
    return sentence


def _data_of(view: RunView) -> str:
    """A table with other categories pooled is other data to the score."""
    settings, least = view.record.settings, view.record.settings.reading.min_people
    personal = view.kept is not None and view.kept.modality.personal
    columns = view.kept is not None and view.kept.modality.structure == COLUMNS
    earlier = columns and settings.reading.joint_window
    pooling = f", --min-people {least}" * (personal and least != MIN_PEOPLE)
    return settings.fingerprint + pooling + ", by the joint window" * earlier


def _merit(compared: ComparedRun) -> tuple[bool, bool, float]:
    if (kept := compared.view.kept) is None:
        return False, False, 0
    return True, not kept.copies, kept.validation["log_likelihood"]


def _picture(view: RunView) -> str:
    if sheet := pictures_of(view).get("samples"):
        return sheet
    kept = view.kept
    preview = view.folder.pictures(kept.trial).get(kept.iterations) if kept else None
    return data_url(preview.read_bytes()) if preview else ""
