"""A table's samples against its training rows, in aggregates: columns, pairs and the witness."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from scipy.stats import contingency
from torch import Tensor

from mmd.metrics.projection import Projection2D
from mmd.metrics.table_similarity import column_shapes
from mmd.numerics.distances import thin
from studies.data.schema import Column, Json
from studies.modalities.sample_set import SampleSet, leading, rounded
from studies.modalities.scatter import scatter
from studies.modalities.tables.restoring import restore, values_of

ROWS = 10_000
SHOWN_ROWS, REAL_DOTS = 10, 1_000
BINS, FEWEST_BINS, MEANS_A_BIN = 24, 5, 3
OUTLYING = 0.005  # The share of rows that is gathered into each end bin.
CATEGORIES = 7
PAIRED_COLUMNS = 24
LEVELS = 8  # Of a column, in a table of joint counts.
RAREST = 0.005  # Of the levels that count there. A handful of rows would rule the result.
TRAITS = 3
MISSING = "(missing)"


def views(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> Json:
    return {"plane": scatter(sample_set), "table": _aggregates(sample_set, missing, excess)}


def real_rows(sample_set: SampleSet) -> Json:
    """Samples with their nearest real rows, and the places of real rows in the scatter."""
    dataset, train = sample_set.dataset, sample_set.train
    chosen = sample_set.samples[:SHOWN_ROWS], train[sample_set.nearest[1][:SHOWN_ROWS]]
    texts = (as_text(dataset.schema.columns, rows) for rows in chosen)
    places = Projection2D(dataset.coding, train, dataset.disclosure).places(thin(train, REAL_DOTS))
    return {"pairs": [*zip(*texts, strict=True)], "places": places.tolist()}


def _aggregates(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> Json:
    columns, disclosure, made = (
        sample_set.dataset.schema.columns,
        sample_set.dataset.disclosure,
        sample_set.samples,
    )
    real, shown, least = sample_set.train, sample_set.shown, disclosure.least
    varied = {
        index: column
        for index, column in enumerate(columns)
        if len(shown[:, index].nan_to_num(torch.inf).unique()) > 1
    }
    copies = sample_set.copies
    return {
        "rows": as_text(columns, made[: len(copies)][~copies][:SHOWN_ROWS]),
        "copies": copies.double().mean().item(),
        "columns": [
            _margin(one, real[:, index], shown[:, index], made[:, index])
            for index, one in varied.items()
        ],
        "pairs": _pairs(varied, thin(real, ROWS), made),
        "missing": _traits(varied, missing, least),
        "excess": _traits(varied, excess, 1),
    }


def as_text(columns: tuple[Column, ...], cells: Tensor) -> list[list[str]]:
    frame = restore(columns, cells.numpy())
    rows: list[list[str]] = frame.astype(str).mask(frame.isna(), "").to_numpy().tolist()
    return rows


def _margin(column: Column, real: Tensor, shown: Tensor, made: Tensor) -> Json:
    gap = 1 - column_shapes(made[:, None], thin(real, ROWS)[:, None], [bool(column.categories)])
    about = {"name": str(column.name), "gap": round(gap, 4)}
    pair = {"real": shown, "made": made}
    if column.categories:
        shares = {name: _shares(cells, len(column.categories)) for name, cells in pair.items()}
        top = shares["real"].argsort(descending=True, stable=True)
        top, rest = top.tensor_split([CATEGORIES - (len(top) > CATEGORIES)])
        top = top.sort().values if column.ordered else top
        labels = [_spelt(column, code) for code in top.tolist()]
        labels += [f"({len(rest):,} others)"] * bool(len(rest))
        bars = {name: torch.cat([own[top], own[rest].sum()[None]]) for name, own in shares.items()}
        return about | {"labels": labels, **{k: rounded(v[: len(labels)]) for k, v in bars.items()}}
    known = {name: cells[~cells.isnan()] for name, cells in pair.items()}
    low, high = np.quantile(known["real"], [OUTLYING, 1 - OUTLYING], method="nearest").tolist()
    # Bins of whole steps, or some would hold one more possible value than their neighbours.
    step, most = column.step / column.scale, BINS
    if not shown.nan_to_num().equal(real.nan_to_num()):  # A few means would make a comb.
        most = max(FEWEST_BINS, min(BINS, len(known["real"].unique()) // MEANS_A_BIN))
        low -= (low - float(known["real"].min())) % step if step else 0  # Onto the grid.
    width = step * math.ceil((high - low + step) / step / most) if step else (high - low) / most
    count = min(most, math.floor((high - low + step / 2) / width) + 1) if width else 1
    for name, cells in known.items():
        bins = ((cells - low + step / 2) / (width or 1)).floor().clamp(0, count - 1)
        about[name] = rounded(_shares(bins, count))
    return about | {
        "ends": [_spelt(column, low), _spelt(column, high)],
        "gaps": [cells.isnan().double().mean().item() for cells in pair.values()],
    }


def _pairs(varied: dict[int, Column], real: Tensor, made: Tensor) -> Json:
    """Spearman's correlation between numbers, and Cramér's V where a column has categories."""
    chosen = thin(torch.tensor([*varied], dtype=torch.long), PAIRED_COLUMNS).tolist()
    if len(chosen) < 2:
        return {}
    nominal = [bool(varied[index].categories) for index in chosen]
    count = min(len(real), len(made))  # V is biased upwards in few rows, so both have as many.
    real, made = thin(real, count)[:, chosen], made[:count, chosen]
    pairs: Json = {"names": [str(varied[index].name) for index in chosen]}
    for name, cells in (("real", real), ("made", made)):
        matrix = pd.DataFrame(cells.numpy()).rank().corr().fillna(0).to_numpy(copy=True)
        levels = [*map(_common_levels, cells.T, real.T, nominal)]
        for first, second in combinations(range(len(chosen)), 2):
            if nominal[first] or nominal[second]:
                matrix[first, second] = _cramer(levels[first], levels[second])
                matrix[second, first] = matrix[first, second]
        pairs[name] = matrix.round(3).tolist()
    return pairs


def _common_levels(cells: Tensor, real: Tensor, nominal: bool) -> Tensor:
    """A level that few real rows have joins the commonest, in the samples too."""
    shares = _shares(_levels(real, real, nominal), LEVELS + 1)
    levels = _levels(cells, real, nominal)
    return levels.masked_fill(shares[levels] < RAREST, shares.argmax())


def _levels(cells: Tensor, real: Tensor, nominal: bool) -> Tensor:
    """The real rows' commonest categories and the rest, or their quantiles and a missing value."""
    if nominal:
        sizes = real.long().bincount(minlength=int(cells.max()) + 1)
        return sizes.argsort(descending=True, stable=True).argsort()[cells.long()].clamp_max(LEVELS)
    edges = real.nanquantile(torch.arange(1, LEVELS, dtype=real.dtype) / LEVELS).nan_to_num()
    return torch.bucketize(cells.contiguous(), edges).masked_fill(cells.isnan(), LEVELS)


