"""Two arrays or sets of images as points of one space, for `compare`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mmd.transforms.base import RangeTransform
from mmd.transforms.columns import ColumnSpec
from studies.errors import InputError
from studies.modalities.arrays.read import (
    NARROW,
    RawArray,
    as_cells,
    as_pixels,
    holds_pictures,
    picture_axes,
    refuse,
)
from studies.modalities.sides import Side, as_columns, choose_rows


def pair_arrays(sources: Sequence[Sequence[RawArray]], notes: list[str]) -> list[Side]:
    blocks = [*map(_joined, sources)]
    notes += [note for block in blocks for note in block.notes]
    pictures = all(map(holds_pictures, blocks))
    values = [block.values for block in blocks]
    if pictures:  # Channels may come first in one and last in the other.
        values = [
            v.transpose(0, *(1 + a for a in picture_axes(v.shape[1:]) or (0, 1))) for v in values
        ]
    shapes = [[side for side in one.shape[1:] if side > 1] or [1] for one in values]
    width = math.prod(shapes[0])
    if shapes[0] != shapes[1] and not (width == math.prod(shapes[1]) and 1 in map(len, shapes)):
        raise InputError(
            f"the rows of {blocks[0].origin} have shape {values[0].shape[1:]}, but those of "
            f"{blocks[1].origin} {values[1].shape[1:]}; give data of one kind"
        )
    rows = [choose_rows(len(block.values), width, block.origin, notes) for block in blocks]
    values = [one[own].reshape(len(own), -1) for one, own in zip(values, rows, strict=True)]
    in_unit = all(one.dtype == np.uint8 or 0 <= one.min() <= one.max() <= 1 for one in values)
    if pictures or (in_unit and any(map(holds_pictures, blocks))):
        points = torch.from_numpy(np.concatenate([*map(as_pixels, values)]))
    elif width <= NARROW:
        cells = [as_cells(replace(b, values=v)) for b, v in zip(blocks, values, strict=True)]
        points = as_columns(np.concatenate(cells).astype(float), [ColumnSpec()] * width)
    else:
        for block, one, own in zip(blocks, values, rows, strict=True):
            refuse(np.isnan(one), "no number", block.origin, own)
        pool = torch.from_numpy(np.concatenate(values).astype(float))
        points = RangeTransform.fit(pool, whole=False).encode(pool)

    def side(block: RawArray, chosen: Any, points: Tensor) -> Side:
        def describe(index: int) -> dict[str, Any]:
            name = block.names[chosen[index]] if len(block.names) else chosen[index]
            return {"place": str(name) if isinstance(name, Path) else f"{block.origin}, row {name}"}

        return Side(points=points, describe=describe)

    return [*map(side, blocks, rows, points.split([*map(len, rows)]))]


def _joined(blocks: Sequence[RawArray]) -> RawArray:
    """All splits of one source."""
    if len(blocks) == 1:
        return blocks[0]
    values = np.concatenate([block.values for block in blocks])
    return replace(blocks[0], values=values, names=[n for block in blocks for n in block.names])
