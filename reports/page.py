"""`report.html`: one file that works offline, for a finished, running or stopped run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmd.audit.checks import Check
from mmd.families.registry import RECIPE_NOTES
from mmd.metrics.registry import headline, metrics_of
from reports.analysis import baselines, data_access, search_summary
from reports.analysis.run_view import RunView, StoredModel
from reports.analysis.suggestions import Suggestions
from reports.analysis.verdict import answers, findings_of, verdict
from reports.charts import model, search
from reports.charts.tables import widest_gaps
from reports.html import data_url, embed, refuse_to_replace, render
from studies.config.objectives import metrics_maximised
from studies.config.settings import Settings
from studies.data.read_options import MIN_PEOPLE
from studies.files import write
from studies.modalities.registry import describe_outline
from tuner.ranking import last_values, rung_values
from tuner.storage.folder import RunFolder
from tuner.storage.inputs import refuse_to_replace_input
from tuner.storage.inspection import REAL_SHEETS, Inspection
from tuner.storage.records import DATA, MACHINE, STATE_NAMES

if TYPE_CHECKING:
    from tuner.evaluation.evaluate import Evaluation

FILM_FRAMES = 6


def write_report(
    run: str | Path,
    path: str | Path | None = None,
    *,
    data: str | Path | None = None,
    real_rows: bool = False,
    real_images: bool = True,
) -> Path:
    """Write a run's HTML report, and return its path.

    Args:
        run: The run folder. Its data is read only for what the folder lacks, and for `real_rows`.
        path: Where to write. The default is `report.html` in that folder.
        data: Where the run's data is, if it has moved.
        real_rows: Whether to show rows of a table beside the samples nearest to them.
        real_images: Whether to show the training images that the run has stored.

    Raises:
        ValueError: If `run` is no run, or `path` is a file that is not a page of ours.
    """
    folder = RunFolder(Path(run))
    if path is not None:
        refuse_to_replace(Path(path))
        refuse_to_replace_input(folder, Path(path))
    if folder.summary.exists() and not folder.has_model():
        raise folder.model_lost()  # A page without the model must not replace one with it.
    data = None if data is None else str(data)
    view = data_access.completed(RunView.read(run), data)
    real = data_access.real_rows(view, data) if real_rows else None
    return write_page(view, path, real, real_images)


def write_page(
    view: RunView,
    path: str | Path | None = None,
    real: dict[str, Any] | None = None,
    real_images: bool = True,
) -> Path:
    """From what the dossier holds, without the data."""
    record, kept, inspection = view.record, view.kept, view.inspection
    settings, attributes = record.settings, record.attributes
    figures = search.of_search(record) | search.of_full_run(record)
    entries = baselines.entries(view)
    page = render(
        "report.html",
        view=view,
        record=record,
        settings=settings,
        **_of_samples(kept, inspection, view.checks, real, figures),
        status=record.status(),
        outline=describe_outline(attributes[DATA]) if DATA in attributes else "",
        recipe_note=RECIPE_NOTES[settings.recipe],
        findings=verdict(view),
        suggestions=Suggestions(view, view.name),
        entries=[*zip(entries, baselines.whiskers([one.score for one in entries]), strict=True)],
        pictures={
            name: url
            for name, url in pictures_of(view).items()
            if real_images or name not in REAL_SHEETS
        },
        film=_film(view),
        usual_min_people=MIN_PEOPLE,
        gains=search_summary.gain_sentences(view),
        notes=search_summary.search_notes(record),
        stages=search_summary.stages(record),
        measures=metrics_maximised(settings.objective),
        headline=headline(kept.score if kept else {}),
        searched=[*dict.fromkeys(name for trial in record.trials for name in trial.params)],
        state_names=STATE_NAMES,
        last_values=last_values,
        rung_values=rung_values,
        machine=attributes.get(MACHINE, record.summary),
        study_file=_portable(settings).to_toml(),
    )
    write(path := Path(path or view.folder.report), page)
    return path


def render_card(view: RunView) -> str:
    """The verdict as a piece of a notebook, with no script and no style sheet."""
    return render(
        "card.html",
        view=view,
        findings=verdict(view),
        answers=answers(view.checks),
        gains=search_summary.gain_sentences(view),
        picture=pictures_of(view).get("samples"),
    )


def write_evaluation(found: "Evaluation", name: str, path: Path) -> None:
    """The same page, as far as a file of samples has its parts."""
    dataset, inspection, measures = found.dataset, found.inspection, found.score.measures()
    kept = StoredModel(schema=dataset.schema, validation=measures, test=measures)
    page = render(
        "evaluation.html",
        name=name,
        count=found.samples,
        outline=describe_outline(dataset.outline()),
        findings=findings_of(found.checks, inspection.symptoms["rows"], kept.modality.unit),
        pictures={name: data_url(png) for name, png in inspection.pictures.items()},
        film={},
        **_of_samples(kept, inspection, found.checks, None, {}),
    )
    write(path, page)


def _of_samples(
    kept: StoredModel | None,
    inspection: Inspection | None,
    checks: list[Check],
    real: dict[str, Any] | None,
    figures: dict[str, Any],
) -> dict[str, Any]:
    """What the sections about samples show. Their charts join the `figures`."""
    table = inspection.table if inspection else {}
    if kept and inspection:
        figures = figures | model.of_model(inspection, kept.schema, (real or {}).get("places", ()))
    return {
        "kept": kept,
        "inspection": inspection,
        "table": table,
        "real": real,
        "answers": answers(checks),
        "metrics": metrics_of(kept.score if kept else {}),
        "wrong_pairs": widest_gaps(table["pairs"]) if table.get("pairs") else [],
        "charts": embed(figures),
    }


def pictures_of(view: RunView) -> dict[str, str]:
    """The inspection's sheets, or else the two that take no data."""
    folder, kept = view.folder, view.kept
    if view.inspection:
        return {name: data_url(png) for name, png in view.inspection.pictures.items()}
    # A user's own generator is code, which the run folder does not hold.
    if not kept or "generator" in view.record.settings.own:
        return {}

    def model() -> Any:
        from tuner.storage.best_model import load_model  # It loads torch.

        return load_model(folder)

    return {
        name: data_url(png) for name, png in kept.modality.sheets(model, folder.examples).items()
    }


def _film(view: RunView) -> dict[int, str]:
    """The stored model's trial at each iteration that was scored, or at some of many."""
    if (kept := view.kept) is None:
        return {}
    frames = view.folder.pictures(kept.trial)
    spaced = np.linspace(0, len(frames) - 1, min(FILM_FRAMES, len(frames))).round().astype(int)
    chosen = [[*frames][index] for index in spaced]
    if kept.iterations in frames and kept.iterations not in chosen:
        nearest = min(chosen, key=lambda iterations: abs(iterations - kept.iterations))
        chosen[chosen.index(nearest)] = kept.iterations
    return {iterations: data_url(frames[iterations].read_bytes()) for iterations in chosen}


def _portable(settings: Settings) -> Settings:
    """With each path as its last name, which a study file looks for beside itself."""
    given = settings.reading
    reading = replace(given, validation=Path(given.validation).name, test=Path(given.test).name)
    return replace(settings, data=Path(settings.data).name, reading=reading)
