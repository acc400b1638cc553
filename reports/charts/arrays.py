"""A wide array's samples along a row. Real data is blue, and samples are orange."""

import plotly.graph_objects as go

from reports.charts.style import BLUE, CLEAR, FAINT_BLUE, FAINT_ORANGE, GREY, ORANGE, figure
from studies.data.schema import Json


def of_profile(profile: Json) -> dict[str, go.Figure]:
    return {"profile": _profile(profile), "witness": _witness(profile)}


def _profile(profile: Json) -> go.Figure:
    at, traces = profile["at"], []
    for key, name, colour, faint in (
        ("real", "real", BLUE, FAINT_BLUE),
        ("made", "samples", ORANGE, FAINT_ORANGE),
    ):
        low, middle, high = profile[key]
        band = {"fill": "toself", "fillcolor": faint, "line_color": CLEAR, "hoverinfo": "skip"}
        traces.append(go.Scatter(x=at + at[::-1], y=low + high[::-1], showlegend=False, **band))
        traces.append(go.Scatter(x=at, y=middle, name=name, mode="lines", line_color=colour))
    thin = {"mode": "lines", "line": {"color": ORANGE, "width": 0.6}, "showlegend": False}
    traces += [go.Scatter(x=at, y=row, name="a sample", **thin) for row in profile["samples"]]
    return figure(traces, {"title": "place in the row"}, {})


def _witness(profile: Json) -> go.Figure:
    lines = (
        ("too little: real rows", profile["missing"], BLUE),
        ("too much: samples", profile["excess"], ORANGE),
        ("median of all", profile["real"][1], GREY),
    )
    traces = [
        go.Scatter(x=profile["at"], y=values, name=name, mode="lines", line_color=colour)
        for name, values, colour in lines
    ]
    return figure(traces, {"title": "place in the row"}, {})
