"""Plotly figures of an inspection. Real data is blue, and samples are orange."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from reports.charts.arrays import of_profile
from reports.charts.style import (
    BLUE,
    FAINT_BLUE,
    FAINT_ORANGE,
    ORANGE,
    as_text,
    figure,
)
from reports.charts.tables import of_table
from studies.data.schema import Json, Schema
from studies.modalities.registry import modality_of
from tuner.storage.inspection import Inspection

VIEWS = {"profile": of_profile, "table": of_table}
"""What draws each view that only some modalities have."""

Places = Sequence[Sequence[float]]


def of_model(inspection: Inspection, schema: Schema, real: Places = ()) -> dict[str, go.Figure]:
    """`real` are the places of real rows, if the user has asked for them."""
    charts = {"distances": _distances(inspection.distances, modality_of(schema).unit)}
    if inspection.plane:
        charts["plane"] = _plane(inspection.plane, schema, real)
    for name, draw in VIEWS.items():
        charts |= draw(view) if (view := getattr(inspection, name)) else {}
    return charts


def _distances(distances: Json, unit: str) -> go.Figure:
    sides = (
        ("real", f"validation {unit}", BLUE, FAINT_BLUE),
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
        "title": f"distance to the nearest training {unit[:-1]}",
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
        height=300,
    )
