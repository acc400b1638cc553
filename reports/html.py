"""Pages that are one file: escaped templates, with their charts and pictures inside."""

import base64
from typing import Any

import jinja2
import numpy as np
import plotly.graph_objects as go
import plotly.offline
from numpy.typing import NDArray

from reports.pictures import sheet_png
from reports.text import format_value
from studies.durations import format_duration
from studies.objectives import in_nats


def render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        value=format_value, duration=format_duration, count="{:,}".format, nats=in_nats
    )
    return environment.get_template(template).render(content, plotly=plotly.offline.get_plotlyjs())


def embed(name: str, figure: go.Figure) -> str:
    config = {"displayModeBar": False, "responsive": True}
    return str(figure.to_html(config, full_html=False, include_plotlyjs=False, div_id=name))


def data_url(images: NDArray[np.float32]) -> str:
    return "data:image/png;base64," + base64.b64encode(sheet_png(images)).decode()
