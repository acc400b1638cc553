"""A page of several runs. Only those on the same data are ranked."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reports import charts, consulting, series
from reports.dossier import Dossier
from reports.html import data_url, embed, refuse_to_replace, render
from reports.page import pictures_of
from reports.verdict import Finding, verdict
from studies.errors import InputError
from studies.messages import log
from studies.metrics import metrics_of
from studies.objectives import in_nats
from studies.reading import MIN_PEOPLE
from tuner.folder import RunFolder, write
from tuner.inputs import refuse_to_replace_input

MOST_RUNS = 50


@dataclass(frozen=True)
class Entrant:
    name: str
    dossier: Dossier
    findings: list[Finding]
    picture: str


def write_comparison(runs: Sequence[str | Path], path: str | Path = "comparison.html") -> Path:
    folders = [*{Path(run).resolve(): run for run in runs}.values()]
    if len(folders) > MOST_RUNS:
        raise InputError(
            f"a page compares at most {MOST_RUNS} runs, got {len(folders)}; give fewer"
        )
    refuse_to_replace(path := Path(path))
    for run in folders:
        refuse_to_replace_input(RunFolder(Path(run)), path)
    dossiers = [consulting.completed(one, baselines=False) for one in [*map(Dossier.read, folders)]]
    names, groups = Counter(dossier.name for dossier in dossiers), defaultdict(list)
    for number, dossier in enumerate(dossiers, 1):
        name = dossier.name + f" ({number})" * (names[dossier.name] > 1)
        entrant = Entrant(name, dossier, verdict(dossier), _picture(dossier))
        groups[_data_of(dossier)].append(entrant)
    if len(groups) > 1:
        log.warning("These runs are of %d data sets, whose scores do not compare.", len(groups))

    ranked = {key: sorted(group, key=_merit, reverse=True) for key, group in groups.items()}
    figures = {}
    for key, group in ranked.items():
        curves = {e.name: series.promoted_curve(e.dossier.record, "log_likelihood") for e in group}
        if drawn := {name: curve[0] for name, curve in curves.items() if curve}:
            figures[key] = charts.of_runs(drawn)
    page = render(
        "runs.html",
        groups=ranked,
        outcomes={key: outcome(group) for key, group in ranked.items()},
        metrics_of=metrics_of,
        charts=embed(figures),
    )
    write(path, page)
    return path


def outcome(group: Sequence[Entrant]) -> str:
    """Of runs on one data set, in their order. Validation scores rank, as this steers a choice."""
    scored = [(one.name, kept) for one in group if (kept := one.dossier.kept)]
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


def _data_of(dossier: Dossier) -> str:
    """A table with other categories pooled is other data to the score."""
    settings, least = dossier.record.settings, dossier.record.settings.reading.min_people
    table = dossier.kept is not None and dossier.kept.form.kind != "images"
    return settings.fingerprint + f", --min-people {least}" * (table and least != MIN_PEOPLE)


def _merit(entrant: Entrant) -> tuple[bool, bool, float]:
    if (kept := entrant.dossier.kept) is None:
        return False, False, 0
    return True, not kept.copies, kept.validation["log_likelihood"]


def _picture(dossier: Dossier) -> str:
    if sheet := pictures_of(dossier).get("samples"):
        return sheet
    kept = dossier.kept
    portrait = dossier.folder.pictures(kept.trial).get(kept.iterations) if kept else None
    return data_url(portrait.read_bytes()) if portrait else ""
