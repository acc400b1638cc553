"""What the readers of numbers and dates share: text that may be read in more ways than one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.tables.sheet import cell_error

PROBE_CELLS = 300
MOSTLY = 0.9
FEW_VALUES = 20  # A column of so few, some of them words, is a category such as 1, 2, 3+.

Cells = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Parsed:
    """A column's filled cells, under each convention that reads them all."""

    kind: str
    option: str
    """The option that chooses among the conventions."""
    readings: dict[str, Cells]
    dtype: str
    remark: str = ""

    @property
    def evidence(self) -> str | None:
        """The convention that this column proves its file to follow."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    def choose(self, text: pd.Series, proven: set[str]) -> Cells:
        """The one reading, or that by the one convention that the file is proven to follow."""
        first, *others = self.readings.values()
        differences = [np.flatnonzero(first != other) for other in others]
        if not (differing := [positions[0] for positions in differences if len(positions)]):
            return first
        if len(proven) == 1 and proven <= self.readings.keys():
            return self.readings[min(proven)]
        option = "--" + self.option.replace("_", "-")
        ways = " or ".join(f"{option} {convention}" for convention in self.readings)
        raise cell_error(text, differing[0], f"can be read in two ways; give {ways}")


def probe(text: pd.Series) -> pd.Series:
    return text.iloc[:: max(1, len(text) // PROBE_CELLS)]


def fitting(
    text: pd.Series, fits: dict[str, NDArray[np.bool_]], kind: str, forced: bool
) -> list[str]:
    """The conventions that fit every cell. Where one fits most, the first misfit is an error."""
    if whole := [convention for convention, fit in fits.items() if fit.all()]:
        return whole
    some = np.any([*fits.values()], axis=0)
    # Tickets and parts have numbers with and without letters. Measurements have marks in them.
    least = 0.5 if text[some].str.contains("[-.,/:]").any() else MOSTLY
    if not (forced or some.all()) and (some.mean() < least or text[some].nunique() <= FEW_VALUES):
        return []
    position = int(max(fits.values(), key=np.mean).argmin())
    raise cell_error(
        text,
        position,
        f"is not a {kind} like the others; mend or empty that cell, or say in a study file what "
        "the column is" + ". If that line is the header, give it as --header" * (position == 0),
    )
