"""The correlations between a table's columns."""

from collections.abc import Sequence
from itertools import combinations

import plotly.graph_objects as go

from reports.charts.style import as_text, figure
from studies.data.schema import Json

LISTED_PAIRS = 3
LEAST_GAP = 0.1


def of_table(table: Json) -> dict[str, go.Figure]:
    sides = ("real", "made") if (pairs := table["pairs"]) else ()
    return {f"pairs-{side}": _pairs(pairs["names"], pairs[side]) for side in sides}


def widest_gaps(pairs: Json) -> list[tuple[str, str, float, float]]:
    """The pairs of columns whose correlation is most wrong: their names, the real and the made."""
    names, real, made = pairs["names"], pairs["real"], pairs["made"]
    every = [
        (names[i], names[j], real[i][j], made[i][j]) for i, j in combinations(range(len(names)), 2)
    ]
    every.sort(key=lambda pair: -abs(pair[2] - pair[3]))
    return [pair for pair in every[:LISTED_PAIRS] if abs(pair[2] - pair[3]) >= LEAST_GAP]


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
