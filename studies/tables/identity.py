"""Which columns point at individuals, or hold free text. Their values are never learned."""

import re

import numpy as np
import pandas as pd

from studies.tables.spellings import Cells

FEW = 12  # A key with no more values than this, such as region_id, is a category.
KEY = re.compile(r"\b(id|uuid|guid|key|rownames|serial|mrn)$|^id\b|^unnamed 0$")
NUMBERED = re.compile(
    r"\b(account|acct|card|case|customer|employee|invoice|member|order|patient|policy|record|row"
    r"|ticket|user) ?(id|no|nr|num|number|ref|code)$"
)
PERSONAL = re.compile(
    r"(^|\b)(e ?mail|(tele)?phone|mobile|fax|ssn|iban|passport|ip|surname|address"
    r"|(first|last|full|given|family|middle|maiden|user|customer|patient|employee|client) ?name)"
    r"( (address|no|number))?$"
)
PEOPLE = ("name", "person", "patient", "customer", "client", "employee", "user", "author", "owner")
CODED = re.compile(r"\b(zip|zipcode|postcode|plz|code)$")
MEASURED = re.compile(
    r"time|date|epoch|year|amount|price|revenue|income|value|total|population"
    r"|\b(t|age|day|week|month|step|rank|pop|gdp)\b"
)
CONTACT = r"^[^@\s]+@[^@\s]+\.\w+$|^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|^https?://"
LONG_NUMBER = 10**8
SENTENCE_WORDS = 5


def numbers_identify(name: object, values: Cells) -> bool:
    """For whole numbers, one from each distinct row."""
    words, distinct = _words(name), len(np.unique(values))
    if distinct > FEW and (KEY.search(words) or NUMBERED.search(words)):
        return True
    if distinct <= FEW:
        return False
    long = values.min() >= LONG_NUMBER and values.max() < 10 * values.min()
    if PERSONAL.search(words) and values.max() >= 10**5:
        return True
    if distinct < 0.99 * len(values) or MEASURED.search(words):
        return False
    return bool(np.ptp(values) < 1.5 * len(values) or long or _counts_up(values))


def is_code(name: object) -> bool:
    """Whether whole numbers under this name are categories, with nothing between two of them."""
    return bool(CODED.search(words := _words(name)) or KEY.search(words))


def private_kind(name: object, text: pd.Series) -> str | None:
    """`identifier`, `text`, or None for a category. From filled cells, one a distinct row."""
    counts = text.value_counts()
    values, words = counts.index.to_series(), _words(name)
    if values.empty:
        return None
    if values.iloc[:1_000].str.contains(CONTACT).mean() > 0.5:
        return "identifier"
    if len(counts) > FEW and (KEY.search(words) or NUMBERED.search(words) or words in PEOPLE):
        return "identifier"
    if PERSONAL.search(words) and len(counts) > 4:  # "phone" may say yes or no.
        return "identifier"
    single = counts.to_numpy() == 1
    lengths = values.str.count(r"\s+").to_numpy() + 1
    if single.sum() >= 3 and np.median(lengths[single]) >= SENTENCE_WORDS:
        return "text"
    if len(counts) > 4 * FEW and np.median(lengths) > SENTENCE_WORDS:
        return "text"
    rare = len(counts) > FEW and (single.sum() > 0.25 * len(text) or len(counts) > len(text) / 2)
    if rare or (len(counts) > 2 and single.all()):
        return "identifier"
    return None


def _counts_up(values: Cells) -> bool:
    """A row counter, of which some rows were deleted or not read."""
    gaps = np.diff(values)
    return bool((gaps > 0).all() and np.median(gaps) <= 50 and gaps.max() <= 100 * np.median(gaps))


def _words(name: object) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()
