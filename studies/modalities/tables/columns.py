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

from studies.data.read_options import ReadOptions
from studies.data.schema import FEW_VALUES, Cell, Column
from studies.errors import InputError
from studies.modalities.tables import dtypes, identifiers, new_identifiers
from studies.modalities.tables.cleaning import (
    BLANKS,
    NO_VALUE,
    TEXT,
    plainly_typed,
    tidied,
    with_plain_digits,
)
from studies.modalities.tables.dates import COMPACT, DAY, compact_pattern, parse_dates, parse_times
from studies.modalities.tables.describing import overruling
from studies.modalities.tables.identifiers import TRAIT, Finding
from studies.modalities.tables.matching import find_matches
from studies.modalities.tables.numbers import EXACT, parse_numbers, rounding
from studies.modalities.tables.parsing import Cells, Parsed
from studies.modalities.tables.raw_table import RawTable, cell_error, column_option

WORDY = ("category", "boolean", "identifier", "text")
MATCHING = "its matching another column one to one"


def read_columns(
    sheet: RawTable,
    reading: ReadOptions,
    kinds: Mapping[Any, str],
    firsts: np.ndarray,
    usual: Mapping[Any, str] | None = None,
) -> tuple[list[Column], Cells, dict[Any, Finding]]:
    """`kinds` says what some columns are. The others are recognised, from the `firsts` rows.

    `usual` has the convention by which a column is read, if its cells allow several. The last
    result says why columns were taken for identifiers, free text or a person's traits.
    """
    frame = sheet.frame
    sources = [
        _Source(name, sheet, kinds.get(name, ""), reading, firsts)
        for name in frame.columns.tolist()
    ]
    conventions: dict[str, set[str]] = {"": set()}
    for option in ("decimal", "date_order"):
        parsed = [one.parsed for one in sources if one.parsed and one.parsed.option == option]
        conventions[option] = {one.evidence for one in parsed if one.evidence}
    read = [one.read(conventions, (usual or {}).get(one.name, "")) for one in sources]
    findings: dict[Any, Finding] = {}
    if open_ones := [i for i, one in enumerate(sources) if not (one.kind or one.finding)]:
        codes = [
            (pd.factorize(one.series)[0] if one.finding else cells)[firsts]
            for one, (_, cells) in zip(sources, read, strict=True)
        ]
        keys, traits = find_matches([column for column, _ in read], np.stack(codes).T, open_ones)
        for index in keys:
            read[index] = sources[index].as_private(Finding(MATCHING), read[index][0].kind)
        findings = {sources[index].name: Finding(MATCHING, TRAIT) for index in traits}
    columns = [one.with_given_type(column) for one, (column, _) in zip(sources, read, strict=True)]
    cells = np.stack([cells for _, cells in read], 1)
    findings |= {one.name: one.finding for one in sources if one.finding}
    return columns, np.where(np.isnan(cells), np.nan, cells + 0.0), findings  # One NaN, one zero.


