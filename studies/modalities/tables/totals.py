"""Rows that are sums of other rows: totals and subtotals, whatever they are called."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from studies.modalities.tables.cleaning import TEXT
from studies.modalities.tables.numbers import PATTERNS, amounts, rounding, without_units
from studies.modalities.tables.parsing import Cells, contains, probe
from studies.modalities.tables.raw_table import RawTable, Whole

COLUMNS = 32  # That are summed, of a wider table.
TRAILING_ROWS = 3  # That may follow a grand total, such as a mean and a count.
LONG_SUM = 8  # Terms, from which one sum at the table's end is no accident.
DIGITS, MOST_DIGITS = 6, 4  # That must agree in all, and that one sum counts for.
GIANT = 30
LISTED = 5


def without_totals(sheet: RawTable) -> RawTable:
    if not len(totals := find_totals(sheet.frame, sheet.share)):
        return sheet
    numbers = [str(number) for _, number in sheet.frame.index[totals[:LISTED]]]
    listed = ", ".join(numbers) + ", ..." * (len(totals) > LISTED)
    note = f"{sheet.frame.index[0][0]} {listed}: left out, as totals of other rows."
    kept = np.setdiff1d(np.arange(len(sheet.frame)), totals)
    whole = sheet.whole
    cleaned = whole and Whole(whole.rows, lambda: map(without_totals, whole.blocks()))
    return replace(sheet, frame=sheet.frame.iloc[kept], whole=cleaned, notes=[*sheet.notes, note])


def find_totals(frame: pd.DataFrame, share: float = 1.0) -> np.ndarray:
    """Their positions. They may stand below or above their rows, of which `share` were read."""
    evidence = defaultdict[tuple[int, ...], float](float)
    order = np.arange(len(frame))
    for values in _amounts(frame):
        for rows in (order, order[::-1]):
            for found, digits in _sums(values[rows], share):
                evidence[tuple(np.sort(rows[found]).tolist())] += digits
    for totals, digits in sorted(evidence.items(), key=lambda pair: -pair[1]):
        at_end = all(min(row, len(frame) - 1 - row) <= TRAILING_ROWS for row in totals)
        if digits >= DIGITS and (at_end or _stand_out(frame, np.isin(order, totals), share == 1)):
            return np.array(totals)
    return order[:0]


def _amounts(frame: pd.DataFrame) -> Iterator[Cells]:
    """Each column of numbers, under each decimal mark that reads most of it."""
    for index in np.unique(np.linspace(0, frame.shape[1] - 1, COLUMNS).astype(int)):
        series = frame.iloc[:, index]
        if series.dtype.kind in "iuf":
            yield series.to_numpy(np.float64, na_value=np.nan)
        elif series.dtype.kind in "OU" and not isinstance(series.dtype, pd.CategoricalDtype):
            yield from _read(series)


def _read(series: pd.Series) -> Iterator[Cells]:
    some = probe(series).dropna().astype(str).astype(TEXT)
    if not len(some := some[some.ne("")]) or contains(some, r"^\D{0,5}\d").mean() < 0.5:
        return
    text = series.astype(TEXT).fillna("")
    if not contains(some, r"\.\d{3}$").any() or contains(some, r"\.(\d\d?|\d{4,})$").any():
        with suppress(pa.ArrowInvalid):  # Plain numbers take a twentieth of the time.
            yield np.asarray(pa.array(text.mask(text.eq(""))).cast(pa.float64()))
            return
    some = without_units(some)
    fits = {mark: np.isfinite(amounts(some, mark)).mean() for mark in PATTERNS}
    marks = [mark for mark, fit in fits.items() if fit >= max(0.5, *fits.values())]
    if not marks:
        return
    bare = without_units(text)
    for mark in marks[: 2 if contains(some, "[.,]").any() else 1]:
        yield amounts(bare, mark)


def _sums(values: Cells, share: float) -> Iterator[tuple[list[int], float]]:
    """Rows that sum those before them, and the digits of agreement that speak for that."""
    rows = np.flatnonzero(np.isfinite(values) & (values != 0))
    if len(rows) <= LONG_SUM or np.abs(terms := values[rows]).max() > 1e100:
        return
    before = terms.cumsum() - terms
    if share < 1:  # Of a part, only sums that dwarf the rows can be told.
        giants = rows[np.abs(terms) > GIANT * np.quantile(np.abs(terms), 0.99)]
        yield giants.tolist(), DIGITS * bool(len(giants))
        near = abs(terms[-1] - before[-1] / share) < abs(terms[-1]) / 4
        yield [int(rows[-1])], DIGITS * (near and abs(terms[-1]) > 2 * np.abs(terms[:-1]).max())
        return
    if not (np.abs(terms - before) <= 2e-3 * np.abs(terms)).any():
        return
    # To six digits, since a float32's 0.1 is no more precise for having fifteen.
    scale, step = rounding(terms)
    if not step:
        scale, step = rounding(terms.round(5 - math.floor(np.log10(np.median(np.abs(terms))))))
    # A group of one row has a subtotal that repeats it, but so may the next row of data.
    chains = dict(_chain(terms, step / scale, shortest) for shortest in (1, 2))
    for found, digits in chains.items():
        if not 0 < len(found) < len(rows) / 2 or rows[found[-1]] < len(values) / 2:
            continue
        totals, last = rows[[*found]].tolist(), rows[found[-1]]
        if len(found) == 1 and (found[0] < LONG_SUM or len(values) - 1 - last > TRAILING_ROWS):
            continue
        if len(found) == 1:
            dwarfs = abs(terms[found[0]]) > 2 * np.abs(terms[: found[0]]).max()
            if dwarfs:
                totals, digits = [*range(last, len(values))], DIGITS
            else:
                digits = (digits + math.log10(found[0]) + 2) * (last + 1 == len(values))
        yield totals, digits


def _chain(terms: Cells, unit: float, shortest: int) -> tuple[tuple[int, ...], float]:
    """Each total ends a group. One that follows another sums several groups."""
    found: list[int] = []
    digits: dict[float, float] = {}  # By value: 1, 2, 3 over and over is one coincidence.
    total, start, count = 0.0, 0.0, 0
    outer, latest = [0.0], 0.0  # Where sums of several groups began, and where the last group did.
    hopeless = 1.01 * terms.max() if terms.min() > 0 else math.inf
    for index, term in enumerate(terms.tolist()):
        # The terms were rounded after they were summed.
        slack = min(unit * math.sqrt(count or index), 2e-3 * abs(term)) + 1e-6 * abs(term)
        starts = [start] * (count >= shortest) if count else [*{outer[0], *outer[-3:]} - {latest}]
        matched = next((one for one in starts if abs(total - one - term) <= slack), None)
        if matched is not None:
            found.append(index)
            if count != 1:
                # A sum of both signs wanders, and has a chance to fit at every row.
                tries = max(1, count) if hopeless == math.inf else 1
                digits[term] = min(MOST_DIGITS, math.log10(abs(term) / max(unit, slack)))
                digits[term] -= math.log10(tries)
            outer += [total] * (not count)
            latest = start if count else matched
            start, count = total, 0
        elif total - start > hopeless:
            break
        else:
            total, count = total + term, count + 1
    return tuple(found), sum(digits.values())


def _stand_out(frame: pd.DataFrame, totals: np.ndarray, summed: bool) -> bool:
    """Whether these rows have a gap or a label that the others have not.

    Unless they were `summed`, a label counts only in a column whose labels repeat.
    """
    for _, series in frame.items():
        text = series.astype(TEXT).fillna("")
        labels = text[totals][~text[totals].str.contains(r"^[-+]?[\d.,]+$")]
        if not summed and text.nunique() > len(text) / 100:
            labels = labels[labels.eq("")]
        if (~labels.isin(text[~totals])).sum() > totals.sum() / 2:
            return True
    return False
