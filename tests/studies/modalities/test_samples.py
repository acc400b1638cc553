"""Samples come back as the data was: in its dialect and its dtypes."""

import datetime
import decimal
import html
import io
import re
import resource
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tuner
from reports.page import write_report
from studies.data.read_options import ReadOptions
from studies.data.schema import Schema
from studies.modalities.tables import new_identifiers, write
from studies.modalities.tables.restoring import values_of
from studies.modalities.tables.table import read_cells, read_table
from studies.sources import load

COUNT = 120
RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.integers(-50_000, 900_000, COUNT)
SMALL = np.arange(COUNT) % 4
MOMENTS = pd.Timestamp("2019-01-01") + pd.to_timedelta(RANDOM.integers(0, 10**8, COUNT), "s")


def swapped(text):
    return text.translate(str.maketrans(",.", ".,"))


def unpadded(moment):
    clock = f"{moment.hour % 12 or 12}:{moment:%M %p}"
    return f"{moment.month}/{moment.day}/{moment.year} {clock}"


SPELLINGS = {
    "decimal commas": [swapped(f"{n / 100:.2f}") for n in AMOUNTS],
    "grouped euros": [swapped(f"{n / 100:,.2f} €") for n in AMOUNTS],
    "dollars": [f"{'-' * (n < 0)}${abs(n):,}" for n in AMOUNTS.tolist()],
    "percentages": [f"{n % 1_000 / 10:.1f}%" for n in AMOUNTS],
    "shortest": [f"{n / 10_000:g}" for n in AMOUNTS],
    "gaps": ["NA" if n % 5 == 0 else str(n) for n in AMOUNTS],
    "booleans": ["TRUE" if n % 2 else "FALSE" for n in AMOUNTS],
    "quotes": ['"a;""b"""' if n % 2 else "é" for n in AMOUNTS],
    "unpadded": [*map(unpadded, MOMENTS)],
    "upper case": MOMENTS.strftime("%d-%b-%y").str.upper(),
    "milliseconds": MOMENTS.strftime("%Y-%m-%d %H:%M:%S.250+00:00"),
    **{
        pattern: MOMENTS.strftime(pattern)
        for pattern in (
            *("%d.%m.%Y", "%m/%d/%y", "%Y%m%d", "%Y%m%d%H%M%S", "%A, %B %d, %Y", "%b %Y"),
            *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M EST", "%H:%M", "%I:%M:%S %p"),
            *("%Y年%m月%d日", "%Y-%m-%d %H:%M America/New_York", "%Y-%m-%d %H:%M UTC+2"),
        )
    },
}


@pytest.mark.parametrize("way", SPELLINGS)
def test_cells_are_written_as_they_were_read(tmp_path, way):
    rows = [f"{cell};{index % 3}\r\n" for index, cell in enumerate(SPELLINGS[way])]
    (tmp_path / "t.csv").write_bytes(content := "".join(["x;n\r\n", *rows]).encode("utf-8-sig"))
    (sheet,) = load.read(tmp_path / "t.csv", ReadOptions(), "")
    columns, cells, _ = read_table([sheet], ReadOptions())
    schema = Schema.from_json(Schema(columns=tuple(columns), dialect=sheet.dialect).to_json())
    write.write_text(file := io.BytesIO(), schema.columns, np.split(cells, 2), schema.dialect)
    assert file.getvalue().decode() == content.decode()
    assert np.array_equal(read_cells(sheet, schema)[0], cells, equal_nan=True)


def test_plain_gives_commas_points_and_iso_dates(command, tmp_path):
    table = pd.DataFrame({"prix": SPELLINGS["grouped euros"], "été": SPELLINGS["%d.%m.%Y"]})
    table.to_csv(tmp_path / "t.csv", sep=";", index=False, encoding="cp1252")
    run, made = tmp_path / "run", tmp_path / "s.csv"
    command("train", tmp_path / "t.csv", "--encoding", "cp1252", "--iterations", 1, "--out", run)
    scores = []
    for words, encoding, line in (
        ([], "cp1252", r"-?[\d.]+,\d\d €;\d\d\.\d\d\.20\d\d"),
        (["--plain"], "utf-8", r"-?[\d.]+,20\d\d-\d\d-\d\d"),
    ):
        assert command("sample", run, "-n", 10_000, "-o", made, *words).status == 0
        header, *lines = made.read_text(encoding).splitlines()
        assert (header[-3:], pd.Series(lines).str.fullmatch(line).all()) == ("été", True)
        scores.append(command("evaluate", made, "--data", run / "study.toml", "--json"))
    assert scores[0].out == scores[1].out != "", scores[0].err


