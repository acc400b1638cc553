"""New names, e-mail addresses, phone numbers and keys that have the shape of real ones.

Each follows from its row's number alone. Domains and ranges are the reserved ones, and names are
put together from Faker's lists in ways that real ones seldom are.
"""

import hashlib
import re
import uuid
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.modalities.tables import identifiers
from studies.modalities.tables.parsing import contains

Numbers = NDArray[np.int64]

KEY = "key:"  # Before the prefix that all real keys have.
KEY_PARTS = r"^([A-Za-z]{1,10}[-_ #]?)(\d{1,15})$"
STRIDE = 10**9  # The most samples of one seed.
SEED_GAP = 7_919  # Between two seeds' first values, where there are too few to keep all apart.
SCATTER = 1_000_003  # A prime, by which rows next to each other get unlike values.
AREA_CODES = [str(code) for code in range(201, 990) if code % 100 != 11 and code % 100 < 90]
# Each kind's cells, and those of ours, which real ones must not be like.
BY_CONTENT = {
    "email": (r"^[^@\s]+@[^@\s]+\.\w+$", r"\.n\d+@example\.org$"),
    "uuid": (r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-", "^$"),
    "url": (r"^https?://", r"^https://example\.org/\d"),
    "ip": (r"^(?:\d{1,3}\.){3}\d{1,3}$", r"^198\.1[89]\."),
    "ssn": (r"^\d{3}-\d\d-\d{4}$", "^666"),
    "phone": (identifiers.PHONE, r"555\D?01\d\d$"),
}
BY_NAME = {
    "phone": r"phone|\b(tel|telefon|mobile|fax)\b",
    "first name": r"(first|given|middle|fore) ?name|vorname|prenom|voornaam",
    "last name": r"(last|family|maiden|sur) ?name|nachname|apellido|cognome|achternaam",
}


def kind_of(name: object, real: pd.Series) -> str:
    """The stand-in for these filled cells, or nothing if they have no known shape."""
    some, words = real.iloc[: identifiers.PROBED_VALUES], identifiers.words_of(name)
    kinds = [kind for kind, (cells, _) in BY_CONTENT.items() if contains(some, cells).mean() > 0.5]
    kinds += [kind for kind, pattern in BY_NAME.items() if re.search(pattern, words)]
    kinds += ["name"] * bool(contains(some, identifiers.FULL_NAME).mean() > 0.5)
    if kinds and kinds[0] in BY_CONTENT and contains(real, BY_CONTENT[kinds[0]][1]).any():
        return ""
    return next(iter(kinds), "")


def key_parts(real: pd.Series) -> tuple[str, int] | None:
    """The prefix of keys such as `INV-0042`, and a number with as many digits as any of theirs."""
    if real.empty or not contains(real, KEY_PARTS).all():
        return None
    prefixes, digits = (one for _, one in real.str.extract(KEY_PARTS).items())
    if prefixes.nunique() > 1:
        return None
    return prefixes.iloc[0], max(
        int(digits.astype("int64").max()), 10 ** int(digits.str.len().max() - 1) // 2
    )


def make(kind: str, numbers: Numbers) -> pd.Series:
    counted = pd.Series(numbers).astype(str)
    if kind.startswith(KEY):
        return kind.removeprefix(KEY) + counted
    if kind == "url":
        return "https://example.org/" + counted
    if kind == "uuid":
        digests = (hashlib.sha256(text.encode()).digest()[:16] for text in counted)
        return pd.Series([str(uuid.UUID(bytes=one, version=4)) for one in digests])
    if kind == "phone":
        return _spelt(numbers, "+1-", AREA_CODES, "-555-01", _digits(100, 2))
    if kind == "ip":
        return _spelt(numbers, "198.", ["18", "19"], ".", _digits(256), ".", _digits(255)[1:])
    if kind == "ssn":
        return _spelt(numbers, "666-", _digits(100, 2), "-", _digits(10_000, 4))

    from faker.providers.person.en_US import Provider

    first, last = sorted(Provider.first_names), sorted(Provider.last_names)
    if kind == "email":
        return _spelt(numbers, first, ".", last).str.lower() + ".n" + counted + "@example.org"
    parts: dict[str, tuple[Sequence[str], ...]] = {
        "first name": (first, "-", first),
        "last name": (last, "-", last),
        "name": (first, " ", [*"ABCDEFGHJKLMNPRSTVW"], ". ", last),
    }
    return _spelt(numbers, *parts[kind])


def _spelt(numbers: Numbers, *parts: Sequence[str]) -> pd.Series:
    """A text stays as it is, and a list gives one of its items. All are used before any recurs."""
    size = int(np.prod([len(part) for part in parts if not isinstance(part, str)]))
    seeds, rows = np.divmod(numbers, STRIDE)
    left, text = (
        (rows + SEED_GAP * seeds) % size * SCATTER % size,
        pd.Series("", range(len(numbers))),
    )
    for part in parts:
        if isinstance(part, str):
            text = text + part
        else:
            left, index = np.divmod(left, len(part))
            text = text + pd.Series(part).take(index).array
    return text


def _digits(count: int, width: int = 1) -> list[str]:
    return [f"{number:0{width}}" for number in range(count)]