def _cramer(first: Tensor, second: Tensor) -> float:
    joint = contingency.crosstab(first, second).count
    return float(contingency.association(joint)) if min(joint.shape) > 1 else 0.0


def _traits(varied: dict[int, Column], ranked: Tensor, least: int) -> list[list[str]]:
    """How the first rows differ from all: a column, its value in them, and its value in all.

    Each row is another person's, and a trait is one of `least` of them.
    """
    group = leading(ranked, least)
    traits = []
    for index, column in varied.items():
        own, every = group[:, index], ranked[:, index]
        if column.categories:
            here, there = (_shares(cells, len(column.categories)) for cells in (own, every))
            excess = (here - there) * ((here * len(group)).round() >= least)
            code = int(excess.argmax())
            words = f"{here[code]:.0%} {_spelt(column, code)}", f"{there[code]:.0%}"
            traits.append((float(excess[code]), str(column.name), *words))
            continue
        here, there = own.isnan().double().mean(), every.isnan().double().mean()
        gap = float(here - there) * (int(own.isnan().sum()) >= least)
        traits.append((gap, str(column.name), f"{here:.0%} {MISSING}", f"{there:.0%}"))
        if 2 * here < 1:
            gap = 1 - column_shapes(own[~own.isnan(), None], every[~every.isnan(), None], [False])
            middle = "mean" if own.nanmedian() == every.nanmedian() else "median"
            first, second = (
                _spelt(column, float(getattr(cells, f"nan{middle}")())) for cells in (own, every)
            )
            traits.append((gap, str(column.name), f"{middle} {first}", second))
    return [words for gap, *words in sorted(traits, reverse=True)[:TRAITS] if gap > 0]


def _shares(codes: Tensor, count: int) -> Tensor:
    return codes.long().bincount(minlength=count).double() / max(1, len(codes))


def _spelt(column: Column, cell: float) -> str:
    if column.categories:
        return MISSING if (name := column.categories[int(cell)]) is None else str(name)
    if column.kind in ("number", "integer"):
        return f"{cell:.0f}" if 1e5 <= abs(cell) < 1e12 else f"{cell:.5g}"
    return str(values_of(column, np.array([cell])).astype(str)[0])