@pytest.fixture(scope="module")
def typed():
    return pd.DataFrame(
        {
            3: AMOUNTS / 7,
            "arrow": pd.array(SMALL, "int32[pyarrow]"),
            "text": pd.array(SMALL.astype(str), pd.ArrowDtype(pa.string())),
            "view": pd.array(SMALL.astype(str).tolist(), pd.ArrowDtype(pa.string_view())),
            "day": pd.array(MOMENTS.date, "date32[pyarrow]"),
            "money": pd.array(
                [decimal.Decimal(int(n)) / 100 for n in AMOUNTS], pd.ArrowDtype(pa.decimal128(9, 2))
            ),
            "python": pd.array(SMALL.astype(str), "string[python]"),
            "boxed": pd.Series(SMALL, dtype=object),
            "exact": [decimal.Decimal(int(n)) / 4 for n in AMOUNTS],
            "customer_id": np.arange(COUNT, dtype="int16"),
            "account_no": pd.array(np.arange(COUNT), "int32[pyarrow]"),
            "email": pd.Categorical([f"u{index}@example.org" for index in range(COUNT)]),
            "order_date": MOMENTS.strftime("%Y%m%d").astype("int32"),
            "level": 2**60 + SMALL,
            "rating": pd.Series(SMALL, dtype="Int64").mask(SMALL == 0),
            "dose": np.array([0.1, 0.2, 0.7, 0.7], "float32")[SMALL],
            "a=b": pd.Series(["yes", None, "no=1", "yes"])[SMALL].array,
            "built": MOMENTS.normalize() - pd.DateOffset(years=121),
            "month": MOMENTS.to_period("M"),
            "sparse": pd.arrays.SparseArray(SMALL),
            "opened": [datetime.time(8 + n) for n in SMALL],
        }
    )


@pytest.fixture(scope="module")
def result(typed, tmp_path_factory):
    budget = {"trials": 1, "iterations": 2, "final_iterations": 2, "verbose": False}
    options = {"label": "text", "search": {"bandwidth": (0.2, 0.4)}, "parameters": {"spread": 1.3}}
    return tuner.tune(typed, out=tmp_path_factory.mktemp("typed") / "run", **budget, **options)


def test_frame_comes_back_in_its_dtypes(typed, result):
    made = result.model.sample(n=300)
    assert [*made] == [*typed]
    assert made.dtypes.drop("email").equals(typed.dtypes.drop("email"))
    assert (made.email.dtype, type(made.exact[0])) == ("category", decimal.Decimal)
    assert {*made.level} == {*typed.level}
    assert (
        pd.to_datetime(made.order_date.astype(str), format="%Y%m%d")
        .dt.year.between(2019, 2022)
        .all()
    )


@pytest.mark.parametrize(
    ("name", "value"), [("rating", pd.NA), ("rating", np.nan), ("a=b", pd.NA), ("dose", 0.1)]
)
def test_where_takes_a_value_as_the_frame_has_it(result, name, value):
    made = result.model.sample(10, where={name: value})[name]
    assert len(made) == 10
    assert made.isna().all() if pd.isna(value) else (made == np.float32(value)).all()


def test_files_keep_types_old_dates_and_names_with_an_equals_sign(command, result, tmp_path):
    for suffix in ("xlsx", "parquet", "csv"):
        words = ["-o", tmp_path / f"s.{suffix}", "--where", "a=b=no=1"]
        assert command("sample", result.path, *words).status == 0
    book = pd.read_excel(tmp_path / "s.xlsx", engine="calamine", dtype=object)
    assert {day[:4] for day in map(str, book.built)} >= {"1898", "1899", "1900"}
    assert {*map(int, book.level)} <= {2**60 + n for n in range(4)}
    assert {*pd.read_csv(tmp_path / "s.csv")["a=b"]} == {"no=1"}
    assert pq.read_schema(tmp_path / "s.parquet").field("money").type == pa.decimal128(9, 2)


