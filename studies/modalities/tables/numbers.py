"""Numbers in text: with a decimal point or comma, grouped digits, a currency or another unit."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from studies.data.schema import FEW_VALUES, Spelling
from studies.modalities.tables.cleaning import with_plain_digits
from studies.modalities.tables.identifiers import is_measure
from studies.modalities.tables.parsing import Cells, Parsed, contains, extract, fitting, probe
from studies.modalities.tables.raw_table import cell_error

SPACES = " \u00a0\u202f\u2009"
GROUPING = SPACES + "'\u2019"
CURRENCY = (
    r"[A-Z]{0,3}\p{Sc}[A-Z]{0,3}|(?i:kr|zł|kč|ft|lei|rs|rp|fr)\.?|RM|TL|円|元|원|USD|EUR|GBP"
    r"|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|SEK|NOK|DKK|ISK|PLN|CZK|HUF|RON|RUB|UAH|TRY|ILS|AED"
    r"|SAR|ZAR|NGN|KES|EGP|BRL|MXN|ARS|CLP|COP|KRW|THB|IDR|MYR|PHP|VND|TWD|PKR"
)
AFFIXED = (
    rf"(?s)^(?P<sign>[-+(]?)(?P<before>(?:{CURRENCY}|%|[A-Z][A-Za-z]{{0,2}}[./]*[{SPACES}])[{SPACES}]*)?"
    r"(?P<digits>.*?)"
    rf"(?P<after>[{SPACES}]*[\pL\p{{Sc}}%°][\pL\p{{Sc}}%°/²³.]{{0,11}})?(?P<close>[-)]?)$"
)
PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
INFINITE = r"[-+−]?(?i:inf|infinity|∞)"
CODE = r"0\d+|\d{16,}"  # As a number, it would lose its zeros or its last digits.
PADDED = r"0\d+[.,]\d+"
EXACT = 2**49  # Below this, a float64 still shows whether it is whole.
MOST_UNITS = 5
MOST_DECIMALS = 6  # That samples are padded to.


def _pattern(mark: str, other: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}]\d\d)*[{other}{GROUPING}]\d{{3}})+"
    plain = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    return rf"[-+]?(?:{grouped}(?:[{mark}]\d*)?|{plain})"


OTHER_MARK = {".": ",", ",": "."}
PATTERNS = {mark: _pattern(mark, other) for mark, other in OTHER_MARK.items()}


def parse_numbers(text: pd.Series, decimal: str, forced: bool) -> Parsed | None:
    """From filled cells. None if they are no numbers, and an error if only a few are not."""
    some, marks = probe(text), [decimal] if decimal else [*PATTERNS]
    before = after = ""
    if "." in marks and _matches(some, PLAIN).all() and _matches(text, PLAIN).all():
        bare, pointed = text, text.str.contains(".", regex=False).any()
        comma = "," in marks and _matches(some, PATTERNS[","]).all()
        marks = [".", ","] if comma and _matches(text, PATTERNS[","]).all() else ["."]
        readings = {mark: _floats(text if mark == "." else _plain(text, mark)) for mark in marks}
    else:
        digits = without_units(some.drop_duplicates())
        if not forced and _matches(digits, "|".join(PATTERNS.values())).mean() < 0.3:
            return None
        if (infinite := _matches(text, INFINITE)).any():
            raise cell_error(text, int(infinite.argmax()), "is not finite; mend or empty that cell")
        bare, before, after = _unit(text, forced)
        fits = {mark: _matches(bare, PATTERNS[mark]) for mark in marks}
        if not (marks := fitting(text, fits, "number", forced)):
            return None
        pointed = bare.str.contains(marks[0], regex=False).any()
        readings = {mark: _floats(_plain(bare, mark)) for mark in marks}
    if not forced and not (before or after) and _are_codes(text.name, bare, marks, pointed):
        return None
    if (unit := (before + after).strip()) == "%":
        readings = {mark: _hundredths(values) for mark, values in readings.items()}
    # 1.0 is written by programs that hold floats, unless gaps in whole numbers made them so.
    dtype = "float64" if unit == "%" or (pointed and len(marks) == 1) else "int64"
    return Parsed(
        kind="number",
        option="decimal",
        readings=readings,
        dtype=dtype,
        remark={"": "", "%": "percentages as fractions"}.get(unit, f"in {unit}"),
        spelling=partial(_spelling, bare, before, after),
        likely=_likely_marks(bare, unit) if len(marks) > 1 else set(),
    )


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


def without_units(text: pd.Series) -> pd.Series:
    return _digits(_parts(with_plain_digits(text)))


def amounts(bare: pd.Series, mark: str) -> Cells:
    """Of cells without units, by this decimal mark. Any other cell is NaN."""
    return _floats(_plain(bare.where(_matches(bare, PATTERNS[mark])), mark))


def _parts(text: pd.Series) -> pd.DataFrame:
    text = text.str.replace("[−\u2010-\u2014]", "-", regex=True)
    return extract(text.str.replace(r"(\d)[.,]--?", r"\1", regex=True), AFFIXED)  # 450,- is 450.


def _digits(parts: pd.DataFrame) -> pd.Series:
    """With a plain minus for an accountant's brackets or a late sign."""
    signed = parts["sign"] + parts["digits"] + parts["close"]
    return signed.str.replace(r"^\(([^()]+)\)$|^([\d.,]+)-$", r"-\1\2", regex=True)


