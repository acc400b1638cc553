"""What each column of a sheet is, and its values as float64 cells.

A cell is a number, a count of microseconds or a category's code, with NaN for a missing number.
Of an identifier or of free text, it says only whether there is one.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from studies.errors import InputError
from studies.forms import Cell, Column
from studies.reading import Reading
from studies.tables import identity
from studies.tables.dates import DAY, parse_dates, parse_times
from studies.tables.numbers import EXACT, parse_numbers, rounding
from studies.tables.sheet import Sheet, cell_error
from studies.tables.spellings import FEW_VALUES, Cells, Parsed
from studies.tables.tidying import NO_VALUE, TEXT, all_match, plainly_typed, repeated_rows, tidied

MAX_CATEGORIES = 10_000
COMPACT_DATE = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$"
FRESH_PREFIX = "synthetic-"


def read_columns(
    sheet: Sheet, reading: Reading, kinds: Mapping[Any, str]
) -> tuple[list[Column], Cells]:
    """`kinds` says what some columns are. The others are recognised."""
    frame = sheet.frame
    sources = {
        name: _Source(frame[name], sheet.typed, kinds.get(name, ""), reading) for name in frame
    }
    conventions: dict[str, set[str]] = {"": set()}
    for option in ("decimal", "date_order"):
        parsed = [
            one.parsed for one in sources.values() if one.parsed and one.parsed.option == option
        ]
        conventions[option] = {one.evidence for one in parsed if one.evidence}
    # A repeated row must not make a name look like a category.
    firsts = ~repeated_rows(frame)
    if len(sources) == 1 or firsts.sum() <= FEW_VALUES:  # Then rows repeat by nature.
        firsts[:] = True
    columns, cells = [], np.empty(frame.shape)
    for index, source in enumerate(sources.values()):
        column, cells[:, index] = source.read(conventions, sheet.separator, firsts)
        columns.append(column)
    return columns, np.where(np.isnan(cells), np.nan, cells + 0.0)  # One NaN, and one zero.


class _Source:
    """One column on its way from a sheet to cells."""

    def __init__(self, series: pd.Series, typed: bool, kind: str, reading: Reading) -> None:
        self.name, self.kind, self.typed = series.name, kind, typed
        self.series, self.dtype = plainly_typed(series) if typed else (series, "text")
        self.text: pd.Series | None = None
        self.parsed: Parsed | None = None
        textual = not typed or self.series.dtype == TEXT
        if textual or (kind == "date" and self.series.dtype.kind in "iu"):
            self.text = self.series.astype(TEXT).fillna("")
            self.filled = ~self.text.str.strip().str.lower().isin(NO_VALUE).to_numpy(bool)
            if self.filled.any():
                self.parsed = self._parse(self.text[self.filled].str.strip(), reading)

    def read(
        self, conventions: Mapping[str, set[str]], separator: str, firsts: np.ndarray
    ) -> tuple[Column, Cells]:
        series, kind = self.series, self.kind
        if self.parsed is not None and not self._lists_answers(conventions["decimal"]):
            column, values = self._from_text(self.parsed, conventions, separator)
        elif kind in ("category", "boolean", "identifier", "text") or not _has_values(series):
            return self._from_words(firsts)
        else:
            column, values = self._from_types()
        if np.isinf(values).any():
            position = int(np.isinf(values).argmax())
            raise cell_error(series, position, "is not finite; mend or empty that cell")
        present = ~np.isnan(values)
        whole = column.kind == "number" and _are_whole(values, below=EXACT)
        if (whole or column.kind == "integer") and not kind and present.any():
            if identity.numbers_identify(self.name, values[present & firsts]):
                return self._private("identifier", present, np.abs(values[present]).max())
            if identity.is_code(self.name) and len(np.unique(values)) <= MAX_CATEGORIES:
                return self._categories(pd.Series(values).astype("Int64"), column.dtype)
        return column, values

    def _lists_answers(self, marks: set[str]) -> bool:
        """Whether its commas are those of 1,2 and 2,3, in a file whose numbers have points."""
        assert self.parsed is not None
        odd = self.parsed.evidence == "," and "." in marks and not self.kind
        return odd and bool(self.series.nunique() <= FEW_VALUES)

    def _parse(self, text: pd.Series, reading: Reading) -> Parsed | None:
        kind, order = self.kind, reading.date_order
        if kind in ("number", "integer"):
            return parse_numbers(text, reading.decimal, forced=True)
        if kind in ("time", "duration"):
            return parse_times(text, forced=True)
        compact = not kind and not self.typed and all_match(text, COMPACT_DATE)
        if kind == "date" or compact:
            return parse_dates(text, order, forced=kind == "date")
        if kind:
            return None
        # Where there are types, a few numbers that are stored as text are meant as categories.
        coded = self.typed and text.nunique() <= FEW_VALUES
        return (
            (None if coded else parse_numbers(text, reading.decimal, forced=False))
            or parse_dates(text, order, forced=False)
            or parse_times(text, forced=False)
        )

    def _from_text(
        self, parsed: Parsed, conventions: Mapping[str, set[str]], separator: str
    ) -> tuple[Column, Cells]:
        assert self.text is not None
        text, proven = self.text[self.filled], conventions[parsed.option]
        if parsed.option == "decimal" and len(parsed.readings) > 1 and separator != ";":
            # Except among semicolons, 1.234 is what it seems unless other columns cast doubt.
            if not proven and not text.str.contains(",", regex=False).any():
                proven = {"."}
            elif separator == "," and "," in proven and not text.str.contains(",").any():
                proven = set()
        values = np.full(len(self.text), np.nan)
        values[self.filled] = parsed.choose(text, proven)
        dtype = parsed.dtype
        if parsed.kind == "number":
            whole, gaps = _are_whole(values), not self.filled.all()
            integer = whole and (dtype == "int64" or gaps or self.kind == "integer")
            dtype = ("Int64" if gaps else "int64") if integer else "float64"
        column = self._measured(parsed.kind, dtype, values)
        stays_text = self.typed and self.series.dtype == TEXT
        column = replace(column, dtype=self.dtype if stays_text else dtype, about=parsed.remark)
        return column, values

    def _from_types(self) -> tuple[Column, Cells]:
        series = self.series
        if series.dtype.kind in "mM":
            kind = "date" if series.dtype.kind == "M" else "duration"
            local = series.dt.tz_localize(None) if kind == "date" else series
            ticks = local.dt.as_unit("us").to_numpy().view(np.int64)
            values = np.where(series.isna(), np.nan, ticks)
        else:
            kind, values = "number", series.to_numpy(np.float64, na_value=np.nan)
        if self.kind and self.kind.replace("integer", "number") != kind:
            raise InputError(f"column {self.name!r} holds {series.dtype}, which is no {self.kind}")
        return self._measured(kind, self.dtype, values), values

    def _measured(self, kind: str, dtype: str, values: Cells) -> Column:
        finite = values[np.isfinite(values)]
        if self.kind == "integer" and not _are_whole(values):
            position = int((np.nan_to_num(values) % 1 != 0).argmax())
            raise cell_error(self.series, position, "is not whole; take the column for a number")
        narrow = {"float32": np.float32, "float16": np.float16}.get(dtype.lower(), np.float64)
        scale, step = rounding(finite.astype(narrow))
        calendar = ""
        if kind == "date" and not (finite % DAY).any():
            days = (finite // DAY).astype("datetime64[D]")
            calendar = "month" if (days == days.astype("datetime64[M]")).all() else "day"
        if kind == "number" and "int" in dtype.lower():
            kind = "integer"
        return Column(
            name=self.name, kind=kind, dtype=dtype, scale=scale, step=step, calendar=calendar
        )

    def _from_words(self, firsts: np.ndarray) -> tuple[Column, Cells]:
        series, kind, dtype = self.series, self.kind, self.dtype
        measured = kind not in ("", "category", "boolean", "identifier", "text")
        if measured and (series.notna() if self.text is None else self.filled).any():
            raise InputError(f"column {self.name!r} holds {series.dtype}, which is no {kind}")
        if not self.typed:
            series, dtype = tidied(series, kind)
        present = series.notna().to_numpy()
        if not kind and not types.is_bool_dtype(series):
            kind = identity.private_kind(self.name, series[present & firsts].astype(TEXT)) or ""
        if kind in ("identifier", "text"):
            numeric = kind == "identifier" and series.dtype.kind in "iuf" and present.any()
            self.dtype = dtype
            return self._private(kind, present, series.abs().max() if numeric else None)
        return self._categories(series, dtype)

    def _categories(self, series: pd.Series, dtype: str) -> tuple[Column, Cells]:
        categorical = pd.Categorical(series)
        codes, found = categorical.codes.astype(np.float64), categorical.categories
        if len(found) > MAX_CATEGORIES:
            raise InputError(
                f"a column may have {MAX_CATEGORIES:,} categories, but {self.name!r} in "
                f"{self.series.index[0][0].rpartition(',')[0]} has {len(found):,}; in a study "
                'file, take it for an "identifier", or "ignore" it'
            )
        names = [_as_json(value) for value in found.tolist()] + [None] * bool((codes < 0).any())
        column = Column(
            name=self.name,
            kind="boolean" if found.inferred_type == "boolean" else "category",
            dtype=dtype,
            categories=tuple(names),
            ordered=bool(categorical.ordered),
        )
        return column, np.where(codes < 0, len(found), codes)

    def _private(self, kind: str, present: np.ndarray, largest: Any) -> tuple[Column, Cells]:
        """New identifiers are numbers longer than any real one, or text with a prefix of ours."""
        fresh: int | str = FRESH_PREFIX
        dtype = self.dtype if self.dtype in ("object", "str", "string") else "text"
        if largest is not None and largest < 10**17:
            fresh = 10 ** len(str(2 * int(largest)))  # Rows that were not read may go higher.
            floating = self.typed and self.series.dtype.kind == "f"
            dtype = "float64" if floating else "int64" if present.all() else "Int64"
            if self.dtype.lower().endswith(("int64", "int32" if fresh <= 10**9 else "int64")):
                dtype = self.dtype  # It has room for them.
        elif self.text is not None:
            while self.text.str.startswith(fresh).any():
                fresh = f"new-{fresh}"
        column = Column(name=self.name, kind=kind, dtype=dtype, fresh=fresh)
        return column, np.where(present, 0.0, np.nan)


def _has_values(series: pd.Series) -> bool:
    return series.dtype.kind in "iufmM"


def _are_whole(values: Cells, below: float = 2**62) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite % 1 == 0).all() and np.abs(finite).max(initial=0) < below)


def _as_json(value: object) -> Cell:
    return value if isinstance(value, str | int | float) else str(value)
