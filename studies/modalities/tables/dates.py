"""Dates and times in text, as microseconds since 1970 or since midnight."""

import datetime
import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa

from studies.data.schema import FEW_VALUES, Spelling
from studies.modalities.tables.parsing import Cells, Parsed, contains, extract, fitting, probe
from studies.modalities.tables.raw_table import cell_error, column_option

SECOND = 10**6
DAY = 86_400 * SECOND
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, 9)
}
CLOCK = (
    r"(?P<hours>\d{1,2}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?[ \x{202f}]?"
    r"(?P<half>[ap]\.?m\b\.?)? ?(?:(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)"
    r"|(?P<place>[a-z][a-z/_]*(?:[-+]\d[\d:]*)?))?"
)
MOMENT = rf"^(?P<date>.*?)(?:(?:^|,? +|t){CLOCK})?$"
# By their number of digits: what digits alone may stand for, and the same with marks.
YEAR_MONTH, DAY_OF_MONTH = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
COMPACT = {
    6: ("%Y%m", rf"{YEAR_MONTH}$", r"\1-\2"),
    8: ("%Y%m%d", rf"{YEAR_MONTH}{DAY_OF_MONTH}$", r"\1-\2-\3"),
    14: (
        "%Y%m%d%H%M%S",
        rf"{YEAR_MONTH}{DAY_OF_MONTH}([01]\d|2[0-3])([0-5]\d)([0-5]\d)$",
        r"\1-\2-\3 \4:\5:\6",
    ),
}
BIRTH = re.compile(r"birth|born|dob|geb|naiss|nacim", re.IGNORECASE)
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|(?<=\d)(st|nd|rd|th)\b")
FOREIGN = r"\d{1,2}\.?[- ](?:de )?[^\d\s]{3,10}[- ](?:de )?(?:19|20)\d\d"
MONTH_ALONE = r"^\w+\W\w+$"
UNSURE_YEARS = range(30, 69)  # Spreadsheets put these in the 1900s, and C's strptime in the 2000s.
EPOCH = datetime.date(1970, 1, 1).toordinal()


def parse_dates(text: pd.Series, order: str, forced: bool) -> Parsed | None:
    """From filled cells. None if they are no dates, and an error if only a few are not."""
    orders, asked = [order] if order else ["dmy", "mdy", "ymd"], forced
    if pattern := compact_pattern(text):
        _, digits, marked = COMPACT[len(text.iloc[0])]
        text, forced = text.str.replace(digits, marked, regex=True), True
    if not forced:
        some = probe(text)
        days = _days(_parts(some)["date"], orders)
        readable = ~np.isnan(np.array([*days.values()])).all(0)
        forced = bool(contains(some, f"^{FOREIGN}$").mean() > 0.9)
        if readable.mean() < 0.5 and not forced:
            return None
        if contains(some, MONTH_ALONE).all() and text.nunique() <= FEW_VALUES:
            return None  # A few labels, such as Mar-2018, which are better kept as they are.
    parts = _parts(text)
    days, clock = _days(parts["date"], orders), _clock(parts)
    fits = {one: ~np.isnan(values) & (clock < DAY) for one, values in days.items()}
    if not (orders := fitting(text, fits, "date", forced)):
        return None
    # 21/03/15 may be year first, but only dates that then lie closer together suggest it.
    spans = {one: np.ptp(np.nan_to_num(days[one], posinf=1e6)) for one in orders}
    if len(orders) > 1 and "ymd" in orders and spans["ymd"] > min(spans.values()):
        orders.remove("ymd")
    if "dmy" in orders and "mdy" in orders and text.str.contains(r"^\d\d?\.\d\d?\.").all():
        orders.remove("mdy")  # No one writes the month first with dots.
    if (unsure := np.isinf(days[orders[0]])).any():
        raise cell_error(text, int(unsure.argmax()), "may be in either century; write its year out")
    if not asked and len(_fields(parts["date"].iloc[0], orders[0])["y"]) == 2:
        _refuse_unsure_century(text, days[orders[0]])
    _require_one_place(text, parts["place"])
    zones = parts["zone"].ne("").to_numpy(bool)
    if zones.any() and not zones.all():
        raise cell_error(text, int(zones.argmin()), "has no time zone as others do; add it")
    offsets = parts["zone"].map({zone: _offset(zone) for zone in parts["zone"].unique()})
    return Parsed(
        kind="date",
        option="date_order",
        readings={one: days[one] * DAY + clock - offsets.to_numpy(float) for one in orders},
        dtype="datetime64[us, UTC]" if zones.any() else "datetime64[us]",
        spelling=lambda order: Spelling(pattern=pattern or _pattern(text, parts, order)),
    )