class _Source:
    """One column on its way from a sheet to cells."""

    def __init__(
        self, name: Any, sheet: RawTable, kind: str, reading: ReadOptions, firsts: np.ndarray
    ) -> None:
        self.name, self.kind, self.typed = name, kind, sheet.typed
        self._sheet, self._firsts = sheet, firsts
        series = sheet.frame[name].rename(name)
        self.series, self.dtype = plainly_typed(series) if self.typed else (series, "text")
        self.text: pd.Series | None = None
        self.parsed: Parsed | None = None
        self.finding: Finding | None = None
        if not self.typed or self.series.dtype == TEXT:
            self.text = self.series.astype(TEXT).fillna("")
        elif kind in ("", "date") and self._may_be_dates():
            self.text = self.series.astype("Int64").astype(TEXT).fillna("")
        if self.text is None:
            return
        self.filled = ~self.text.str.strip().str.lower().isin(NO_VALUE).to_numpy(bool)
        if not self.filled.any() or kind in WORDY:
            return
        cells = with_plain_digits(self.text[self.filled].str.strip())
        if kind or not identifiers.by_content(cells):
            try:
                self.parsed = self._parse(cells, reading)
            except InputError:
                if kind or not identifiers.names_no_measure(name):
                    raise

    def read(self, conventions: Mapping[str, set[str]], usual: str) -> tuple[Column, Cells]:
        series, kind = self.series, self.kind
        if self.parsed is not None and not self._lists_answers(conventions["decimal"]):
            column, values = self._from_text(self.parsed, conventions, usual)
        elif kind in WORDY or not _has_values(series):
            return self._from_words()
        else:
            column, values = self._from_types()
        if np.isinf(values).any():
            position = int(np.isinf(values).argmax())
            raise cell_error(series, position, "is not finite; mend or empty that cell")
        present = ~np.isnan(values)
        whole = column.kind == "number" and _are_whole(values, below=EXACT)
        if not (whole or column.kind == "integer") or not present.any():
            return column, values
        largest = np.abs(values[present]).max()
        if not kind and not (column.spelling.before or column.spelling.after):
            judged = present & self._firsts
            lines = series.index.get_level_values(1).to_numpy()[judged]
            if found := identifiers.of_numbers(self.name, values[judged], lines, self._sheet.share):
                return self._private(found, present, largest, column.kind)
            if identifiers.is_code(self.name) and largest < EXACT:
                return self._categories(pd.Series(values).astype("Int64"), column.dtype)
        if series.dtype.kind in "iu" and largest > 2**53:
            return self._too_large(column, values)
        return column, values

    def as_private(self, finding: Finding, otherwise: str = "category") -> tuple[Column, Cells]:
        series = self.series if self.typed else tidied(self.series, finding.kind)[0]
        present = series.notna().to_numpy()
        numeric = finding.kind == "identifier" and series.dtype.kind in "iuf" and present.any()
        return self._private(finding, present, series.abs().max() if numeric else None, otherwise)

    def with_given_type(self, column: Column) -> Column:
        sheet = self._sheet
        if (arrow := sheet.arrow.get(self.name)) is not None:
            column = replace(column, arrow=dtypes.pack(arrow))
        if sheet.in_memory:
            column = replace(column, holder=dtypes.holder_of(sheet.frame[self.name]))
        if self.typed:
            return column
        gaps = self.series[~self.filled]
        if column.categories:
            gaps = gaps[gaps.isin(BLANKS) & ~gaps.isin([*map(str, column.categories)])]
        spelling = replace(column.spelling, gap=gaps.mode().iloc[0] if len(gaps) else "")
        if column.kind == "boolean" and self.filled.any():
            spelling = replace(spelling, truth=_in_case_of(self.series[self.filled].iloc[0]))
        return replace(column, spelling=spelling)

    def _may_be_dates(self) -> bool:
        """Numbers such as 20210314."""
        if self.series.dtype.kind not in "iuf" or (filled := self.series.dropna()).empty:
            return False
        if not 0 < (first := float(filled.iloc[0])) < EXACT:
            return False
        if not (self.kind or (len(str(int(first))) in COMPACT and str(first)[:2] in ("19", "20"))):
            return False
        values = filled.astype(float)
        if not (0 < values.min() <= values.max() < EXACT) or (values % 1).any():
            return False
        return bool(self.kind or compact_pattern(values.astype("int64").astype(TEXT)))

    def _lists_answers(self, marks: set[str]) -> bool:
        """Whether its commas are those of 1,2 and 2,3, in a file whose numbers have points."""
        assert self.parsed is not None
        odd = self.parsed.evidence == "," and "." in marks and not self.kind
        return odd and bool(self.series.nunique() <= FEW_VALUES)

    def _parse(self, text: pd.Series, reading: ReadOptions) -> Parsed | None:
        kind, order = self.kind, reading.date_order
        if kind in ("number", "integer"):
            return parse_numbers(text, reading.decimal, forced=True)
        if kind in ("time", "duration"):
            return parse_times(text, forced=True)
        # Where there are types, a few numbers that are stored as text are meant as categories.
        coded = self.series.dtype == TEXT and self.typed and text.nunique() <= FEW_VALUES
        named = identifiers.names_no_measure(self.name)
        compact = compact_pattern(text)
        if kind == "date" or (not coded and not named and compact):
            return parse_dates(text, order, forced=kind == "date")
        coded |= identifiers.is_code(self.name) and text.str.contains(r"\.\d*[1-9]").any()
        return (
            (None if coded else parse_numbers(text, reading.decimal, forced=False))
            or (None if compact else parse_dates(text, order, forced=False))
            or parse_times(text, forced=False)
        )

    def _from_text(
        self, parsed: Parsed, conventions: Mapping[str, set[str]], usual: str
    ) -> tuple[Column, Cells]:
        assert self.text is not None
        text, proven = self.text[self.filled], conventions[parsed.option]
        if usual in parsed.readings:
            proven = {usual}
        elif parsed.option == "decimal" and len(parsed.readings) > 1:
            proven = _decimal_marks(parsed.likely, proven, text, self._sheet.dialect.separator)
        convention = parsed.choose(text, proven)
        values = np.full(len(self.text), np.nan)
        values[self.filled] = parsed.readings[convention]
        dtype = parsed.dtype
        if parsed.kind == "number":
            whole, gaps = _are_whole(values), not self.filled.all()
            integer = whole and (dtype == "int64" or gaps or self.kind == "integer")
            dtype = ("Int64" if gaps else "int64") if integer else "float64"
        column = self._measured(parsed.kind, dtype, values)
        spelling, dtype = parsed.spelling(convention), self.dtype if self.typed else dtype
        return replace(column, dtype=dtype, spelling=spelling, about=parsed.remark), values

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
        calendar = ""
        if kind == "date" and not (finite % DAY).any():
            days = (finite // DAY).astype("datetime64[D]")
            calendar = "month" if (days == days.astype("datetime64[M]")).all() else "day"
        if kind == "number" and "int" in dtype.lower():
            kind = "integer"
        column = Column(name=self.name, kind=kind, dtype=dtype, calendar=calendar)
        scale, step = rounding(finite.astype(column.precision))
        return replace(column, scale=scale, step=step)

    def _too_large(self, column: Column, values: Cells) -> tuple[Column, Cells]:
        """Whole numbers past 2^53, of which a float64 drops the last digits."""
        distinct = self.series.nunique()
        if not self.kind and distinct <= max(FEW_VALUES, self.series.count() / FEW_VALUES):
            return self._categories(self.series, self.dtype)
        if pd.Series(values).nunique() < 0.99 * distinct:
            raise InputError(
                f"column {self.name!r} has whole numbers past 2^53 that differ only in their last "
                'digits; subtract a constant, or take it for a "category" or an "identifier"'
            )
        return column, values

    def _from_words(self) -> tuple[Column, Cells]:
        series, kind, dtype = self.series, self.kind, self.dtype
        if (
            kind not in ("", *WORDY)
            and (series.notna() if self.text is None else self.filled).any()
        ):
            raise InputError(f"column {self.name!r} holds {series.dtype}, which is no {kind}")
        if kind in ("identifier", "text"):
            return self.as_private(Finding("", kind))
        if not self.typed:
            series, dtype = tidied(series, kind)
        if not kind and not types.is_bool_dtype(series):
            judged = series[series.notna().to_numpy() & self._firsts].astype(TEXT)
            if found := identifiers.of_words(self.name, judged):
                if found.why in identifiers.UNSURE and identifiers.seems_measured(
                    self.name, judged
                ):
                    way_out = column_option(self.name, "identifier")
                    problem = f"is no number or date that can be read; mend it, or give {way_out}"
                    raise cell_error(judged, 0, problem)
                return self.as_private(found)
        return self._categories(series, dtype)

    def _categories(self, series: pd.Series, dtype: str) -> tuple[Column, Cells]:
        categorical = pd.Categorical(series)
        codes, found = categorical.codes.astype(np.float64), categorical.categories
        names = [_as_json(value) for value in found.tolist()] + [None] * bool((codes < 0).any())
        column = Column(
            name=self.name,
            kind="boolean" if found.inferred_type == "boolean" else "category",
            dtype=dtype,
            categories=tuple(names),
            ordered=bool(categorical.ordered),
        )
        return column, np.where(codes < 0, len(found), codes)

    def _private(
        self, finding: Finding, present: np.ndarray, largest: Any, otherwise: str
    ) -> tuple[Column, Cells]:
        self.finding = finding
        about = finding.why and overruling(self.name, finding.why, otherwise)
        column = Column(name=self.name, kind=finding.kind, dtype=self.dtype, about=about)
        if largest is not None and largest < 10**17:
            column = new_identifiers.numbered(column, int(largest), gaps=not present.all())
        else:
            column = new_identifiers.as_text(column, self.text)
        return column, np.where(present, 0.0, np.nan)


def _decimal_marks(likely: set[str], proven: set[str], text: pd.Series, separator: str) -> set[str]:
    """For a column such as 1.234, from what its own cells suggest and other columns prove."""
    commas = text.str.contains(",", regex=False).any()
    if len(likely) == 1:
        return likely | proven
    if separator == ";" or commas:
        return proven
    # Except among semicolons, 1.234 is what it seems unless something casts doubt.
    if not proven:
        return likely or {"."}
    return set() if separator == "," and "," in proven else proven


def _has_values(series: pd.Series) -> bool:
    return series.dtype.kind in "iufmM"


def _are_whole(values: Cells, below: float = 2**62) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite % 1 == 0).all() and np.abs(finite).max(initial=0) < below)


def _as_json(value: object) -> Cell:
    return value if isinstance(value, str | int | float) else str(value)


def _in_case_of(word: str) -> str:
    return "TRUE" if word.isupper() else "true" if word.islower() else "True"
