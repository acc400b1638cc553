"""What all charts share. They have no background, and their colours stand on light and on dark."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

BLUE, ORANGE, GREEN, RED, GREY = "#3b82d6", "#e8730c", "#2f9e6b", "#dc4444", "#97a1ad"
FAINT_BLUE, FAINT_ORANGE = "rgba(59, 130, 214, 0.22)", "rgba(232, 115, 12, 0.18)"
PALETTE = (BLUE, ORANGE, GREEN, RED, "#9467d8", GREY)
RULE, CLEAR = "rgba(140, 150, 165, 0.22)", "rgba(0, 0, 0, 0)"
LABEL_LENGTH = 16

Axis = dict[str, Any]


def figure(traces: Sequence[Any], x_axis: Axis, y_axis: Axis, height: int = 320) -> go.Figure:
    plain = {"gridcolor": RULE, "zeroline": False, "automargin": True, "title_standoff": 8}
    plain |= {"ticks": "", "ticklabelstandoff": 5, "title_font_size": 12}
    layout = {
        "template": {},
        "height": height,
        # Room for the usual labels. Where Plotly must make more, it draws the chart again.
        "margin": {"l": 72 if y_axis.get("title") else 48, "r": 16, "t": 42, "b": 52},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "legend": {"orientation": "h", "x": 0, "yanchor": "bottom", "y": 1.0},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "dragmode": False,  # On a phone, a drag should scroll the page.
        "xaxis": plain | x_axis,
        "yaxis": plain | y_axis,
    }
    return go.Figure(list(traces), layout)


def logarithmic(title: str, values: Sequence[float]) -> Axis:
    """With ticks at 1, 2 and 5, at powers of ten in a wide range, or just four in a narrow one."""
    low, high = min(values), max(values)
    ticks: Axis = {"dtick": 1 if high > 300 * low else "D2", "minorloglabels": "complete"}
    if high < 8 * low:
        ticks = {"tickvals": sorted({float(f"{one:.2g}") for one in np.geomspace(low, high, 4)})}
    return {"title": title, "type": "log", "tickformat": "~s" if high >= 1e3 else "~g"} | ticks


def as_text(name: object, length: int = LABEL_LENGTH) -> str:
    """A user's text for a chart, where Plotly would read tags, and templates in a hover label."""
    text = str(name)
    short = text if len(text) <= length else text[: length - 1] + "…"
    return html.escape(short, quote=False).replace("%{", "%&#123;")
