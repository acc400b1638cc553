"""Lengths of time, as people write and read them."""

import re

from studies.errors import InputError

UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
}
PART = r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*"
LONGEST = 365 * 86_400


def parse_duration(text: str) -> float:
    """Seconds from `90s`, `10m` or `1h30m`. A bare number could be either, and is refused."""
    tidy = text.strip().lower()
    parts = re.findall(PART, tidy) if re.fullmatch(f"(?:{PART})+", tidy) else []
    if parts and all(unit in UNITS for _, unit in parts):
        seconds = sum(float(number) * UNITS[unit] for number, unit in parts)
        if 0 < seconds <= LONGEST:
            return seconds
    raise InputError(
        f"a time needs a unit and must lie between zero and a year, got {text!r}; "
        "write it like 90s, 10m or 1h30m"
    )


def format_duration(seconds: float) -> str:
    """`45s`, `9m30s` or `2h05m`, which `parse_duration` reads back."""
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        hours, minutes = divmod(round(seconds / 60), 60)
        return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m{rest:02}s" if rest else f"{minutes}m"
    return f"{rest}s" if rest or not seconds else f"{seconds:.1g}s"
