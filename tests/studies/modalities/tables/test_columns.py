import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

from studies.data.read_options import ReadOptions
from studies.data.schema import Schema
from studies.errors import InputError
from studies.modalities.tables.files import from_frame
from studies.modalities.tables.restoring import restore
from studies.modalities.tables.table import read_table
from studies.sources.load import Source, load

COUNT = 200
RANDOM = np.random.default_rng(0)
SMALL = RANDOM.integers(0, 5, COUNT)
WIDE = RANDOM.permutation(50 * COUNT)[:COUNT]
GAPS = RANDOM.random(COUNT) < 0.2
EACH = np.arange(COUNT) // 5
PERSONAL = (
    *("student_name", "member_name", "account_holder", "address_line_1", "Nachname", "agent"),
    *("card", "social_security_number", "createdBy", "E-Mail 2"),
)
CONTACTS = (
    *("4111 1111 1111 {}", "078-05-{}", "(212) 555-{}", "+44 20 7946 {}", "030 901 {}"),
    *("{} Elm Street", "Hauptstraße {}", "DE89 3704 0044 0532 {} 00", "PT{}"),
)


def card(index):
    """With the check digit of Luhn."""
    digits = [*map(int, str(453_957_876_362_148 + 7_919 * index))]
    doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[::2])
    return int("".join(map(str, [*digits, -(doubled + sum(digits[1::2])) % 10])))


def read(values, name="x", **options):
    frame = pd.DataFrame({name: values, "other": np.arange(len(values)) % COUNT / 8})
    return frame, *read_table([from_frame(frame, "it")], ReadOptions(**options))[:2]


@pytest.mark.parametrize(
    "values",
    [
        SMALL.astype("uint8"),
        WIDE.astype("float32") / 10,
        WIDE * 1e-12,
        pd.Series(SMALL, dtype="Int16").mask(GAPS),
        pd.Series(SMALL > 1, dtype="boolean").mask(GAPS),
        SMALL > 1,
        pd.Categorical.from_codes(SMALL - 1, ["z", "y", "x", "w", "unused"], ordered=True),
        pd.Series(SMALL.astype(str), dtype="string").mask(GAPS),
        pd.Series(SMALL.astype(str), dtype=object),
        pd.Series(WIDE.astype(str)) + ".5",
        pd.Series(pd.to_datetime(WIDE, unit="h")).mask(GAPS),
        pd.to_datetime(WIDE, unit="D").tz_localize("Europe/Berlin"),
        pd.to_timedelta(WIDE, "s"),
        [datetime.date(2000, 1 + month, 1) for month in SMALL],
        np.full(COUNT, np.nan),
    ],
    ids=lambda values: str(pd.Series(values).dtype),
)
def test_typed_column_comes_back_as_it_was(values):
    frame, columns, cells = read(values)
    stored = Schema.from_json(Schema(columns=tuple(columns)).to_json())
    pd.testing.assert_frame_equal(restore(stored.columns, cells), frame)


