"""Numbers in text: with a decimal point or comma, grouped digits, a currency or a percent sign."""

import numpy as np
import pandas as pd
import pyarrow as pa

from studies.tables.sheet import cell_error
from studies.tables.spellings import Cells, Parsed, fitting, probe

SPACES = " \u00a0\u202f\u2009"
GROUPING = SPACES + "'\u2019"
UNIT = r"[$€£¥₹%]|USD|EUR|GBP|CHF"
PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
INFINITE = r"[-+−]?(?i:inf|infinity|∞)"
CODE = r"0\d+|\d{16,}"  # As a number, it would lose its zeros or its last digits.
EXACT = 2**49  # Below this, a float64 still shows whether it is whole.


def _pattern(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]\d\d)*[{other}{GROUPING}]\d{{3}})+"
    return rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"


OTHER_MARK = {".": ",", ",": "."}
PATTERNS = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}


def parse_numbers(text: pd.Series, decimal: str, forced: bool) -> Parsed | None:
    """From filled cells. None if they are no numbers, and an error if only a few are not."""
    some = probe(text)
    if not forced and _matches(_bare(some), "|".join([*PATTERNS.values(), INFINITE])).mean() < 0.5:
        return None
    marks, unit = [decimal] if decimal else [*PATTERNS], ""
    if "." in marks and _matches(some, PLAIN).all() and _matches(text, PLAIN).all():
        bare, pointed = text, text.str.contains(".", regex=False).any()
        comma = "," in marks and _matches(some, PATTERNS[","]).all()
        marks = [".", ","] if comma and _matches(text, PATTERNS[","]).all() else ["."]
        readings = {mark: _floats(text if mark == "." else _plain(text, mark)) for mark in marks}
    else:
        if (infinite := _matches(text, INFINITE)).any():
            raise cell_error(text, int(infinite.argmax()), "is not finite; mend or empty that cell")
        bare = _bare(text)
        fits = {mark: _matches(bare, PATTERNS[mark]) for mark in marks}
        if not (marks := fitting(text, fits, "number", forced)):
            return None
        units = text.str.extract(f"({UNIT})")[0].dropna()
        if len(units) and (mixed := units.ne(unit := units.iloc[0]).to_numpy(bool)).any():
            raise cell_error(text[units.index], int(mixed.argmax()), f"is not in {unit}; mend it")
        pointed = bare.str.contains(marks[0], regex=False).any()
        readings = {mark: _floats(_plain(bare, mark)) for mark in marks}
        if unit == "%":
            if not (percent := text.str.contains("%").to_numpy(bool)).all():
                raise cell_error(text, int(percent.argmin()), "has no % as the others do; mend it")
            readings = {mark: _hundredths(values) for mark, values in readings.items()}
    if not forced and not pointed and _matches(bare, CODE).any():
        return None
    # 1.0 is written by programs that hold floats, unless gaps in whole numbers made them so.
    dtype = "float64" if unit == "%" or (pointed and len(marks) == 1) else "int64"
    remark = {"": "", "%": "percentages as fractions"}.get(unit, f"in {unit}")
    return Parsed(kind="number", option="decimal", readings=readings, dtype=dtype, remark=remark)


def rounding(values: np.ndarray) -> tuple[float, float]:
    """The `scale` and `step` of the coarsest decimal grid that holds these finite values."""
    largest = float(np.abs(values).max(initial=0))
    limit = EXACT if values.dtype == np.float64 else 2 ** (np.finfo(values.dtype).nmant - 3)

    def on_grid(part: np.ndarray, scale: float) -> bool:
        nearest = np.round(part.astype(np.float64) * scale) / scale
        return bool((nearest.astype(part.dtype) == part).all())

    for scale in (10.0**decimals for decimals in range(23)):
        if largest * scale > (limit if scale > 1 else 2**62):
            break
        if on_grid(values[:100], scale) and on_grid(values, scale):
            whole = np.round(values.astype(np.float64) * scale).astype(np.int64)
            return scale, float(np.gcd.reduce(whole - whole[:1]) or 1)
    return 1.0, 0.0


def _bare(text: pd.Series) -> pd.Series:
    """Without a unit, and with a plain minus for an accountant's brackets or a late sign."""
    text = text.str.replace(f"[{SPACES}]*(?:{UNIT})[{SPACES}]*", "", regex=True)
    text = text.str.replace("[−\u2010-\u2014]", "-", regex=True)
    return text.str.replace(r"^\(([^()]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)


def _plain(bare: pd.Series, mark: str) -> pd.Series:
    ungrouped = bare.str.replace(f"[{OTHER_MARK[mark]}{GROUPING}]", "", regex=True)
    return ungrouped.str.replace(mark, ".", regex=False)


def _floats(plain: pd.Series) -> Cells:
    values: Cells = np.asarray(pa.array(plain).cast(pa.float64()))
    return values


def _hundredths(values: Cells) -> Cells:
    scale, step = rounding(values)
    return np.round(values * scale) / (100 * scale) if step else values / 100


def _matches(text: pd.Series, pattern: str) -> np.ndarray:
    matches: np.ndarray = text.str.contains(f"^(?:{pattern})$").to_numpy(bool)
    return matches