def _unit(text: pd.Series, forced: bool) -> tuple[pd.Series, str, str]:
    """The cells without their one unit, and how that is written before and after a number.

    Where letters beside the digits are no unit, the cells stay as they are.
    """
    parts = _parts(text)
    bare = _digits(parts)
    units = (parts["before"] + parts["after"]).str.strip()
    numeric = _matches(bare, "|".join(PATTERNS.values()))
    tally = units[numeric & units.ne("").to_numpy(bool)].value_counts()
    if tally.empty:
        return bare.where(numeric, text), "", ""
    unit, own = tally.index[0], units.eq(tally.index[0]).to_numpy(bool)
    money = extract(tally.index.to_series(), f"^(?P<it>{CURRENCY}|R|%)$")["it"].notna().iloc[0]
    # 3A is a seat and 36 months a term, but a column of many such as 71.5 kg is measured.
    apart = contains(parts["after"][own], f"^[{SPACES}]").all() or bare.str.contains("[.,]").any()
    measured = (forced or bare[numeric].nunique() > FEW_VALUES) and own.sum() > numeric.sum() / 5
    # QAR 12.50 is an amount, and Lot 12 is none.
    if parts["before"][own].ne("").any() and not money:
        measured = measured and contains(bare, "[.,]").any()
    if not (money or (measured and len(tally) <= (MOST_UNITS if apart else 1))):
        return bare.where(units.eq(""), text), "", ""
    first = int((own & numeric).argmax())
    unit = unit if len(tally) == 1 else units[numeric & units.ne("").to_numpy(bool)].iloc[0]
    optional = money and unit != "%"  # A ledger has its currency in the first row alone.
    if (odd := numeric & ~units.isin([unit, *[""] * int(optional)]).to_numpy(bool)).any():
        raise cell_error(text, int(odd.argmax()), f"is not in {unit} as others are; mend it")
    return bare.where(numeric, text), parts["before"].iloc[first], parts["after"].iloc[first]


def _are_codes(name: object, bare: pd.Series, marks: list[str], pointed: bool) -> bool:
    """Whether their spelling holds more than their value, as that of 008.45 or version 3.10."""
    if not pointed:
        return bool(_matches(bare, CODE).any())
    if _matches(bare, PADDED).any():
        return bool(bare.str.len().nunique() > 1 or bare.nunique() <= len(bare) / 2)
    if len(marks) > 1 or is_measure(name) or probe(bare).nunique() > FEW_VALUES:
        return False
    # No program writes 3.10 beside 3.9: it gives all numbers as many decimals, or the fewest.
    distinct = bare.drop_duplicates()
    return bool(_matches(distinct, r"\d+\.\d").any() and _matches(distinct, r"\d+\.[1-9]0").any())


def _likely_marks(bare: pd.Series, unit: str) -> set[str]:
    """For cells whose every mark has three digits after it. Both marks mean that it is in doubt.

    Beside decimals such as 64.180, a 982 would be 982.000. Beside the likes of 64.187, others would
    have one or two decimals.
    """
    if (marked := bare[contains(bare, "[.,]")].drop_duplicates()).empty:
        return set()
    distinct = bare.drop_duplicates()
    whole = distinct[_matches(distinct, r"[-+]?[1-9]\d*")]
    threes = marked.str[-3:]
    # Means of three ratings are 1, 1.333 and 1.667, with the same few endings over and over.
    varied = threes.nunique() > min(FEW_VALUES, 0.8 * len(marked)) or contains(threes, "0$").any()
    if min(len(whole), len(marked)) >= 3 and varied and not contains(whole, r"\d{4}").any():
        return {"," if "." in marked.iloc[0] else "."}
    if re.fullmatch(r"(US|A|AU|NZ|HK|S)?[$£¥₩₹]", unit):
        return {"."}
    doubt = whole.str.len().ge(3).any() or re.search(r"[€₺₫]|(?i:kr|zł|kč|ft|rp|eur|r\$)", unit)
    return {*PATTERNS} if doubt else set()


def _spelling(bare: pd.Series, before: str, after: str, mark: str) -> Spelling:
    if not contains(some := probe(bare), r"[^-\d]").any():
        return Spelling(before=before, after=after, mark=mark)
    grouping = extract(some, rf"\d(?P<it>[{OTHER_MARK[mark]}{GROUPING}])\d")["it"].dropna()
    decimals = extract(some, rf"^[^{mark}]*[{mark}]?(?P<it>\d*)$")["it"].str.len()
    fixed = decimals.notna().all() and decimals.min() == decimals.max() <= MOST_DECIMALS
    return Spelling(
        before=before,
        after=after,
        mark=mark,
        grouping=next(iter(grouping), ""),
        decimals=int(decimals.iloc[0]) if fixed else 0,
    )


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
    return contains(text, f"^(?:{pattern})$")
