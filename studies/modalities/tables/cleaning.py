"""A sheet's columns in a plain form: real types for objects, and blanks and booleans for words."""

import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from studies.modalities.tables.raw_table import cell_error

TEXT = "string[pyarrow]"
BLANKS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "\\N")
NO_VALUE = (
    *map(str.lower, BLANKS),
    *("none", "nil", "missing", "unknown", "nat", "?", ".", "-", "--", "\u2013"),
)
TRUTH = {"true": True, "false": False}


def plainly_typed(series: pd.Series) -> tuple[pd.Series, str]:
    """A column of Python objects or Arrow's types as what it holds, and the dtype to give back."""
    if isinstance(series.dtype, pd.ArrowDtype):
        plain = series.array.__arrow_array__().to_pandas(integer_object_nulls=True)
        series = plain.set_axis(series.index).rename(series.name)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    dtype, content = str(series.dtype), types.infer_dtype(series)
    if content == "string" or (series.dtype == object and series.isna().all()):
        return series.astype(TEXT), dtype
    if (series.dtype != object and series.dtype.kind in "biufmM") or dtype == "category":
        return series, dtype
    if content in ("date", "datetime"):
        zoned = any(getattr(value, "tzinfo", None) for value in series.dropna().iloc[:1])
        moments = pd.to_datetime(series, utc=True) if zoned else series.astype("datetime64[us]")
        return moments, "date" if content == "date" else str(moments.dtype)
    nullable = {"integer": "Int64", "boolean": "boolean"}
    huge = content == "integer" and series.dropna().abs().max() >= 2**63
    if content in (*nullable, "floating", "mixed-integer-float", "decimal") and not huge:
        dtype = nullable.get(content, "float64")
        return series.astype(dtype), dtype
    odd = series.map(lambda value: not types.is_scalar(value) or isinstance(value, bytes | complex))
    if odd.any():
        position = int(odd.to_numpy().argmax())
        raise cell_error(
            series, position, "is no single number, date or text; leave the column out"
        )
    return series.map(str, na_action="ignore").astype(TEXT), "text"


def tidied(text: pd.Series, kind: str) -> tuple[pd.Series, str]:
    """A file's words, without its blanks and the quotes that kept them from being formulas."""
    codes, distinct = pd.factorize(text)
    words = pd.Series(distinct).str.replace(r"^'([=+@-])", r"\1", regex=True).str.normalize("NFC")
    words = words.str.replace("\u00a0", " ", regex=False)
    words = words.mask(words.isin(BLANKS) & ~(words.eq("NA") & _has_places(text.name, words)))
    filled, dtype = words.dropna(), "text"
    if len(filled) and filled.str.lower().isin(TRUTH).all():
        words = words.str.lower().map(TRUTH).astype("boolean")
        dtype = "bool" if len(filled) == len(words) else "boolean"
    elif kind and len(filled) and all_match(filled, r"^(?:0|-?[1-9]\d{0,14})$"):
        words, dtype = words.astype("Int64"), "int64" if len(filled) == len(words) else "Int64"
    return words.take(codes).set_axis(text.index).rename(text.name), dtype


def _has_places(name: object, words: pd.Series) -> bool:
    """Whether NA is North America or Namibia: among other abbreviations, or among regions."""
    others = words[~words.isin(BLANKS)]
    if others.empty or others.isin(["YES", "TRUE", "FALSE"]).any():
        return False
    regions = re.search("region|continent|market|territory|geo", str(name), re.IGNORECASE)
    abbreviated = others.isin(["EMEA", "APAC", "LATAM", "EU"]).any()
    continents = (
        regions and (others.isin(["Europe", "Asia", "Africa"]) | others.str.isupper()).any()
    )
    return bool(abbreviated or continents or (len(words) > 2 and all_match(others, "^[A-Z]{2}$")))


def with_plain_digits(text: pd.Series) -> pd.Series:
    """Full-width, Arabic and other digits, and their marks, as those that Arrow reads."""
    if pc.all(pc.string_is_ascii(cells := pa.array(text))).as_py():
        return text
    if not pc.any(pc.match_substring_regex(cells, r"[^\P{Nd}0-9]")).as_py():
        return text
    marks = dict(zip("\uff0e\uff0c\uff0d\uff1a\uff0f\uff05\u066b\u066c", ".,-:/%.,", strict=True))

    def plain(cell: str) -> str:
        return "".join(str(unicodedata.decimal(one, marks.get(one, one))) for one in cell)

    return text.map(plain).astype(TEXT)


def repeated_rows(frame: pd.DataFrame) -> np.ndarray:
    """Rows that repeat an earlier one. Most tables show after a few columns that none does."""
    groups, suspects = np.zeros(len(frame), np.int64), np.arange(len(frame))
    for name in frame:
        try:
            codes = pd.factorize(frame[name].iloc[suspects])[0] + 1
        except TypeError:  # Lists, which are refused when their column is read.
            continue
        groups = pd.factorize(groups * (len(frame) + 1) + codes)[0]
        shared = np.bincount(groups)[groups] > 1
        groups, suspects = groups[shared], suspects[shared]
    repeated = np.zeros(len(frame), bool)
    repeated[suspects] = pd.Series(groups).duplicated()
    return repeated


def all_match(text: pd.Series, pattern: str) -> bool:
    return bool(text.iloc[:10].str.contains(pattern).all() and text.str.contains(pattern).all())
