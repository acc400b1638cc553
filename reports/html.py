"""Pages that are one file: escaped templates, with their charts and pictures inside."""

import base64
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import plotly.graph_objects as go
import plotly.offline
from markupsafe import Markup

from mmd.metrics.registry import in_nats
from reports.terminal.text import format_value
from studies.durations import format_duration
from studies.errors import InputError
from studies.log import printable

CHART = Markup(
    '<div class="chart" style="height: {}px"><script type="application/json">{}</script></div>'
)
# The folders of an absolute path. A name may hold a space, but does not end in one.
FOLDERS = re.compile(r"(?<![\w./:])(?:[A-Za-z]:)?(?:[/\\][^/\\'\"\n:]+(?<! ))+[/\\](?=[^\s/\\])")
OUR_TITLE = re.compile(rb"(?i)\s*<!doctype html>.{0,1000}?<title>mmd-tune\b", re.DOTALL)


def refuse_to_replace(path: Path) -> None:
    """Any file but a page of ours."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if not OUR_TITLE.match(file.read(2_000)):
                raise InputError(
                    f"{path} is not a page of mmd-tune's; move it, or choose another name"
                )


def render(template: str, **content: Any) -> str:
    return (
        _environment().get_template(template).render(content, plotly=plotly.offline.get_plotlyjs())
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        value=format_value,
        duration=format_duration,
        count="{:,}".format,
        percent="{:.1%}".format,
        nats=lambda *scores: in_nats(*scores).replace("-", "−"),
        shareable=shareable,
    )
    return environment


def embed(figures: Mapping[str, go.Figure]) -> dict[str, Markup]:
    """Each figure as an element that `page.js` draws. Plotly's JSON has every < escaped."""
    return {
        name: CHART.format(figure.layout.height, Markup(figure.to_json()))
        for name, figure in figures.items()
    }


def data_url(png: bytes | str) -> str:
    """Of a PNG file, or of its base64."""
    return "data:image/png;base64," + (
        png if isinstance(png, str) else base64.b64encode(png).decode()
    )


def shareable(message: object) -> str:
    """An error's message without a password, and with each absolute path cut to its last name."""
    return FOLDERS.sub("", printable(str(message)))
