"""Which columns point at individuals, or hold free text. Their values are never learned.

A column is judged by its content, by its name, and by how its values repeat. Each function here
takes filled cells, one from each distinct row.
"""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from studies.modalities.tables.parsing import Cells, contains

TRAIT = "trait"  # Of a finding: a measurement that stays the same over one person's rows.
UNSURE = ("its few repeats", "its sentences")
HANDFUL = 4  # So few values under a name like `phone` say yes or no.
FEW = 12
MANY = 30
COMMON_ROWS = 5
SENTENCE_WORDS = 5
PROBED_VALUES = 1_000


def _any(words: str) -> str:
    return f"(?:{'|'.join(words.split()).replace('_', ' ?')})"


PERSON = _any(
    "patient customer cust client member student pupil employee emp staff user person subject subj "
    "participant respondent account acct holder card household guest passenger applicant borrower "
    "donor voter resident tenant child parent mother father spouse player athlete subscriber "
    "visitor policy case kunden? mitarbeiter mitglieds? paciente cliente"
)
ROLE = _any(
    "agent author owner doctor physician nurse teacher manager supervisor driver sales_rep "
    "salesperson contact reviewer assignee operator technician seller buyer sender recipient by"
)
THING = _any(
    "region country state city town county province district territory zone area market zip postal "
    "post_code neighbou?rhood store shop branch site location warehouse depot plant office product "
    "item sku article category class type group segment brand make model department dept division "
    "team school course hospital ward clinic station airport route currency language plan status "
    "channel campaign species breed job occupation title education diagnosis drug company supplier "
    "vendor sector industry colou?r"
)
KEY = _any("id idno uuid guid key rownames serial")
NUMBER = _any("no nr num number nummer ref")
RECORD = _any("invoice order record row ticket")
CONTACT = _any(
    "e_mail (tele|cell_|mobile_)?phone tel telefon mobile fax ssn social_security national_id nhs "
    "nino tax_id iban passport mrn user_name login full_name"
)
TRACE = _any(
    "ip address adresse street strasse licen[cs]e_plate sur_name fore_name nachname vorname nom "
    "prenom apellidos? nombre cognome nome achternaam voornaam 姓名 氏名 "
    "(first|last|given|family|middle|maiden|nick)_name"
)
PERSONAL_NAME = re.compile(
    rf"\b(?:{PERSON} ?(?:{KEY}|{NUMBER}|name|holder)|{KEY} {PERSON}|name of {PERSON})$"
)
CONTACT_NAME, TRACE_NAME = (
    re.compile(rf"\b{words}(?: (?:address|line|{NUMBER}))?$") for words in (CONTACT, TRACE)
)
LOOSE_PERSON = re.compile(rf"^(?:{PERSON}(?: code)?|name|[psu]?id)$")
VAGUE = _any("subject father mother parent child case policy card account household staff")
ROLE_NAME = re.compile(rf"\b{ROLE}(?: (?:name|{KEY}|{NUMBER}))?$")
THING_NAME = re.compile(rf"\b{THING}(?: (?:name|code|{KEY}|{NUMBER}))?$")
KEY_NAME = re.compile(rf"\b{KEY}$|^id\b|^unnamed$|\b{RECORD} ?(?:id|code|{NUMBER})$")
CODE_NAME = re.compile(r"\b(zip|zipcode|postcode|plz|code|version)$")
MEASURE_NAME = re.compile(
    r"time|date|epoch|year|amount|price|revenue|income|value|total|population|sales|salary|cost"
    r"|balance|budget|volume|asset|profit|bytes|shares|views|created|updated"
    r"|\b(t|ts|at|age|day|week|month|step|rank|pop|gdp|cap|count|size|area|km|m|kg|ms|usd|eur)\b"
)

