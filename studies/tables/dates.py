"""Dates and times in text, as microseconds since 1970 or since midnight."""

import datetime
import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from studies.tables.sheet import cell_error
from studies.tables.spellings import FEW_VALUES, Cells, Parsed, fitting, probe

SECOND = 10**6
DAY = 86_400 * SECOND
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(MONTHS.split(), 1) for length in (3, 4, 9)
}
CLOCK = (
    r"(?P<hours>\d{1,2}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))?[ \x{202f}]?"
    r"(?P<half>[ap]\.?m\.?)? ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
MOMENT = rf"^(?P<date>.*?)(?:(?:^|,? +|t){CLOCK})?$"
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|(?<=\d)(st|nd|rd|th)\b")
FOREIGN = r"\d{1,2}\.?[- ](?:de )?[^\d\s]{3,10}[- ](?:de )?(?:19|20)\d\d"
MONTH_ALONE = r"^\w+\W\w+$"
UNSURE_YEARS = range(30, 69)  # Spreadsheets put these in the 1900s, and C's strptime in the 2000s.
EPOCH = datetime.date(1970, 1, 1).toordinal()


def parse_dates(text: pd.Series, order: str, forced: bool) -> Parsed | None:
    """From filled cells. None if they are no dates, and an error if only a few are not."""
    orders = [order] if order else ["dmy", "mdy", "ymd"]
    if not forced:
        some = probe(text)
        days = _days(_parts(some)["date"], orders)
        readable = np.isfinite([*days.values()]).any(0) | np.isinf([*days.values()]).any(0)
        forced = some.str.contains(f"^{FOREIGN}$").mean() > 0.9
        if readable.mean() < 0.5 and not forced:
            return None
        if some.str.contains(MONTH_ALONE).all() and text.nunique() <= FEW_VALUES:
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
    zones = parts["zone"].ne("").to_numpy(bool)
    if zones.any() and not zones.all():
        raise cell_error(text, int(zones.argmin()), "has no time zone as others do; add it")
    offsets = parts["zone"].map({zone: _offset(zone) for zone in parts["zone"].unique()})
    return Parsed(
        kind="date",
        option="date_order",
        readings={one: days[one] * DAY + clock - offsets.to_numpy(float) for one in orders},
        dtype="datetime64[us, UTC]" if zones.any() else "datetime64[us]",
    )


def parse_times(text: pd.Series, forced: bool) -> Parsed | None:
    """Times of day, or hours and minutes."""

    def fit(parts: pd.DataFrame) -> np.ndarray:
        return np.asarray(parts["date"].eq("") & parts["hours"].ne("") & parts["zone"].eq(""), bool)

    if not forced and fit(_parts(probe(text))).mean() < 0.5:
        return None
    parts = _parts(text)
    if not fitting(text, {"": fit(parts)}, "time", forced):
        return None
    return Parsed(kind="time", option="", readings={"": _clock(parts)}, dtype="text")


def _parts(text: pd.Series) -> pd.DataFrame:
    lines = pa.chunked_array(pa.array(text.str.lower().str.replace("\n", " ", regex=False)))
    parts: pd.DataFrame = pa.table(pc.extract_regex(lines, MOMENT)).to_pandas()
    return parts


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


def _day(date: str, order: str) -> float:
    """Days since 1970. NaN is no date, and infinity one of an unknown century."""
    if compact := re.fullmatch(r"((?:19|20)\d\d)(\d\d)(\d\d)", date):
        words = [*compact.groups()]
    else:
        words = re.split(r"[-/., ]+", WEEKDAY.sub("", date).rstrip("."))
    named = [index for index, word in enumerate(words) if word in MONTH_NUMBERS]
    if len(words) == 2 and len(words[0 if not named else 1]) == 4 and named != [1]:
        words, order = [*words, "1"], "myd" if named else "ymd"  # A month.
    elif len(words[0]) == 4 and words[0].isdecimal():
        order = "ymd"
    elif named:
        order = "mdy" if named == [0] else "dmy"
    if len(words) != 3:
        return math.nan
    year, month, day = (words[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4):
        return math.nan
    try:
        full = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 50 else 1900)
        found = datetime.date(full, MONTH_NUMBERS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return math.nan
    return math.inf if len(year) == 2 and int(year) in UNSURE_YEARS else found.toordinal() - EPOCH