@pytest.mark.parametrize("room", [2_000, 20_000])
def test_workbook_that_finds_no_room_says_so(command, result, tmp_path, room):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        done = command("sample", result.path, "-n", 3, "-o", tmp_path / "s.xlsx")
        done = done if done.status else command("sample", result.path, "-o", tmp_path / "big.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (done.status, "File too large" in done.err, "Traceback" in done.err) == (1, True, False)


def test_new_identifiers_of_two_seeds_never_meet(result):
    draws = [(300, 0), (300, 1), (5_000, 2), (300, 3), (300, 42), (300, 2**32 - 1)]
    given = [column for column in result.model.schema.columns if column.kind == "identifier"]
    for column in [
        *given,
        new_identifiers.numbered(replace(given[0], dtype="float64"), 999, gaps=True),
    ]:
        made = [
            values_of(new_identifiers.for_draw(column, *draw), np.zeros(draw[0])) for draw in draws
        ]
        assert len({value for series in made for value in series.tolist()}) == 6_500
    assert not result.model.sample(5, seed=1).email.isin(result.model.sample(5).email).any()


def test_reports_call_repeats_a_run_on_a_frame(typed, result, tmp_path, monkeypatch):
    page = write_report(result.path).read_text("utf-8")
    block = re.search(r'(?s)id="repeat".*?<pre>(.*?)</pre>', page)[1]
    monkeypatch.chdir(tmp_path)
    again = eval(html.unescape(re.sub(r"<[^>]*>", "", block)), {"tuner": tuner, "data": typed})
    assert (again.path / "study.toml").read_text() == (result.path / "study.toml").read_text()


def test_a_category_that_always_had_spaces_after_it_keeps_them(tmp_path):
    cells = ["WD ", "New", "New ", "COD"] * 20 + ["one person's "]
    (tmp_path / "t.csv").write_text("x,n\n" + "".join(f"{c},{n}.5\n" for n, c in enumerate(cells)))
    column = load.load(load.Source(data=tmp_path / "t.csv"), ReadOptions()).schema.columns[0]
    assert write.as_fields(column, np.arange(3.0), ",") == ["COD", "New", "WD "]
    assert column.spelling.padded == ("WD ",)


@pytest.mark.parametrize(
    ("name", "real", "shape"),
    [
        ("mail", "u{}@corp.com", r"[a-z]+\.[a-z]+\.n\d+@example\.org"),
        ("contact", "(415) 867-{:04}", r"\+1-[2-9][0-8]\d-555-01\d\d"),
        ("customer_name", "Ann {letters}", r"[A-Z]\w+ [A-Z]\. [A-Z]\w+"),
        ("Nachname", "{letters}", r"[A-Z]\w+-[A-Z]\w+"),
        ("invoice_no", "INV-{:05}", r"INV-\d{6,}"),
        ("key", "{:08x}-0000-4000-8000-0123456789ab", r"[\da-f]{8}-[\da-f]{4}-4[\da-f-]{21}"),
        ("from", "10.0.0.{}", r"198\.1[89]\.\d{1,3}\.\d{1,3}"),
        ("phone", "202-555-{:04}", r"synthetic-[\d-]+"),  # Some are in the reserved range already.
    ],
)
def test_stand_ins_have_a_valid_shape_and_are_new(name, real, shape):
    letters = ["B" + chr(97 + n % 26) + chr(97 + n // 26) for n in range(COUNT)]
    cells = [real.format(n, letters=one) for n, one in enumerate(letters)]
    frame = pd.DataFrame({name: cells, "amount": AMOUNTS})
    column = load.load(load.Source(data=frame), ReadOptions()).schema.columns[0]
    draws = [new_identifiers.for_draw(column, 500, seed) for seed in (0, 1)]
    made = pd.concat(values_of(one, np.zeros(500)) for one in draws)
    assert made.str.fullmatch(shape).all()
    assert (made.is_unique, made.isin(cells).any()) == (True, False)
