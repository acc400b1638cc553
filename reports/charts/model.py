"""Plotly figures of an inspection. Real data is blue, and samples are orange."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import plotly.graph_objects as go

from reports.charts.style import BLUE, CLEAR, GREY, ORANGE, as_text, figure
from studies.data.schema import Schema
from tuner.storage.inspection import Inspection, Json

FAINT_BLUE, FAINT_ORANGE = "rgba(59, 130, 214, 0.22)", "rgba(232, 115, 12, 0.18)"
LISTED_PAIRS = 3
LEAST_GAP = 0.1

Places = Sequence[Sequence[float]]


def of_model(inspection: Inspection, schema: Schema, real: Places = ()) -> dict[str, go.Figure]:
    """`real` are the places of real rows, if the user has asked for them."""
    charts = {"distances": _distances(inspection.distances, schema)}
    if inspection.plane:
        charts["plane"] = _plane(inspection.plane, schema, real)
    if inspection.profile:
        charts |= {"profile": _profile(inspection.profile), "witness": _witness(inspection.profile)}
    if pairs := inspection.table.get("pairs"):
        charts |= {
            f"pairs-{side}": _pairs(pairs["names"], pairs[side]) for side in ("real", "made")
        }
    return charts


def widest_gaps(pairs: Json) -> list[tuple[str, str, float, float]]:
    """The pairs of columns whose correlation is most wrong: their names, the real and the made."""
    names, real, made = pairs["names"], pairs["real"], pairs["made"]
    every = [
        (names[i], names[j], real[i][j], made[i][j]) for i, j in combinations(range(len(names)), 2)
    ]
    every.sort(key=lambda pair: -abs(pair[2] - pair[3]))
    return [pair for pair in every[:LISTED_PAIRS] if abs(pair[2] - pair[3]) >= LEAST_GAP]


def _distances(distances: Json, schema: Schema) -> go.Figure:
    sides = (
        ("real", f"validation {schema.unit}", BLUE, FAINT_BLUE),
        ("samples", "samples", ORANGE, FAINT_ORANGE),
    )
    traces = [
        go.Scatter(
            x=distances["edges"],
            y=distances[key] + distances[key][-1:],
            name=name,
            mode="lines",
            line={"color": colour, "shape": "hv"},
            fill="tozeroy",
            fillcolor=faint,
        )
        for key, name, colour, faint in sides
    ]
    x_axis = {
        "title": f"distance to the nearest training {schema.unit[:-1]}",
        "rangemode": "tozero",
    }
    return figure(traces, x_axis, {"tickformat": ".0%"}, height=280)


def _plane(plane: Json, schema: Schema, real: Places) -> go.Figure:
    counts, low, high = (np.array(plane[key]) for key in ("counts", "low", "high"))
    columns = [schema.columns[index] for index in plane["columns"]]
    # Plotly counts dates in milliseconds, and a table in microseconds.
    scales = np.array([1e-3 if one.kind == "date" else 1 for one in columns] or [1, 1])
    x, y = (scales * (low + (np.arange(len(counts))[:, None] + 0.5) * (high - low) / len(counts))).T
    density = go.Heatmap(
        x=x.tolist(),
        y=y.tolist(),
        z=np.sqrt(counts).round(2).tolist(),
        colorscale=[[0, "rgba(59, 130, 214, 0)"], [1, BLUE]],
        name="real rows, by cell",
        showscale=False,
        showlegend=True,
        hoverinfo="skip",
    )
    dots = [
        go.Scatter(
            x=[place[0] * scales[0] for place in places],
            y=[place[1] * scales[1] for place in places],
            name=name,
            mode="markers",
            marker={"color": colour, "size": 3.5, "opacity": 0.8},
        )
        for name, places, colour in (
            ("real rows", real, BLUE),
            ("samples", plane["samples"], ORANGE),
        )
        if places
    ]
    titles = [as_text(one.name, 40) for one in columns] or ["first principal axis", "second axis"]
    x_axis, y_axis = [
        {"title": title, "range": [scale * start, scale * end], "showgrid": False}
        | ({"type": "date"} if scale != 1 else {})
        for title, scale, start, end in zip(titles, scales, low, high, strict=True)
    ]
    return figure(
        dots if real else [density, *dots],
        x_axis,
        y_axis,
        height=250 if schema.columns and not columns else 400,
    )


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


def _pairs(names: Sequence[str], matrix: Sequence[Sequence[float]]) -> go.Figure:
    """The lower triangle. Axes count the columns, since two shortened names may be the same."""
    rows, count = range(1, len(names)), len(names) - 1
    cells = go.Heatmap(
        z=[[matrix[i][j] if j < i else None for j in range(count)] for i in rows],
        hovertext=[
            [f"{as_text(names[i], 40)} and {as_text(one, 40)}" for one in names] for i in rows
        ],
        hovertemplate="%{hovertext}: %{z:.2f}<extra></extra>",
        hoverongaps=False,
        colorscale=[[0, "#9467d8"], [0.5, "rgba(140, 150, 165, 0.1)"], [1, "#129488"]],
        colorbar={"thickness": 10, "outlinewidth": 0, "len": 0.6, "tickvals": [-1, 0, 1]},
        zmin=-1,
        zmax=1,
        xgap=1,
        ygap=1,
    )
    labels = [*map(as_text, names)]
    ticks = {"tickvals": [*range(count)], "showgrid": False, "tickfont_size": 11}
    x_axis = ticks | {"ticktext": labels[:-1], "tickangle": -60}
    y_axis = ticks | {"ticktext": labels[1:], "autorange": "reversed"}
    return figure([cells], x_axis, y_axis, height=min(520, 150 + 24 * count))
