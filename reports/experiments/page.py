"""An experiment's page, as a list of parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import plotly.graph_objects as go
from torch import Tensor

from reports.charts.style import PALETTE, figure
from reports.html import data_url, embed
from studies.modalities.images.png import sheet_png

PAPER = "Dziugaite, Roy and Ghahramani (2015)"
ESSAY = "the essay “Adversarial Networks vs Kernel Scoring Rules”"


@dataclass(frozen=True)
class Part:
    kind: str
    content: Any


@dataclass
class Page:
    title: str
    source: str
    finding: str = ""
    """The result, in a sentence that is computed from the figures."""
    figures: dict[str, Any] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)

    def section(self, heading: str, text: str = "") -> None:
        self.parts.append(Part("heading", heading))
        if text:
            self.text(text)

    def text(self, text: str) -> None:
        self.parts.append(Part("text", text))

    def table(self, rows: Sequence[Mapping[str, str]]) -> None:
        """The first row names the columns."""
        self.parts.append(Part("table", rows))

    def pictures(self, sheets: Mapping[str, Tensor]) -> None:
        urls = {name: data_url(sheet_png(images.cpu().numpy())) for name, images in sheets.items()}
        self.parts.append(Part("pictures", urls))

    def charts(self, figures: Mapping[str, go.Figure]) -> None:
        self.parts.append(Part("charts", embed(figures)))


def lines(
    curves: Mapping[str, Sequence[Sequence[float]]],
    x_title: str,
    y_title: str,
    *,
    log: str = "",
    mode: str = "lines",
) -> go.Figure:
    """Each curve is a list of (x, y). `log` names the axes that are logarithmic."""
    traces = [
        go.Scatter(
            x=[point[0] for point in points],
            y=[point[1] for point in points],
            name=name,
            mode=mode,
            marker_color=PALETTE[index % len(PALETTE)],
            marker_size=6,
            showlegend=len(curves) > 1,
        )
        for index, (name, points) in enumerate(curves.items())
    ]
    x_axis, y_axis = (
        {"title": title, "exponentformat": "none"}
        | ({"type": "log", "dtick": "D2", "minorloglabels": "complete"} if axis in log else {})
        for axis, title in (("x", x_title), ("y", y_title))
    )
    return figure(traces, x_axis, y_axis)
