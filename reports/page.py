"""`report.html`: one file that works offline, for a finished, running or stopped run."""

import base64
import zipfile
from pathlib import Path

import jinja2
import numpy as np
import plotly.graph_objects as go
import plotly.offline
from numpy.typing import NDArray

from reports import charts, series
from reports.metrics import SIDE_METRICS
from reports.samples import sheet_png
from reports.text import format_value
from studies.durations import format_duration
from studies.errors import InputError
from studies.objectives import OBJECTIVES, describe
from studies.presets import PUBLISHED
from studies.settings import RECIPE_NOTES
from tuner.best_model import load_model
from tuner.folder import RunFolder, write
from tuner.ranking import last_values, rung_values
from tuner.records import Record


def write_report(folder: RunFolder, path: Path) -> None:
    record = Record.read(folder)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(value=format_value, duration=format_duration, count="{:,}".format)
    environment.globals.update(describe=describe, last_values=last_values, rung_values=rung_values)
    page = environment.get_template("report.html").render(
        record=record,
        settings=record.settings,
        status=record.status(),
        recipe_note=RECIPE_NOTES[record.settings.recipe],
        metrics=SIDE_METRICS,
        state_names=series.STATE_NAMES,
        searched=list(dict.fromkeys(name for trial in record.trials for name in trial.params)),
        pictures=_pictures(folder),
        charts={name: _embed(name, figure) for name, figure in _figures(record).items()},
        plotly=plotly.offline.get_plotlyjs(),
    )
    write(path, page)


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
    return figures


def _embed(name: str, figure: go.Figure) -> str:
    config = {"displayModeBar": False, "responsive": True}
    return str(figure.to_html(config, full_html=False, include_plotlyjs=False, div_id=name))


def _pictures(folder: RunFolder) -> dict[str, str]:
    if not folder.model.exists():
        return {}
    try:
        with np.load(folder.examples) as examples:
            real = examples["images"]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder.examples} cannot be read ({error}); restore it from a copy"
        ) from error
    samples = load_model(folder).sample(len(real)).numpy()
    return {"Samples, not selected": _data_url(samples), "Training data": _data_url(real)}


def _data_url(images: NDArray[np.float32]) -> str:
    return "data:image/png;base64," + base64.b64encode(sheet_png(images)).decode()