def compact_pattern(text: pd.Series) -> str:
    """If every cell is a date in digits alone, such as 20210314."""
    pattern, digits, _ = COMPACT.get(len(text.iloc[0]), ("", "", ""))
    if not pattern or not re.match(digits, text.iloc[0]) or not contains(text, digits).all():
        return ""
    return pattern if pattern != "%Y%m" or text.nunique() > FEW_VALUES / 4 else ""


def parse_times(text: pd.Series, forced: bool) -> Parsed | None:
    """Times of day, or hours and minutes."""

    def fit(parts: pd.DataFrame) -> np.ndarray:
        return np.asarray(parts["date"].eq("") & parts["hours"].ne(""), bool)

    if not forced and fit(_parts(probe(text))).mean() < 0.5:
        return None
    parts = _parts(text)
    if not fitting(text, {"": fit(parts)}, "time", forced):
        return None
    _require_one_place(text, parts["place"] + parts["zone"])
    return Parsed(
        kind="time",
        option="",
        readings={"": _clock(parts)},
        dtype="text",
        spelling=lambda _: Spelling(pattern=_pattern(text, parts, "")),
    )


def _require_one_place(text: pd.Series, places: pd.Series) -> None:
    """A name such as IST stands for several zones, so times stay as the clock showed them."""
    if (other := places.ne(places.iloc[0]).to_numpy(bool)).any():
        problem = "has another time zone than the first; write offsets such as -05:00, or none"
        raise cell_error(text, int(other.argmax()), problem)


def _refuse_unsure_century(text: pd.Series, days: Cells) -> None:
    """For years of two digits. Those below 30 were taken to lie after 2000."""
    unsure = days > datetime.date.today().toordinal() - EPOCH
    if BIRTH.search(str(text.name)) and days.min() >= datetime.date(2000, 1, 1).toordinal() - EPOCH:
        unsure[:] = True
    if unsure.any():
        way_out = f"write its year out, or give {column_option(text.name, 'date')} for 20.."
        raise cell_error(text, int(unsure.argmax()), f"may be in either century; {way_out}")


def _pattern(text: pd.Series, parts: pd.DataFrame, order: str) -> str:
    """How the cells are written, by the fullest of them. See `formatting`."""
    text, parts = probe(text), probe(parts)
    fullest = int((text.str.len() - parts["date"].str.len()).to_numpy(int).argmax())
    cell, own = text.iloc[fullest], parts.iloc[fullest]
    date, clock = cell[: len(own["date"])], cell[len(own["date"]) :]
    if own["hours"]:
        hours = "%" + "-" * int(parts["hours"].str.len().eq(1).any()) + "HI"[bool(own["half"])]
        digits = min(6, len(own["seconds"]) - 3)
        seconds = (":%S" + f"{own['seconds'][2:3]}%{digits}f" * (digits > 0)) * bool(own["seconds"])
        opening, rest = re.split(r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)?", clock, maxsplit=1)
        if own["half"]:
            rest = re.sub(r"(?i)[ap]\.?m\.?", lambda half: f"%{_case(half[0])}p", rest, count=1)
        if own["date"] and own["zone"]:  # Such times have been moved to UTC.
            rest = re.sub(r"[-+][\d:]+$", lambda zone: "+" + re.sub(r"\d", "0", zone[0][1:]), rest)
        clock = f"{opening}{hours}:%M{seconds}{rest}"
    return f"{_date_pattern(date, parts['date'], order)}{clock}"


