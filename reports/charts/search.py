"""Plotly figures of a search and of its training."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go

from mmd.metrics.registry import SCORE
from reports.analysis import series as numbers
from reports.analysis.search_summary import importances, measure_of, search_paid
from reports.analysis.series import Point, Series, score_range
from reports.charts.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PALETTE,
    RED,
    as_text,
    figure,
    logarithmic,
)
from studies.config.objectives import metrics_maximised
from tuner.storage.records import Record

COLOURS = {"pruned": GREY, "failed": RED, "running": GREEN}
COLOURS |= dict.fromkeys(("best so far", "full run", "knee", "entropy"), ORANGE)
BANDWIDTH = "bandwidth, over the median distance"
CROWD = 100  # Trials, past which their marks are smaller and fainter.


def of_search(record: Record) -> dict[str, go.Figure]:
    score, charts = measure_of(record).title, {}
    if record.settings.command != "tune":
        return {}
    if history := numbers.search_history(record):
        charts["history"] = _history(history, score)
    if curves := numbers.learning_curves(record):
        charts["curves"] = _curves(curves, score)
    if search_paid(record) and (shares := importances(record)):
        charts["importance"] = _importance(shares)
    if tried := numbers.bandwidth_slice(record):
        charts["slice"] = _slice(tried, score)
    if placed := numbers.bandwidth_and_width(record):
        charts["widths"] = _widths(placed)
    if front := numbers.pareto_front(record):
        styles: dict[str, dict[str, Any]] = {
            "complete": {},
            "front": {"mode": "lines"},
            "knee": {"marker_size": 14},
        }
        traces = [_trace(one, **styles[one.kind]) for one in front]
        charts["pareto"] = figure(
            traces,
            {"title": score},
            {"title": metrics_maximised(record.settings.objective)[1].title},
        )
    return charts


def of_full_run(record: Record) -> dict[str, go.Figure]:
    curves = {
        "promoted": (numbers.promoted_curve(record), measure_of(record).title),
        "training": (numbers.training_curves(record, "mmd2_curve", ["MMD²"]), "minibatch MMD²"),
        "terms": (
            numbers.training_curves(record, "terms_curve", ["attraction", "entropy"]),
            "part of the kernel score",
        ),
    }
    return {
        name: figure(
            [
                _trace(one, mode="lines+markers", marker_size=4 + 3 * (name == "promoted"))
                for one in own
            ],
            _iterations(own),
            {"title": title, "exponentformat": "e"},
            height=280,
        )
        for name, (own, title) in curves.items()
        if len({x for one in own for x, _, _ in one.points}) > 1
    }


def of_runs(curves: Mapping[str, Series]) -> go.Figure:
    """Each run's full run, by the run's name."""
    traces = [
        _trace(one, mode="lines+markers").update(
            name=as_text(name, 40),
            marker_color=PALETTE[index % len(PALETTE)],
            showlegend=True,
            legendgroup=None,
        )
        for index, (name, one) in enumerate(curves.items())
    ]
    return figure(traces, _iterations([*curves.values()]), {"title": SCORE.title})


def _history(series: Sequence[Series], score: str) -> go.Figure:
    end = max(seconds for one in series for seconds, _, _ in one.points)
    unit, size = (
        ("hours", 3_600) if end > 10_800 else ("minutes", 60) if end > 180 else ("seconds", 1)
    )
    traces = []
    for one in series:
        scaled = Series(one.kind, [[(x / size, y, of) for x, y, of in line] for line in one.lines])
        style = {"mode": "lines", "line_shape": "hv"} if one.kind == "best so far" else {}
        traces.append(_trace(scaled, **style))
    x_axis = {"title": unit, "rangemode": "tozero"}
    return figure(traces, x_axis, {"title": score, "range": score_range(series)})


def _curves(series: Sequence[Series], score: str) -> go.Figure:
    mode = "lines" if sum(len(one.lines) for one in series) > CROWD else "lines+markers"
    traces = [_trace(one, mode=mode, line_width=1, marker_size=4) for one in series]
    for one in series:
        if one.kind == "pruned":
            ends = Series("pruned", [line[-1:] for line in one.lines])
            traces.append(_trace(ends, marker_symbol="x", showlegend=False))
    return figure(traces, _iterations(series), {"title": score, "range": score_range(series)})


def _importance(shares: Mapping[str, float]) -> go.Figure:
    bars = go.Bar(
        x=[*shares.values()],
        text=[f"{share:.0%}" for share in shares.values()],
        textposition="outside",
        orientation="h",
        marker_color=BLUE,
        hoverinfo="skip",
    )
    top = max(0.2, 1.15 * max(shares.values()))
    x_axis = {"title": "share of the ranks' variance", "tickformat": ".0%", "range": [0, top]}
    names = {"tickvals": [*range(len(shares))], "ticktext": [f"{as_text(n)} " for n in shares]}
    return figure([bars], x_axis, names | {"autorange": "reversed", "showgrid": False})


def _slice(series: Sequence[Series], score: str) -> go.Figure:
    low, high = score_range(series) or _padded([y for one in series for _, y, _ in one.points])
    median = go.Scatter(
        x=[1, 1],
        y=[low, high],
        name="median heuristic",
        mode="lines",
        line={"color": ORANGE, "dash": "dash"},
        hoverinfo="name",
    )
    tried = [1, *(x for one in series for x, _, _ in one.points)]
    x_axis = logarithmic(BANDWIDTH, tried) | {"range": _padded([*map(math.log10, tried)])}
    return figure([*map(_trace, series), median], x_axis, {"title": score, "range": [low, high]})


def _widths(placed: Sequence[tuple[Point, float]]) -> go.Figure:
    points, ranks = zip(*placed, strict=True)
    bar = {
        "tickvals": [0.03, 0.97],
        "ticktext": ["worst", "best"],
        "thickness": 10,
        "outlinewidth": 0,
    }
    scale = [[0, "rgba(151, 161, 173, 0.35)"], [1, ORANGE]]
    marker = {"color": ranks, "colorscale": scale, "cmin": 0, "cmax": 1, "colorbar": bar}
    trace = _trace(
        Series("trials", [[point] for point in points]), marker_size=11 - 4 * (len(points) > CROWD)
    )
    across, up, _ = zip(*points, strict=True)
    axes = logarithmic(BANDWIDTH, across), logarithmic("mean width of the layers", up)
    return figure([trace.update(marker=marker)], *axes).update_layout(margin_r=80)


def _padded(values: Sequence[float]) -> tuple[float, float]:
    margin = 0.08 * (max(values) - min(values)) or 1
    return min(values) - margin, max(values) + margin


def _iterations(series: Sequence[Series]) -> dict[str, Any]:
    return logarithmic("iteration", [max(1, x) for one in series for x, _, _ in one.points])


def _trace(series: Series, **style: Any) -> go.Scatter:
    """All of its lines in one trace, since a thousand traces would take long to draw."""
    crowded = len(series.lines) > CROWD
    gap = [(None, None, "")] if "lines" in style.get("mode", "") else []
    x, y, labels = zip(*(point for line in series.lines for point in [*line, *gap]), strict=True)
    return go.Scatter(
        x=x,
        y=y,
        hovertext=labels,
        name=series.kind,
        legendgroup=series.kind,
        marker_color=COLOURS.get(series.kind, BLUE),
        opacity=0.55 if crowded else 1,
        hovertemplate="%{hovertext}: %{x:,.4~r}, %{y:.5~g}<extra></extra>",
        **{"mode": "markers", "marker_size": 5 if crowded else 8} | style,
    )
