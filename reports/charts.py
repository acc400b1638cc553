"""Plotly figures of the report's series."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from reports.series import Series, score_range
from studies.presets import Published

BLUE, ORANGE, GREY, RED = "#2b6cb0", "#d9650d", "#97a1ad", "#c53030"
COLOURS = {
    "complete": BLUE,
    "pruned": GREY,
    "failed": RED,
    "running": "#2f855a",
    "best so far": ORANGE,
    "full run": ORANGE,
    "MMD²": BLUE,
}
SCORE_AXIS = "validation score (nats)"


def against_published(
    label: str, score: float, error: float, published: Sequence[Published]
) -> go.Figure:
    rows = sorted(
        [(score, error, label, ORANGE)]
        + [(p.log_likelihood, p.standard_error, f"{p.model} ({p.source})", GREY) for p in published]
    )
    scores, errors, labels, colours = zip(*rows, strict=True)
    bars = go.Bar(
        x=scores,
        text=[f"<b>{row[0]:.0f}</b>  {row[2]}" for row in rows],
        textposition="auto",
        insidetextanchor="start",
        textfont_color=["#fff" if colour == ORANGE else "#111" for colour in colours],
        orientation="h",
        marker_color=colours,
        error_x={"array": errors, "color": "#444", "thickness": 1},
        hovertext=labels,
        hoverinfo="x+text",
    )
    return _figure([bars], {"title": "test score (nats)"}, {"visible": False}, height=260)


def history(series: Sequence[Series]) -> go.Figure:
    traces = [
        _trace(one, mode="lines", line_shape="hv")
        if one.kind == "best so far"
        else _trace(one, mode="markers", marker_size=9)
        for one in series
    ]
    last = max(number for one in series for number, _ in one.points)
    x_axis = {"title": "trial", "dtick": 1 + last // 12, "zeroline": False}
    return _figure(traces, x_axis, {"title": SCORE_AXIS, "range": score_range(series)})


def curves(series: Sequence[Series]) -> go.Figure:
    firsts = {one.kind: one for one in reversed(series)}
    traces = [
        _trace(
            one,
            mode="lines+markers",
            line_width=3 if one.kind == "full run" else 1,
            showlegend=one is firsts[one.kind],
        )
        for one in series
    ]
    return _figure(traces, _iterations(), {"title": SCORE_AXIS, "range": score_range(series)})


def training(series: Sequence[Series]) -> go.Figure:
    traces = [_trace(one, mode="lines+markers", showlegend=False) for one in series]
    return _figure(traces, _iterations(), {"title": "minibatch MMD²", "exponentformat": "e"})


def _iterations() -> dict[str, Any]:
    return {"title": "iteration", "type": "log", "dtick": "D2", "minorloglabels": "complete"}


def _trace(series: Series, **style: Any) -> go.Scatter:
    x, y = zip(*series.points, strict=True)
    return go.Scatter(
        x=x,
        y=y,
        name=series.kind,
        legendgroup=series.kind,
        marker_color=COLOURS[series.kind],
        hovertemplate=f"%{{x:,}}: %{{y:.4g}}<extra>{series.label}</extra>",
        **style,
    )


def _figure(
    traces: Sequence[Any], x_axis: dict[str, Any], y_axis: dict[str, Any], height: int = 340
) -> go.Figure:
    layout = {
        "template": "plotly_white",
        "height": height,
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "font": {"family": "system-ui, sans-serif", "size": 13},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0},
        "xaxis": x_axis,
        "yaxis": y_axis,
    }
    return go.Figure(list(traces), layout)