PHONE = (
    r"^(?:\+|\(\d{2,5}\))(?:[ ()-]*\d){7,15}$|^0(?:[ -]?\d){8,12}$"
    r"|^(?:\+?1[-. ])?\(?\d{3}\)?[-. ]\d{3}[-. ]\d{4}\b"
)
CONTACT_CELL = "|".join(
    (
        r"[^@\s]+@[^@\s]+\.\w+",
        r"^\d{3}[- ]\d\d[- ]\d{4}$",  # A social security number.
        r"^\d{4}(?:[- ]\d{4,6}){2,3}$|[*xX•]{4}[- ]?\d{4}$",  # A card, or its last digits.
        r"^[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?[A-Z\d]{1,3})?$",  # An IBAN.
        PHONE,
    )
)
TRACE_CELL = "|".join(
    (
        r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-|^https?://|^(?:[0-9a-fA-F]{2}:){5}",
        r"^(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}$",  # An IP address.
    )
)
STREET = (
    r"(?i)\b\d+\w?,? (?:\S+ ){0,3}(?:st|street|ave|avenue|rd|road|lane|ln|drive|dr|blvd|way|court"
    r"|close|place|terrace|rue)\b|(?:straße|strasse|str\.|weg|gasse|platz|straat|gatan) \d+"
)
TWO_WORDS = r"^\pL{2,}[ ._]\pL{2,}$"
MOMENT = r"\d:\d\d.*\b(?:19|20)\d\d\b|\b(?:19|20)\d\d\b.*\d:\d\d"
AMOUNT_NAME = re.compile(r"\b(date|time|timestamp|price|amount|cost|revenue|salary|income|total)$")
CAPITALISED = r"[A-ZÀ-ÞĀ-Ž][^\s\d,_]*"
FULL_NAME = rf"^{CAPITALISED}(?:,? (?:{CAPITALISED}|van|von|de|der|da|di|el)){{1,3}}$"
SERIAL = r"^[A-Za-z]{0,10}[-_ #]?\d[\d-]{2,}[A-Za-z]?$|^[0-9a-f]{8,}$"


@dataclass(frozen=True)
class Finding:
    why: str
    kind: str = "identifier"
    personal: bool = False
    """Whether each value is surely one person's, so that its rows are that person's too."""


def by_content(text: pd.Series) -> Finding | None:
    """Cells that no reader of numbers or dates should see."""
    values = text.iloc[: 20 * PROBED_VALUES].drop_duplicates().iloc[:PROBED_VALUES]
    if contains(values, r"^-?(?:0|[1-9]\d*)(?:\.\d+)?$").all():  # Quick, and most columns are so.
        return None
    for pattern, personal in ((CONTACT_CELL, True), (TRACE_CELL, False)):
        if contains(values, pattern).mean() > 0.3:
            return Finding("its content", personal=personal)
    return None


def of_numbers(name: object, values: Cells, lines: Cells, share: float) -> Finding | None:
    """For whole numbers, each with the line that it is on. `share` of the lines were read."""
    words, counts = words_of(name), pd.Series(values).value_counts().to_numpy()
    long = values.min() >= 10**6 and len(str(int(values.min()))) == len(str(int(values.max())))
    if PERSONAL_NAME.search(words) and len(counts) > 1:
        return Finding("its name", personal=True)
    if values.max() >= 10**5 and (found := _by_contact_name(words, counts)):
        return found
    if (
        len(counts) > HANDFUL
        and 10**12 <= values.min() <= values.max() < 2**53
        and _pass_luhn(values[:PROBED_VALUES])
    ):
        return Finding("its content", personal=True)
    if len(counts) <= FEW:
        return None
    numbered = np.ptp(values) < 2 * len(counts) or values.max() < 10 * values.min()
    if LOOSE_PERSON.search(words) and (numbered or not re.fullmatch(VAGUE, words)):
        return Finding("its name", personal=words != "id" or counts[0] > 1)
    if KEY_NAME.search(words) or is_code(name):
        return _by_key_name(words, counts)
    if MEASURE_NAME.search(words):
        return None
    if len(counts) >= 0.99 * len(values) and _is_counter(values, lines, share):
        return Finding("its counting")
    # Any other long number is as safe among the measurements, of which no single one is kept.
    recurs = len(counts) < 0.7 * len(values) and (values % 10).any()
    narrow = values.min() >= 10**8 and np.ptp(values) < values.min() / 100
    return Finding("its content") if long and (recurs or narrow) else None


def of_words(name: object, text: pd.Series) -> Finding | None:
    """None is a category."""
    tally, words = text.value_counts(), words_of(name)
    values, counts = tally.index.to_series(), tally.to_numpy()
    if values.empty:
        return None

    def mostly(pattern: str) -> bool:
        """Of the values that would be kept, if any would."""
        kept = values[counts >= COMMON_ROWS] if counts[0] >= COMMON_ROWS else values
        return bool(contains(kept.iloc[:PROBED_VALUES], pattern).mean() > 0.6)

    if found := by_content(values) or _by_contact_name(words, counts):
        return found
    if len(counts) > HANDFUL and mostly(STREET):
        return Finding("its content")
    if PERSONAL_NAME.search(words):
        return Finding("its name", personal=True)
    if LOOSE_PERSON.search(words) and (len(counts) > FEW or mostly(FULL_NAME)):
        return Finding("its name", personal=len(counts) > FEW and (words != "id" or counts[0] > 1))
    role = ROLE_NAME.search(words) or (
        LOOSE_PERSON.search(words) and not re.fullmatch(VAGUE, words)
    )
    if role and (mostly(FULL_NAME) or (len(counts) > HANDFUL and not _is_concentrated(counts))):
        return Finding("its name")
    sentences = values.iloc[:PROBED_VALUES].str.count(r"\s+").median() >= SENTENCE_WORDS - 1
    if _mostly_unique(counts) or (len(counts) > 2 and counts[0] == 1):
        return Finding("its sentences", "text") if sentences else Finding("its few repeats")
    if len(counts) <= FEW or THING_NAME.search(words):
        return None
    if KEY_NAME.search(words) or words.endswith(" name"):
        return _by_key_name(words, counts)
    if sentences and len(counts) > 4 * FEW and not _is_concentrated(counts):
        return Finding("its sentences", "text")
    # In lower case, names look like any two words. They give themselves away by few rows each.
    sparse = MANY < len(counts) >= counts.sum() / FEW and mostly(TWO_WORDS)
    named = (sparse or mostly(FULL_NAME)) and not _is_concentrated(counts[1:])
    serial = len(counts) > MANY and mostly(SERIAL) and not is_code(name)
    return Finding("its content") if named or serial else None