def _date_pattern(date: str, dates: pd.Series, order: str) -> str:
    every = [fields for one in dates.unique() if (fields := _fields(one, order))]
    roles = iter(_fields(date.lower(), order))

    def code(word: re.Match[str]) -> str:
        if word[0].lower() in ("st", "nd", "rd", "th"):
            return "%,o"
        if word[0][:3].lower() in [day[:3] for day in WEEKDAYS]:
            return f"%{_case(word[0])}{'A' if word[0].lower() in WEEKDAYS else 'a'}"
        role = next(roles, "")
        if role == "y":
            return "%Y" if len(word[0]) == 4 else "%y"
        if word[0].isalpha():
            whole = all(fields["m"] in MONTHS for fields in every)
            return f"%{_case(word[0])}{'B' if whole else 'b'}"
        return "%" + "-" * any(len(fields[role]) == 1 for fields in every) + role

    compact = re.fullmatch(r"\d{8}", date)
    return "%Y%m%d" if compact else re.sub(r"\d+|[A-Za-z]+", code, date)


def _case(word: str) -> str:
    return "^" if word.isupper() else "," if word.islower() else ""


def _parts(text: pd.Series) -> pd.DataFrame:
    return extract(text.str.lower().str.replace("\n", " ", regex=False), MOMENT)


def _clock(parts: pd.DataFrame) -> Cells:
    hours, minutes, seconds = (
        np.asarray(pa.array("0" + parts[name].str.replace(",", ".")).cast(pa.float64()))
        for name in ("hours", "minutes", "seconds")
    )
    half = parts["half"].str[:1].to_numpy()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "p"))
    clock: Cells = np.round((3_600 * hours + 60 * minutes + seconds) * SECOND)
    return clock


def _offset(zone: str) -> int:
    if not (digits := re.findall(r"\d\d", zone)):
        return 0
    minutes = 60 * int(digits[0]) + int("".join(digits[1:]) or 0)
    return (-1 if zone[0] == "-" else 1) * minutes * 60 * SECOND


def _days(dates: pd.Series, orders: list[str]) -> dict[str, Cells]:
    codes, distinct = pd.factorize(dates)
    return {order: np.array([_day(date, order) for date in distinct])[codes] for order in orders}


def _fields(date: str, order: str) -> dict[str, str]:
    """Its words for `y`, `m` and `d`, as they stand. Empty if it has too few or too many."""
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", date):
        words = [*compact.groups()]
    else:
        words = re.split(r"[-/., 年月]+", WEEKDAY.sub("", date).rstrip(".月日"))
    named = [index for index, word in enumerate(words) if word in MONTH_NUMBERS]
    if len(words) == 2 and len(words[0 if not named else 1]) == 4 and named != [1]:
        words, order = [*words, "1"], "myd" if named else "ymd"  # A month.
    elif len(words[0]) == 4 and words[0].isdecimal():
        order = "ymd"
    elif named:
        order = "mdy" if named == [0] else "dmy"
    return dict(zip(order, words, strict=True)) if len(words) == len(order) == 3 else {}


def _day(date: str, order: str) -> float:
    """Days since 1970. NaN is no date, and infinity one of an unknown century."""
    fields = _fields(date, order)
    year, month, day = (fields.get(part, "") for part in "ymd")
    if len(year) not in (2, 4):
        return math.nan
    try:
        full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 50 else 1900)
        found = datetime.date(full, MONTH_NUMBERS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return math.nan
    return math.inf if len(year) == 2 and int(year) in UNSURE_YEARS else found.toordinal() - EPOCH
