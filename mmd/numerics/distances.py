"""Squared Euclidean distances by one matmul: |x - y|² = |x|² + |y|² - 2 x·y.

The expansion cancels badly far from the origin, so points are centred before it.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from mmd.numerics.matmul import product

BLOCK_ELEMENTS = 2**22
MEDIAN_ROWS = 1_000
FEW_DIMENSIONS = 32


def as_points(values: Tensor, name: str, least: int = 2) -> Tensor:
    """Flatten (N, ...) to floating-point (N, D), refusing what would make a result NaN."""
    values = torch.as_tensor(values)
    rows = len(values) if values.ndim else 1
    if rows < least or values.numel() == 0:
        needed = {1: "one row is", 2: "two rows are"}.get(least, f"{least} rows are")
        raise ValueError(f"at least {needed} needed, but {name} has shape {tuple(values.shape)}")
    points = values.reshape(rows, -1)
    if points.dtype not in (torch.float32, torch.float64):
        points = points.float() if points.is_floating_point() else points.double()
    if not math.isfinite(points.detach().sum()) and not points.isfinite().all():
        row, column = (~points.isfinite()).nonzero()[0].tolist()
        raise ValueError(
            f"every value must be finite, but {name} has {points[row, column].item()} in row "
            f"{row}, column {column} (counted from 0); fill that cell or drop the row"
        )
    return points


def as_pair(x: Tensor, y: Tensor, names: tuple[str, str], least: int = 2) -> tuple[Tensor, Tensor]:
    """Two sets as points of one type in one space."""
    x, y = as_points(x, names[0], least), as_points(y, names[1], least)
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"both sets need the same number of columns, but {names[0]} has {x.shape[1]} "
            f"and {names[1]} has {y.shape[1]}"
        )
    dtype = torch.promote_types(x.dtype, y.dtype)
    return x.to(dtype), y.to(dtype)


def squared_norms(points: Tensor) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(points, dim=-1)
    return norms.square_()


def expand(x: Tensor, x_norms: Tensor, y: Tensor, y_norms: Tensor) -> Tensor:
    """Squared distances between centred points. Rounding may leave some just below zero."""
    return product(-2 * x, y, y_norms).add_(x_norms[:, None])


def distance_blocks(x: Tensor, y: Tensor) -> Iterator[Tensor]:
    """Squared distances from x to all of y, some rows at a time."""
    if x.shape[1] <= FEW_DIMENSIONS:
        # In few dimensions, neighbours can lie closer together than float32 resolves.
        x, y = x.double(), y.double()
    x, y = x.detach(), y.detach()
    centre = y.mean(0)
    y = y - centre
    y_norms = squared_norms(y)
    for block in x.split(max(128, BLOCK_ELEMENTS // len(y))):
        block = block - centre
        yield expand(block, squared_norms(block), y, y_norms).clamp_min_(0)


def joined(parts: Iterable[Tensor], rows: int) -> Tensor:
    """Like `torch.cat`, but each part is dropped before the next is made.

    Small results that stay alive between large temporaries split the heap, by gigabytes in all.
    """
    whole, start = torch.empty(0), 0
    for part in parts:
        whole = whole if start else part.new_empty(rows, *part.shape[1:])
        whole[start : start + len(part)] = part
        start += len(part)
    return whole


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """All squared distances, (len(x), len(y)). A set against itself has a zero diagonal."""
    squared = joined(distance_blocks(x, y), len(x))
    return squared.fill_diagonal_(0) if x is y or torch.equal(x, y) else squared


def median_distance(points: Tensor) -> float:
    """The median heuristic: the median distance between distinct points.

    Repeated rows count once, so the result is positive even when most rows are the same.
    Large sets are thinned evenly to `MEDIAN_ROWS` rows.

    Raises:
        ValueError: If all rows are the same, or a value is not finite.
    """
    points = as_points(points, "the data").detach()
    chosen = thin(points, MEDIAN_ROWS).unique(dim=0)
    if len(chosen) < 2:
        others = points[(points != chosen).any(1)]
        chosen = torch.cat([chosen, thin(others, MEDIAN_ROWS)]).unique(dim=0)
    if len(chosen) < 2:
        raise ValueError(
            f"a bandwidth needs two different rows, but all {len(points)} are the same"
        )
    chosen = chosen.double()
    squared = squared_distances(chosen, chosen)
    return quantile(squared[torch.ones_like(squared, dtype=torch.bool).triu_(1)].sqrt(), 0.5)


def quantile(values: Tensor, share: float) -> float:
    """Torch's sorts all of the values, which takes ten times as long."""
    return float(np.quantile(values.cpu().numpy(), share))


def thin(points: Tensor, rows: int) -> Tensor:
    """At most `rows` rows, evenly spaced, so that sorted data keeps its mix."""
    if len(points) <= rows:
        return points
    return points[torch.arange(rows, device=points.device) * len(points) // rows]
