"""How a user's data was shaped and spelt, as samples are again. A model file holds it."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import msgspec

from studies.errors import InputError, suggestion

Cell = str | int | float | bool | None
Json = dict[str, Any]
FEW_VALUES = 20  # A column of so few, some of them words, is a category such as 1, 2, 3+.
GAPS = ("", "None", "nan", "<NA>", "NaT")  # What Python, NumPy and pandas print for one.


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """How a column's values were written as text. The defaults are the plain way."""

    before: str = ""
    after: str = ""
    """A number's currency or unit."""
    mark: str = "."
    grouping: str = ""
    decimals: int = 0
    """That all its numbers have, or 0 for as few as each needs."""
    pattern: str = ""
    """Of a date or a time, in the codes of `studies.modalities.tables.formatting`."""
    truth: str = ""
    """Its word for true, which shows the letter case."""
    gap: str = ""
    padded: tuple[str, ...] = ()
    """The categories that always had spaces after them, with those."""

    @property
    def convention(self) -> str:
        """The order of a date's parts, or else the decimal mark."""
        order = re.sub("[bB]", "m", "".join(re.findall(r"%[-^,]?([YymbBd])", self.pattern)))
        return order.lower() or self.mark


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Of a text file."""

    separator: str = ""
    """Empty for any other source."""
    encoding: str = "utf-8"
    newline: str = "\n"
    header: bool = True


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str | int
    kind: str
    """One of `studies.data.read_options.KINDS`."""
    dtype: str
    """In pandas' words, or `text` for what pandas makes of strings, or `date` for date objects."""
    categories: tuple[Cell, ...] = ()
    """By their codes. None, the last, is a missing one."""
    ordered: bool = False
    pooled: int = -1
    """The code that rare categories were given, if any were."""
    scale: float = 1.0
    step: float = 0.0
    """Values lie `step / scale` apart. 0 is no rounding."""
    calendar: str = ""
    """`day` for dates without a time, and `month` for those that are also the first of one."""
    fresh: int | str = ""
    """The number from which new identifiers count, or their prefix."""
    stand_in: str = ""
    """The shape that those numbers are given, from `studies.modalities.tables.stand_ins`."""
    stride: int = 0
    """Between the new identifiers of two seeds. With 0, as in format 2, all seeds count alike."""
    spelling: Spelling = Spelling()
    holder: str = ""
    """`object`, `decimal`, `arrow` or a dtype's name, where a frame held `dtype`'s values so."""
    arrow: str = ""
    """Its Arrow type, if the data had one."""
    about: str = ""
    """What it was taken for, in words."""

    @property
    def precision(self) -> str:
        """The NumPy float type that its numbers were rounded to."""
        return own if (own := self.dtype.lower()) in ("float16", "float32") else "float64"

    @property
    def gap(self) -> int | None:
        """The code of the category that is a missing cell, if there is one."""
        return len(self.categories) - 1 if None in self.categories[-1:] else None

    def plain(self, **changes: Any) -> "Column":
        return replace(self, spelling=Spelling(), **changes)


@dataclass(frozen=True, kw_only=True)
class Schema:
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
    dialect: Dialect = Dialect()
    levels: tuple[int | float, ...] = ()
    """Of image files with more than 8 bits: the values that black and white stand for."""
    joint_window: bool = False
    """See `ReadOptions`."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Schema":
        return msgspec.convert(json.loads(text), cls)


def index_of(value: object, choices: Sequence[Cell], complaint: str) -> int:
    """In any letter case. A missing value is spelt as nothing."""
    wanted, *spelt = ("" if one is None else str(one) for one in (value, *choices))
    if not isinstance(value, str) and wanted in GAPS:
        wanted = ""
    for spell in (str, lambda text: text.strip().casefold().removesuffix(".0")):
        if spell(wanted) in (known := [*map(spell, spelt)]):
            return known.index(spell(wanted))
    raise InputError(f"{complaint} {wanted!r}; {suggestion(wanted, spelt)}")
