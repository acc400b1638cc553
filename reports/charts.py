"""Plotly figures of the report's series."""

from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from reports.series import Series, score_range
from studies.published import Published

BLUE, ORANGE, GREY, RED = "#2b6cb0", "#d9650d", "#97a1ad", "#c53030"
COLOURS = {
    "complete": BLUE,
    "pruned": GREY,
    "failed": RED,
    "running": "#2f855a",
    "best so far": ORANGE,
    "full run": ORANGE,
    "front": BLUE,
    "knee": ORANGE,
    "MMD²": BLUE,
    "attraction": BLUE,
    "entropy": ORANGE,
}
AXES = {"log_likelihood": "validation score (nats)", "fidelity": "validation fidelity"}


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
    return figure([bars], {"title": "test score (nats)"}, {"visible": False}, height=260)


def history(series: Sequence[Series], measure: str) -> go.Figure:
    traces = [
        _trace(one, mode="lines", line_shape="hv")
        if one.kind == "best so far"
        else _trace(one, mode="markers", marker_size=9)
        for one in series
    ]
    last = max(number for one in series for number, _ in one.points)
    x_axis = {"title": "trial", "dtick": 1 + last // 12, "zeroline": False}
    return figure(traces, x_axis, {"title": AXES[measure], "range": score_range(series)})


def pareto(series: Sequence[Series]) -> go.Figure:
    styles: dict[str, dict[str, Any]] = {
        "complete": {"mode": "markers", "marker_size": 9},
        "front": {"mode": "lines"},
        "knee": {"mode": "markers", "marker_size": 14},
    }
    traces = [_trace(one, **styles[one.kind]) for one in series]
    x_axis = {"title": AXES["log_likelihood"]}
    return figure(traces, x_axis, {"title": AXES["fidelity"]})


def curves(series: Sequence[Series], measure: str) -> go.Figure:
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
    return figure(traces, _iterations(), {"title": AXES[measure], "range": score_range(series)})


def training(series: Sequence[Series]) -> go.Figure:
    traces = [_trace(one, mode="lines+markers", showlegend=False) for one in series]
    return figure(traces, _iterations(), {"title": "minibatch MMD²", "exponentformat": "e"})


def terms(series: Sequence[Series]) -> go.Figure:
    traces = [_trace(one, mode="lines+markers") for one in series]
    return figure(traces, _iterations(), {"title": "part of the kernel score"})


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
        hovertemplate=f"%{{x:,.1~f}}: %{{y:.4g}}<extra>{series.label}</extra>",
        **style,
    )


def figure(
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
