"""A transform from the layout that a model file holds."""

from collections.abc import Mapping
from typing import Any

import msgspec

from mmd.transforms.base import RangeTransform, Transform
from mmd.transforms.columns import build_column
from mmd.transforms.rules import Rule, Rules
from mmd.transforms.table import TableTransform


def build_transform(layout: Mapping[str, Any]) -> Transform:
    if "margins" in layout:
        table = TableTransform([build_column(description) for description in layout["margins"]])
        table.rules = Rules(msgspec.convert(layout.get("rules", []), list[Rule]), len(table.sizes))
        return table
    return RangeTransform(**layout) if layout else Transform()