def seems_measured(name: object, text: pd.Series) -> bool:
    """Whether text that hardly repeats is amounts or moments, in a spelling that is not read."""
    some = text.iloc[:PROBED_VALUES]
    named = AMOUNT_NAME.search(words_of(name)) and contains(some, r"\d").mean() > 0.9
    return bool((named or contains(some, MOMENT).mean() > 0.9) and some.str.len().median() < 45)


def is_measure(name: object) -> bool:
    return bool(MEASURE_NAME.search(words_of(name)))


def may_name_people(counts: np.ndarray) -> bool:
    """Whether values with so many rows each are as many and as even as people would be."""
    many = len(counts) > MANY or FEW < len(counts) >= counts.sum() / MANY
    return many and not _is_concentrated(np.sort(counts)[::-1])


def may_be_key(name: object) -> bool:
    return not (CODE_NAME.search(words_of(name)) or is_measure(name))


def is_code(name: object) -> bool:
    """Whether numbers under this name are categories, with nothing between two of them."""
    words = words_of(name)
    return bool(
        CODE_NAME.search(words) or re.search(rf"\b{KEY}$|^id\b|^{THING} (no|nr|number)$", words)
    )


def is_thing(name: object) -> bool:
    return bool(THING_NAME.search(words_of(name)))


def names_no_measure(name: object) -> bool:
    words = words_of(name)
    patterns = (PERSONAL_NAME, CONTACT_NAME, LOOSE_PERSON, KEY_NAME)
    return is_code(name) or any(pattern.search(words) for pattern in patterns)


def _by_contact_name(words: str, counts: np.ndarray) -> Finding | None:
    personal = bool(CONTACT_NAME.search(words))
    named = (personal or TRACE_NAME.search(words)) and len(counts) > HANDFUL
    return Finding("its name", personal=personal) if named else None


def _by_key_name(words: str, counts: np.ndarray) -> Finding | None:
    """A plain key, such as a region's, is a category."""
    plain = THING_NAME.search(words) or CODE_NAME.search(words)
    few = len(counts) <= MANY and not ROLE_NAME.search(words)
    return None if (plain or few) and not _mostly_unique(counts) else Finding("its name")


def _mostly_unique(counts: np.ndarray) -> bool:
    """Unlike a long tail, which has a head of common values."""
    rows = counts.sum()
    rare = (counts == 1).sum() > 0.25 * rows or len(counts) > rows / 2
    return len(counts) > FEW and rare and counts[counts >= COMMON_ROWS].sum() < 0.1 * rows


def _is_concentrated(falling: np.ndarray) -> bool:
    """Whether a few of many values fill much of the column, as no people's names do."""
    return len(falling) > FEW and falling[:5].sum() > max(0.4, 10 / len(falling)) * falling.sum()


def _is_counter(values: Cells, lines: Cells, share: float) -> bool:
    """Of rows in any order, or of which some were deleted or not read."""
    steps = np.diff(values) / np.maximum(1, np.diff(lines))
    rising = (steps > 0).all() and 1 <= np.median(steps) <= 2
    return bool(rising or np.ptp(values) < 1.5 * len(values) / share)


def _pass_luhn(values: Cells) -> bool:
    """The check digit of card numbers."""
    digits = values.astype(np.int64)[:, None] // 10 ** np.arange(18) % 10
    digits[:, 1::2] = sum(np.divmod(2 * digits[:, 1::2], 10))
    return bool((digits.sum(1) % 10 == 0).mean() > 0.9)


def words_of(name: object) -> str:
    """In lower case, without accents, and without the numbers of `phone1` or `line_2`."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", str(name)))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).replace("#", " no")
    return " ".join(re.findall(r"[^\W\d_]+", spaced)).casefold()
