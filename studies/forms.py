"""The form that a user's data came in, which samples are given again. A model file holds it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

Cell = str | int | float | bool | None


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str | int
    kind: str
    """One of `studies.reading.KINDS`."""
    dtype: str
    """In pandas' words, or `text` for what pandas makes of strings, or `date` for date objects."""
    categories: tuple[Cell, ...] = ()
    """By their codes. None, the last, is a missing one."""
    ordered: bool = False
    scale: float = 1.0
    step: float = 0.0
    """Values lie `step / scale` apart. 0 is no rounding."""
    calendar: str = ""
    """`day` for dates without a time, and `month` for those that are also the first of one."""
    fresh: int | str = ""
    """The number from which new identifiers count, or their prefix."""
    about: str = ""
    """What it was taken for, in words."""


@dataclass(frozen=True, kw_only=True)
class Form:
    kind: str = "images"
    """`images` with pixels in [0, 1], another `array`, or a `table`."""
    container: str = "numpy"
    """Or `torch` or `pandas`."""
    shape: tuple[int, ...] = ()
    """Of one sample in an array."""
    dtype: str = "float32"
    columns: tuple[Column, ...] = ()
    """Of a table, and of an array that is narrow enough to be modelled as one."""
    label: str = ""
    classes: tuple[Cell, ...] = ()

    @property
    def unit(self) -> str:
        return "images" if self.kind == "images" else "rows"

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Form":
        content = _with_tuples(json.loads(text))
        columns = tuple(Column(**_with_tuples(column)) for column in content.pop("columns"))
        return cls(**content, columns=columns)


def describe_outline(outline: Mapping[str, Any]) -> str:
    """Of `Dataset.outline`."""
    what = f"shape {'x'.join(map(str, outline['shape'] or [1]))}"
    what = f"{outline['columns']:,} columns" if outline["kind"] == "table" else what
    counts = "{:,} for training, {:,} for validation and {:,} for the test"
    return f"{Form(kind=outline['kind']).unit} of {what}; {counts.format(*outline['splits'])}"


def _with_tuples(content: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(one) if isinstance(one, list) else one for key, one in content.items()}