def test_decimals_and_arrow_types_are_numbers():
    for values in (
        [decimal.Decimal(int(v)) / 4 for v in WIDE],
        pd.array(WIDE / 4, "double[pyarrow]"),
    ):
        _, (column, _), cells = read(values)
        assert (column.kind, column.step / column.scale) == ("number", 0.25)
        assert np.array_equal(cells[:, 0], WIDE / 4)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("PassengerId", WIDE, "identifier"),
        ("patient_id", np.arange(COUNT) // 5, "identifier"),
        ("n", RANDOM.permutation(COUNT), "identifier"),
        ("contact", 5_550_000_000 + WIDE, "identifier"),
        ("x", [f"AB-{value}" for value in WIDE], "identifier"),
        ("x", [f"u{value}@example.org" for value in SMALL], "identifier"),
        ("First Name", [f"name{chr(97 + value % 20)}" for value in WIDE], "identifier"),
        ("x", [f"it broke on day {v} again" for v in WIDE], "text"),
        ("x", [f"it broke on day {v} again" if v % 9 == 0 else "none" for v in WIDE], "category"),
        ("user_id", 2**63 + WIDE.astype("uint64") * 2**20, "identifier"),
        *((name, [f"p{chr(97 + v)}" for v in EACH % 26], "identifier") for name in PERSONAL),
        *(("x", [spelling.format(4_000 + v) for v in EACH], "identifier") for spelling in CONTACTS),
        ("x", [card(v) for v in EACH], "identifier"),
        ("x", 123_456_789 + 7_654_321 * EACH, "identifier"),
        ("x", [f"{'ABCDEFGH'[v % 8]}nn {'KLMNO'[v % 5]}ee" for v in EACH], "identifier"),
        ("x", [f"{'abcdefgh'[v % 8]}nn {'klmno'[v % 5]}ee" for v in EACH], "identifier"),
        ("x", [f"{2 + 2 * (v % 2)} wheel drive" for v in EACH], "category"),
        ("user_id", np.arange(COUNT, dtype="uint8"), "identifier"),
        ("phone1", 5_550_000 + 1_111 * EACH, "identifier"),
        ("student_id", SMALL, "identifier"),
        ("region_id", EACH, "category"),
        ("cohort_key", EACH % 16, "category"),
        ("customer_type", [f"t{v % 20}" for v in EACH], "category"),
        ("item", [f"Steel Part B{v}" if v % 2 else "bolt" for v in WIDE], "category"),
        ("order_date", 20210301 + SMALL, "date"),
        ("level", 2**60 + SMALL, "category"),
        ("mass", 1e24 + WIDE * 1e20, "number"),
        ("price", WIDE, "integer"),
        ("weight", WIDE, "integer"),
        ("year", 1800 + np.arange(COUNT), "integer"),
        ("paid", WIDE % 30, "integer"),
        ("region_id", SMALL, "category"),
        ("zip", 10_000 + WIDE % 40, "category"),
        ("phone", np.where(GAPS, "yes", "no"), "category"),
        ("town", [f"town {chr(65 + value % 26)}" for value in WIDE], "category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("copies", [1, 3])
def test_identifiers_and_text_are_told_from_data_and_never_kept(name, values, kind, copies):
    frame, columns, cells = read(np.tile(values, copies), name)
    assert columns[0].kind == kind
    if kind in ("identifier", "text"):
        assert not cells[:, 0].any()
        assert not columns[0].categories
        assert set(restore(columns, cells)[name]).isdisjoint(frame[name])


def test_columns_that_match_one_to_one_are_identifiers_unless_they_are_a_plain_key():
    def kinds(name):
        frame = pd.DataFrame({name: [f"w{chr(97 + v % 7)}{chr(97 + v % 9)}" for v in EACH]})
        frame = frame.assign(height=WIDE[EACH] / 7, dose=WIDE)
        return read_table([from_frame(frame, "it")], ReadOptions()).columns

    person, height, _ = kinds("Schüler")
    assert (person.kind, height.kind, kinds("region")[0].kind) == (
        "identifier",
        "number",
        "category",
    )
    assert "--column 'Schüler=category'" in person.about


def test_lone_column_is_not_unique_for_having_its_repeats_dropped():
    for values in (60 + WIDE % 30, np.array(list("abcde"))[SMALL]):
        assert (
            load(Source(data=pd.DataFrame({"x": values})), ReadOptions()).schema.columns[0].fresh
            == ""
        )


def test_user_overrides_what_was_recognised():
    assert read(WIDE, "id", columns={"ID": "integer"})[1][0].kind == "integer"
    assert read(WIDE, columns={"x": "identifier"})[1][0].kind == "identifier"
    assert read(SMALL, columns={"x": "category"})[1][0].categories == (0, 1, 2, 3, 4)
    assert read(20200101 + SMALL, columns={"x": "date"})[1][0].kind == "date"
    assert [column.name for column in read(SMALL, columns={"x": "ignore"})[1]] == ["other"]


@pytest.mark.parametrize(
    ("values", "options", "cause"),
    [
        (SMALL, {"columns": {"othre": "text"}}, "did you mean other"),
        (SMALL, {"columns": {"x": "catgory"}}, "did you mean category"),
        (WIDE / 2, {"columns": {"x": "integer"}}, "is not whole"),
        (["a"] * COUNT, {"columns": {"x": "number"}}, "row 0, column 'x': 'a' is not a number"),
        ([[1, 2]] * COUNT, {}, "row 0, column 'x'"),
        (2**60 + WIDE % 150, {"columns": {"x": "integer"}}, "'x' has whole numbers past 2"),
        (np.where(np.arange(COUNT) == 7, np.inf, 1), {}, "row 7, column 'x'"),
        (
            [f"t{index // 5}" for index in range(50_005)],
            {"columns": {"x": "category"}},
            "may have 10,000 categories",
        ),
        (np.arange(COUNT) // 199, {"label": "x", "min_people": 1}, "x=1 in the data has 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_column_names_its_cause(values, options, cause):
    frame = pd.DataFrame({"x": values, "other": np.arange(len(values)) / 8})
    with pytest.raises(InputError, match=cause):
        load(Source(data=frame), ReadOptions(**options))
