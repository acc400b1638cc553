"""`report.html`: one file that works offline, for a finished, running or stopped run."""

import zipfile
from pathlib import Path

import numpy as np
import plotly.graph_objects as go

from reports import charts, series
from reports.html import data_url, embed, render
from reports.metrics import metrics_of
from studies.errors import InputError
from studies.objectives import OBJECTIVES, describe
from studies.published import PUBLISHED
from studies.settings import RECIPE_NOTES
from tuner.best_model import load_synthesiser, read_form
from tuner.folder import RunFolder, write
from tuner.ranking import last_values, rung_values
from tuner.records import Record
from tuner.synthesiser import Synthesiser

SHOWN_ROWS = 12


def write_report(run: str | Path, path: Path | None = None) -> Path:
    """To `path`, or else into the run folder."""
    folder = RunFolder(Path(run))
    record = Record.read(folder)
    # A user's own generator is code, which the run folder does not hold.
    sampled = folder.model.exists() and "generator" not in record.settings.own
    model = load_synthesiser(folder) if sampled else None
    form = read_form(folder) if folder.model.exists() else None
    page = render(
        "report.html",
        describe=describe,
        last_values=last_values,
        rung_values=rung_values,
        record=record,
        settings=record.settings,
        status=record.status(),
        recipe_note=RECIPE_NOTES[record.settings.recipe],
        metrics=metrics_of(record.summary["final"] if record.summary else {}),
        state_names=series.STATE_NAMES,
        searched=list(dict.fromkeys(name for trial in record.trials for name in trial.params)),
        form=form,
        pictures=_pictures(folder, model) if model and model.form.kind == "images" else {},
        rows=_rows(model) if model and model.form.columns else [],
        charts={name: embed(name, figure) for name, figure in _figures(record).items()},
    )
    write(path := path or folder.report, page)
    return path


def _figures(record: Record) -> dict[str, go.Figure]:
    figures = {}
    settings, measure = record.settings, OBJECTIVES[record.settings.objective][0]
    if record.summary and (published := PUBLISHED.get(settings.fingerprint)):
        final = record.summary["final"]
        figures["published"] = charts.against_published(
            f"This run ({settings.recipe} recipe)",
            final["test_log_likelihood"],
            final["standard_error"],
            published,
        )
    if settings.command == "tune" and (trials := series.search_history(record)):
        figures["history"] = charts.history(trials, measure)
    if front := series.pareto_front(record):
        figures["pareto"] = charts.pareto(front)
    if scores := series.learning_curves(record):
        figures["curves"] = charts.curves(scores, measure)
    if costs := series.training_curve(record):
        figures["training"] = charts.training(costs)
    if terms := series.training_terms(record):
        figures["terms"] = charts.terms(terms)
    return figures


def _rows(model: Synthesiser) -> list[list[str]]:
    from studies.tables.restoring import restore  # It loads pandas, which images do without.

    frame = restore(model.form.columns, model.net.sample(SHOWN_ROWS).numpy())
    rows: list[list[str]] = frame.astype(str).mask(frame.isna(), "").to_numpy().tolist()
    return rows


def _pictures(folder: RunFolder, model: Synthesiser) -> dict[str, str]:
    try:
        with np.load(folder.examples) as examples:
            real = examples["images"]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder.examples} cannot be read ({error}); restore it from a copy"
        ) from error
    samples = model.net.sample(len(real)).numpy()
    return {"Samples, not selected": data_url(samples), "Training data": data_url(real)}
