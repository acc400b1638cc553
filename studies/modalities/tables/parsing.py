"""What the readers of numbers and dates share: text that may be read in more ways than one."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from studies.data.schema import FEW_VALUES, Spelling
from studies.modalities.tables.raw_table import cell_error

PROBE_CELLS = 300
MOSTLY = 0.9

Cells = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Parsed:
    """A column's filled cells, under each convention that reads them all."""

    kind: str
    option: str
    """The option that chooses among the conventions."""
    readings: dict[str, Cells]
    dtype: str
    spelling: Callable[[str], Spelling]
    """Under a convention."""
    remark: str = ""
    likely: set[str] = field(default_factory=set)
    """The conventions that its own cells suggest, short of proof."""

    @property
    def evidence(self) -> str | None:
        """The convention that this column proves its file to follow."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    def choose(self, text: pd.Series, proven: set[str]) -> str:
        """The one convention that reads it, or the one that the file is proven to follow."""
        if len(proven) == 1 and proven <= self.readings.keys():
            return min(proven)
        first, *others = self.readings.values()
        differences = [np.flatnonzero(first != other) for other in others]
        if not (differing := [positions[0] for positions in differences if len(positions)]):
            return next(iter(self.readings))
        option = "--" + self.option.replace("_", "-")
        ways = " or ".join(f"{option} {convention}" for convention in self.readings)
        raise cell_error(text, int(differing[0]), f"can be read in two ways; give {ways}")


def probe(text: pd.Series) -> pd.Series:
    return text.iloc[:: max(1, len(text) // PROBE_CELLS)]


def contains(text: pd.Series, pattern: str) -> NDArray[np.bool_]:
    """By Arrow, in linear time. For many patterns, pandas runs Python's `re` on every cell."""
    found = pc.match_substring_regex(_as_arrow(text), pattern).fill_null(False)
    return np.asarray(found, bool)


def extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group."""
    groups = pc.extract_regex(_as_arrow(text), pattern)
    table = pa.table(groups.flatten(), [one.name for one in groups.type])
    frame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    return frame.set_axis(text.index)


def fitting(
    text: pd.Series, fits: dict[str, NDArray[np.bool_]], kind: str, forced: bool
) -> list[str]:
    """The conventions that fit every cell. Where one fits most, the first misfit is an error."""
    if whole := [convention for convention, fit in fits.items() if fit.all()]:
        return whole
    some = np.any([*fits.values()], axis=0)
    # Tickets and parts have numbers with and without letters. Measurements have marks in them.
    least = 0.5 if contains(text[some], "[-.,/:]").any() else MOSTLY
    fit, misfit = text[some].nunique(), text[~some].nunique()
    # A few words, such as <5 or refused, may fill any share of a measurement's cells.
    mostly = some.mean() >= least or fit >= MOSTLY * (fit + misfit)
    if not (forced or some.all()) and (not mostly or fit <= FEW_VALUES):
        return []
    position = int(max(fits.values(), key=np.mean).argmin())
    raise cell_error(
        text,
        position,
        f"is not a {kind} like the others; mend or empty that cell, or say with --column what "
        "the column is" + ". If that line is the header, give it as --header" * (position == 0),
    )


def _as_arrow(text: pd.Series) -> pa.ChunkedArray:
    return pa.table({"": text.array}).column(0).cast(pa.large_string())
