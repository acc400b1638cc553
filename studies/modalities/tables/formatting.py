"""Cells as text again, spelt as the user's file spelt them."""

import calendar
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from studies.data.schema import Column, Spelling
from studies.modalities.tables.dates import DAY, MONTHS, SECOND, WEEKDAYS
from studies.modalities.tables.parsing import Cells

CODE = re.compile(r"%([-^,]?\d?[A-Za-z])")
ORDINALS = [{1: "st", 2: "nd", 3: "rd"}.get(n % 10 * (n // 10 != 1), "th") for n in range(32)]


def spell(column: Column, cells: Cells) -> pa.Array:
    """Numbers, dates or times. A missing one is null."""
    missing = np.isnan(cells)
    if column.kind in ("number", "integer"):
        return spell_numbers(column, pa.array(cells, mask=missing))
    ticks = np.nan_to_num(cells).round().astype(np.int64)
    pieces = CODE.split(column.spelling.pattern or _iso_pattern(column))
    fields = [_field(one, ticks, column) if i % 2 else one for i, one in enumerate(pieces)]
    return pc.if_else(missing, None, pc.binary_join_element_wise(*fields, ""))


def spell_numbers(column: Column, values: pa.Array) -> pa.Array:
    spelling = column.spelling
    if "%" in spelling.before + spelling.after:
        values = pc.round(pc.multiply(values.cast(pa.float64()), 100), 12)
    if column.kind != "number":
        text = values.cast(pa.int64()).cast(pa.string())
    elif spelling.decimals and (pc.max(pc.abs(values)).as_py() or 0) < 10 ** (
        15 - spelling.decimals
    ):
        text = (
            values.cast(pa.float64()).cast(pa.decimal128(30, spelling.decimals)).cast(pa.string())
        )
    else:
        text = values.cast(pa.string())
        if column.scale == 1 and column.step and not (spelling.before or spelling.after):
            # Without its .0, the column would be read back as integers.
            text = pc.replace_substring_regex(text, r"^(-?\d+)$", r"\1.0")
    return _dressed(text, spelling)


def _dressed(text: pa.Array, spelling: Spelling) -> pa.Array:
    if spelling.mark != ".":
        text = pc.replace_substring(text, ".", spelling.mark)
    if not (spelling.before or spelling.after or spelling.grouping):
        return text
    sign, whole, rest = pc.extract_regex(text, r"^(?P<s>-?)(?P<w>\d*)(?P<r>.*)$").flatten()
    if spelling.grouping:
        threes = pc.replace_substring_regex(
            pc.utf8_reverse(whole), r"\d{3}", rf"\0{spelling.grouping}"
        )
        whole = pc.utf8_ltrim(pc.utf8_reverse(threes), spelling.grouping)
    return pc.binary_join_element_wise(sign, spelling.before, whole, rest, spelling.after, "")


def _iso_pattern(column: Column) -> str:
    clock = "%H:%M:%S" + ".%6f" * bool(not column.step or column.step % SECOND)
    return clock if column.kind == "time" else "%Y-%m-%d" + f"T{clock}" * (not column.calendar)


def _field(code: str, ticks: np.ndarray, column: Column) -> pa.Array:
    """The codes are strftime's. A `-` drops the padding, and `^` and `,` set the letter case."""
    if column.calendar == "month":
        ticks = ticks.view("datetime64[us]").astype("datetime64[M]").astype("M8[us]").view(np.int64)
    days, letter = ticks // DAY, code[-1]
    clock = ticks % DAY if column.kind == "date" else ticks
    if letter in "YymdbBo":
        months = days.astype("datetime64[D]").astype("datetime64[M]")
        day = days - months.astype("datetime64[D]").astype(np.int64) + 1
        year, month = np.divmod(months.astype(np.int64) + 12 * 1970, 12)
        number = {"Y": year, "y": year % 100, "m": month + 1, "d": day, "o": day}.get(letter, month)
    elif letter in "aA":
        number = (days + calendar.THURSDAY) % 7
    elif letter == "f":
        number = clock % SECOND // 10 ** (6 - int(code[0]))
    else:
        hours, seconds = np.divmod(clock // SECOND, 3_600)
        parts = {"H": hours, "I": (hours - 1) % 12 + 1, "M": seconds // 60, "S": seconds % 60}
        number = parts.get(letter, hours // 12 % 2)
    names = {"b": MONTHS, "a": WEEKDAYS, "p": ("am", "pm"), "o": ORDINALS}.get(letter.lower())
    if names is None:
        width = (
            1 if code[0] == "-" else int(code[0]) if letter == "f" else 4 if letter == "Y" else 2
        )
        return pc.utf8_lpad(pa.array(number).cast(pa.string()), width, "0")
    case = {"^": str.upper, ",": str.lower}.get(code[0], str.title)
    return pa.array([case(name if letter.isupper() else name[:3]) for name in names]).take(number)
