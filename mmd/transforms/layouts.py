"""A transform from the layout that a model file holds."""

from collections.abc import Mapping
from typing import Any

from mmd.transforms.base import RangeTransform, Transform
from mmd.transforms.columns import build_column
from mmd.transforms.table import TableTransform


def build_transform(layout: Mapping[str, Any]) -> Transform:
    if "margins" in layout:
        return TableTransform([build_column(description) for description in layout["margins"]])
    return RangeTransform(**layout) if layout else Transform()
