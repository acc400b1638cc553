"""A table saved in any usual way gives the same data set, or a message that names the cause."""

import re
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.data.read_options import ReadOptions
from studies.errors import InputError
from studies.modalities.tables.table import read_table
from studies.modalities.tables.totals import find_totals
from studies.sources.load import Source, load
from studies.sources.load import read as read_raw


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(Source(data=path), ReadOptions(**options))


def essence(dataset):
    return dataset.fingerprint, [(c.name, c.kind, c.scale, c.step) for c in dataset.schema.columns]


@pytest.fixture(scope="module")
def clean(customers, tmp_path_factory):
    return essence(read(tmp_path_factory.mktemp("clean") / "t.csv", customers.to_csv(index=False)))


def csv(table, **options):
    return table.to_csv(index=False, **options)


def in_the_middle(table, line):
    lines = csv(table).splitlines(keepends=True)
    return "".join([*lines[:100], line, *lines[100:]])


WAYS = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "tabs": lambda t: csv(t, sep="\t"),
    "bars": lambda t: csv(t, sep="|"),
    "all quoted": lambda t: csv(t, quoting=1),
    "spaces after commas": lambda t: csv(t).replace(",", ", "),
    "mark and Windows line ends": lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"),
    "old Mac line ends": lambda t: csv(t, lineterminator="\r"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "decomposed accents": lambda t: csv(t).replace("é", "e\u0301"),
    "title": lambda t: "Customers, by plan\nExported:,2024-01-01\n\n" + csv(t),
    "padded title": lambda t: "Customers" + "," * 9 + "\n" + "," * 9 + "\n" + csv(t),
    "separator hint": lambda t: "sep=;\n" + csv(t, sep=";"),
    "empty rows": lambda t: "\n" + in_the_middle(t, "\n,,,,,,,,,\n  \n") + ",,,\n\n",
    "empty columns": lambda t: "".join(f",{line},,\n" for line in csv(t).splitlines()),
    "rule below the header": lambda t: csv(t).replace("\n", "\n" + "-," * 9 + "-\n", 1),
    "header again": lambda t: in_the_middle(t, csv(t[:0])),
    "total and remark": lambda t: csv(t) + "Total,,,,99.5,12,,,,\n\nFigures are provisional\n",
    "whole numbers with a point": lambda t: csv(t.astype({"customer_id": float})),
    "NA": lambda t: csv(t, na_rep="NA"),
    "capital booleans": lambda t: csv(t).replace("True", "TRUE").replace("False", "FALSE"),
    "grouped digits": lambda t: csv(t.assign(income=t.income.map("${:,.2f}".format, "ignore"))),
    **{
        spelling: lambda t, spelling=spelling: csv(t, date_format=spelling)
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y"),
            *("%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p"),
        )
    },
}


@pytest.mark.parametrize("way", WAYS)
def test_text_file_saved_another_way_is_the_same(customers, clean, tmp_path, way):
    assert essence(read(tmp_path / "T.CSV", WAYS[way](customers))) == clean


def test_code_page_is_asked_for_and_never_guessed(customers, clean, tmp_path):
    with pytest.raises(InputError, match=r"t\.csv is not utf-8 text, near .*--encoding cp1252"):
        read(tmp_path / "t.csv", csv(customers).encode("cp1252"))
    assert essence(read(tmp_path / "t.csv", encoding="cp1252")) == clean


def test_parquet_workbook_and_frame_are_the_same(customers, clean, tmp_path):
    customers.set_index("customer_id").to_parquet(tmp_path / "t.parquet")
    options = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter(tmp_path / "t.xlsx", "xlsxwriter", engine_kwargs=options) as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes")
        customers.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
        book.sheets["data"].write(0, 0, "Customers")
    assert essence(read(tmp_path / "t.parquet")) == essence(read(tmp_path / "t.xlsx")) == clean
    assert essence(load(Source(data=customers), ReadOptions())) == clean


def with_column(cells, separator=","):
    rows = (f'{index % 7}{separator}"{cells[index % len(cells)]}"\n' for index in range(60))
    return f"other{separator}x\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "separator", "option", "choices"),
    [
        (["1,234", "5,678"], ",", "decimal", {".": 1234, ",": 1.234}),
        (["1.234", "5.678"], ";", "decimal", {".": 1.234, ",": 1234}),
        (["01/02/1970", "03/04/1970"], ",", "date_order", {"dmy": 2678400e6, "mdy": 86400e6}),
    ],
)
def test_ambiguity_names_its_line_and_option(tmp_path, cells, separator, option, choices):
    flag = option.replace("_", "-")
    with pytest.raises(InputError, match=f"line 2, column 'x': '{cells[0]}' .*--{flag}"):
        read(tmp_path / "t.csv", with_column(cells, separator))
    for choice, lowest in choices.items():
        assert read(tmp_path / "t.csv", **{option: choice}).train[:, 1].min() == lowest


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1.234", "5.678"], "number", [1.234, 5.678]),
        (["1.234,5", "(2,5)", "−1 000"], "number", [-1000, -2.5, 1234.5]),
        (["12.5%", "7 %"], "number", [0.07, 0.125]),
        (["−0.96", "1.3"], "number", [-0.96, 1.3]),
        (["1e-3", "+2", ".5"], "number", [0.001, 0.5, 2]),
        (["1970-01-01 02:00+01:00", "1970-01-01T00:00:01Z"], "date", [1e6, 3600e6]),
        (["12:30 AM", "1:00:01 pm"], "time", [1800e6, 46801e6]),
        (["Mar-2018", "Apr-2018"], "category", ["Apr-2018", "Mar-2018"]),
        (["01234", "99999"], "category", ["01234", "99999"]),
        (["1", "2", "3+"], "category", ["1", "2", "3+"]),
        (["NA", "ZA", "BW"], "category", ["BW", "NA", "ZA"]),
        (["None", "Some", "NA"], "category", ["None", "Some", None]),
    ],
)
def test_spellings_have_their_values(tmp_path, cells, kind, values):
    dataset = read(tmp_path / "t.csv", with_column(cells))
    column = dataset.schema.columns[1]
    assert (column.kind, list(column.categories or np.unique(dataset.train[:, 1]))) == (
        kind,
        values,
    )


@pytest.mark.parametrize(
    ("beside", "cells", "lowest"),
    [("0,5", ["1.234", "5.678"], 1234), ("0.5", ["1,234", "5,678"], 1234)],
)
def test_other_columns_settle_a_decimal_mark(tmp_path, beside, cells, lowest):
    rows = "".join(f"{index}{beside};{cells[index % 2]}\n" for index in range(1, 40))
    assert read(tmp_path / "t.csv", "a;x\n" + rows).train[:, 1].min() == lowest


def test_lists_of_answers_are_not_decimals(tmp_path):
    rows = "".join(f'{index}.5,"{1 + index % 2},3"\n' for index in range(40))
    assert read(tmp_path / "t.csv", "a,x\n" + rows).schema.columns[1].categories == ("1,3", "2,3")


def test_file_without_a_header_loses_no_row(tmp_path):
    np.savetxt(tmp_path / "t.txt", np.random.default_rng(0).normal(size=(50, 3)))
    dataset = read(tmp_path / "t.txt")
    assert (len(dataset.train), dataset.schema.columns[0].name) == (40, "column_1")
    words = "".join(f"{'ab'[index % 2]},{'xyz'[index % 3]}\n" for index in range(50))
    assert len(read(tmp_path / "words.csv", words).train) == 40
    pd.DataFrame(dataset.train).to_csv(tmp_path / "t.csv", index=False)
    assert [column.name for column in read(tmp_path / "t.csv").schema.columns] == ["0", "1", "2"]


NUMBERS = [f"{index}.5" for index in range(59)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b\n", "has no rows"),
        ("a,b\n1,2.5\n3,4.5\n", "at least 20 rows are needed"),
        ("a,b\n" + "1,2\n" * 50, "nothing to learn"),
        ("x,x\n" + "1,2\n" * 50, "two columns called 'x'"),
        (with_column([*NUMBERS, "inf"]), "line 61, column 'x': 'inf' is not finite"),
        (with_column([*NUMBERS, "1e999"]), "line 61, column 'x': '1e999' is not finite"),
        (with_column([*NUMBERS, "1O.5"]), "line 61, column 'x': '1O.5' is not a number"),
        (with_column([*NUMBERS, "2,5"]), "line 61, column 'x': '2,5' is not a number"),
        (
            with_column([*NUMBERS[:40], *["<0.5"] * 20]),
            "line 42, column 'x': '<0.5' is not a number",
        ),
        (with_column(["$1", "€2"]), "line 3, column 'x': '€2' is not in $"),
        (with_column(["13/01/2020", "01/14/2020"]), "line 3, column 'x': '01/14/2020' is not a"),
        (with_column(["13/01/50", "14/01/51"]), "'13/01/50' may be in either century"),
        (with_column(["1. März 2020", "2. Mai 2020"]), "line 2, column 'x': '1. März 2020'"),
        (with_column(NUMBERS) + "1,2,3\n", "line 62 has 3 cells"),
        (with_column(NUMBERS).replace('2,"9.5"', "2"), "line 11 has 1 cells"),
        (with_column(NUMBERS) + '1,"2\n3,4\n', "line 62: a quote is not closed"),
        ("x\n" + "".join(f"{i},{i % 7}5\n" for i in range(50)), "line 2 looks like data"),
        (",".join(f"c{i}" for i in range(1_001)), "1 to 1,000 columns"),
        (b"PK\3\4" + bytes(range(256)), "t.csv"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_bad_file_is_named_with_its_place(tmp_path, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read(tmp_path / "t.csv", content)
    assert "t.csv" in str(caught.value)


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.npz", "t.json"])
def test_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path / name, "a,b\n1,2\n" * 20)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_long_table_is_subsampled_from_end_to_end_and_says_so(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("studies.modalities.tables.raw_table.MOST_ROWS", 500)
    table = pd.DataFrame({"x": np.arange(5_000) + 0.5})
    getattr(table, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    dataset = read(tmp_path / f"t.{suffix}")
    assert 350 < len(dataset.train) < 450
    assert dataset.train.mean() == pytest.approx(2_500, rel=0.1)
    assert "a random" in dataset.notes[0]


RANDOM = np.random.default_rng(0)
AMOUNTS = RANDOM.integers(200, 90_000, 60)
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RANDOM.integers(0, 900, 60), "D")
REGIONS = np.array(["north", "south", "east"]).repeat(20)


def as_read(path, content, **options):
    """The columns by their names, each with its cells in the file's order."""
    path.write_text(content, "utf-8")
    reading = ReadOptions(**options)
    columns, cells, _ = read_table(read_raw(path, reading, ""), reading)
    return {column.name: (column, own) for column, own in zip(columns, cells.T, strict=True)}


def grouped(number, mark):
    return f"{number:,}".replace(",", mark)


@pytest.mark.parametrize(
    ("spell", "separator"),
    [
        (lambda n: f"{grouped(n % 3_000 + 1, '.')} €", "\t"),
        (lambda n: f"{grouped(n % 3_000 + 1, '.')} €", ","),
        (lambda n: grouped(n % 3_000 + 1, ","), ","),
        (lambda n: f"{grouped(n % 3_000 + 1, ' ')} kr", ";"),
        (lambda n: f"kr {n % 3_000 + 1},-", ";"),
        (lambda n: f"R$ {grouped(n % 3_000 + 1, '.')},00", ";"),
        (lambda n: f"US${n % 3_000 + 1:,.2f}", ","),
        (lambda n: f"{n % 3_000 + 1},00 zł", ";"),
        (lambda n: f"S/ {n % 3_000 + 1}.00", ","),
        (lambda n: f"₩{n % 3_000 + 1:,}", ","),
        (lambda n: f"{n % 3_000 + 1} kg", ","),
        (lambda n: str(n % 3_000 + 1).translate({48 + d: 0xFF10 + d for d in range(10)}), ","),
    ],
    ids=lambda value: value(1_233) if callable(value) else value,
)
def test_amounts_with_marks_and_units_are_numbers(tmp_path, spell, separator):
    content = with_column([*map(spell, AMOUNTS.tolist())], separator)
    assert as_read(tmp_path / "t.csv", content)["x"][1].tolist() == [*AMOUNTS % 3_000 + 1]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["64.180 €", "12.500 €"], "'64.180 €' can be read in two ways"),
        (["64.180", "982"], "'64.180' can be read in two ways"),
        (["<5" if n % 7 == 0 else n for n in AMOUNTS], "'<5' is not a number"),
        (["refused" if n % 2 else n for n in AMOUNTS], "'refused' is not a number"),
        ([f"{n} {'kg' if n % 3 else 'lb'}" for n in AMOUNTS], "lb' is not in kg"),
        (DAYS.strftime("%Y-%m-%d 10:00 ") + ["EST", "EDT"] * 30, "has another time zone"),
        (DAYS.strftime("%a %b %d %H:%M:%S %Y"), "is no number or date that can be read"),
        (DAYS.strftime("%d/%m/29"), "may be in either century"),
        (["x" * (2**24 + 1), *"ab" * 30], "a cell may have 16,777,216 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_may_be_misread_is_refused_with_its_cell(tmp_path, monkeypatch, cells, cause):
    monkeypatch.setattr(
        "studies.modalities.tables.dates.datetime",
        SimpleNamespace(date=type("date", (date,), {"today": lambda: date(2027, 1, 4)})),
    )
    with pytest.raises(InputError, match=re.escape(cause)):
        read(tmp_path / "t.csv", with_column(cells))


def test_means_of_three_are_no_thousands(tmp_path):
    means = [f"{n / 3:.4g}" for n in range(3, 16)]
    assert as_read(tmp_path / "t.csv", with_column(means))["x"][1].max() == 5


def test_births_of_the_twenties_need_their_century(tmp_path):
    content = with_column(DAYS.strftime("%d/%m/%y")).replace(",x", ",born")
    with pytest.raises(InputError, match="--column born=date"):
        read(tmp_path / "t.csv", content)
    cells = as_read(tmp_path / "t.csv", content, columns={"born": "date"})["born"][1]
    assert (cells.astype("datetime64[us]") == DAYS).all()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["unknown" if n % 7 == 0 else n for n in AMOUNTS], "integer"),
        ("x", DAYS.strftime("%Y-%m-%d 10:00 EST"), "date"),
        ("x", [f"{n % 24}:{n % 60:02} EST" for n in AMOUNTS], "time"),
        ("x", DAYS.strftime("%Y%m"), "date"),
        ("market_cap", 10**8 + 9_973 * AMOUNTS, "integer"),
        ("x", 10**8 + 9_973 * AMOUNTS, "integer"),
        ("odometer_km", (1 + AMOUNTS % 40).cumsum(), "integer"),
        ("x", (5 + AMOUNTS % 40).cumsum(), "integer"),
        ("x", [f"{n / 100:06.2f}" for n in AMOUNTS], "number"),
        ("x", ["x" * 200_000, *"ab" * 30], "category"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_measurement_is_no_identifier(tmp_path, name, cells, kind):
    content = with_column(cells).replace(",x", f",{name}", 1)
    assert as_read(tmp_path / "t.csv", content)[name][0].kind == kind


@pytest.mark.parametrize(
    "cells", [["008.45", "250.00", "401.9"], ["3.1", "3.10", "3.9"], ["APAC", "EMEA", "NA"]]
)
def test_codes_stay_text(tmp_path, cells):
    assert [*as_read(tmp_path / "t.csv", with_column(cells))["x"][0].categories] == cells


def sales():
    return pd.DataFrame({"region": REGIONS, "day": DAYS.date, "revenue": AMOUNTS / 100})


def summed(table, label):
    return pd.DataFrame([{"region": label, "revenue": round(table.revenue.sum(), 2)}])


def by_region(table, label="{} total", above=False):
    pairs = [
        (rows, summed(rows, label.format(name)))
        for name, rows in table.groupby("region", sort=False)
    ]
    return [part for pair in pairs for part in pair[:: -1 if above else 1]]


TOTALS = {
    **{
        label or "no label": lambda t, label=label: [t, summed(t, label)]
        for label in ("", "Total sales", "Gesamtergebnis", "合计", "All")
    },
    "on top": lambda t: [summed(t, "All"), t],
    "then a mean": lambda t: [t, summed(t, "Σ"), summed(t[:1], "Ø")],
    "subtotals": by_region,
    "subtotals and all": lambda t: [*by_region(t, "{}"), summed(t, "")],
    "subtotals above": lambda t: [summed(t, "All"), *by_region(t, above=True)],
}


@pytest.mark.parametrize("way", TOTALS)
def test_totals_are_left_out_whatever_they_are_called(tmp_path, way):
    table = pd.concat(TOTALS[way](sales()))[[*sales()]]
    clean = read(tmp_path / "t.csv", csv(sales())).fingerprint
    for dataset in (
        read(tmp_path / "t.csv", csv(table)),
        read(tmp_path / "t.csv", csv(table, sep=";", decimal=",")),
        load(Source(data=table), ReadOptions()),
    ):
        assert (dataset.fingerprint, "left out, as totals" in dataset.notes[0]) == (clean, True)


@given(st.integers(0, 2**32 - 1))
def test_ordinary_rows_are_no_totals(seed):
    random, count = np.random.default_rng(seed), 21 + seed % 40
    columns = [
        *(random.integers(low, high, count) for low, high in ((0, 2), (0, 4), (-3, 4), (1, 50))),
        *(np.arange(count) % 3 + 1, np.ones(count), np.linspace(0, 1, count), np.arange(count)),
        random.lognormal(0, 3, count).round(2),
        *random.normal(0, 1, (12, count)).round(1).astype("float32").astype(float),
        random.normal(42, 0.01, count).round(4),
        [f"name {index}" for index in range(count)],
    ]
    assert not len(find_totals(pd.DataFrame(dict(enumerate(columns)))))


def test_long_table_loses_its_total_and_is_refused_with_subtotals(tmp_path, monkeypatch):
    monkeypatch.setattr("studies.modalities.tables.raw_table.MOST_ROWS", 590)
    table = pd.concat([sales()] * 10).assign(revenue=RANDOM.integers(1, 900, 600))
    dataset = read(tmp_path / "t.csv", csv(pd.concat([table, summed(table, "")])))
    assert "line 602: left out, as totals" in " ".join(dataset.notes)
    halves = [part for half in (table[:300], table[300:]) for part in (half, summed(half, "Half"))]
    dataset = read(tmp_path / "t.csv", csv(pd.concat(halves)))
    assert "line 302, 603: left out" in " ".join(dataset.notes)
    with pytest.raises(InputError, match="line 22 is a subtotal"):
        read(tmp_path / "t.csv", csv(pd.concat(by_region(sales()) * 10)))


PEOPLE = [
    f"{a} {b},{town}"
    for a, town in zip(["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], ["Oslo", "Rome"] * 3, strict=True)
    for b in ["Lee", "Kim", "Roy", "Fox", "Day"]
]


@pytest.mark.parametrize(
    ("head", "rows", "names"),
    [
        ("# of kids,town", [f"{n % 4},{r}" for n, r in zip(AMOUNTS, REGIONS, strict=True)], None),
        (
            "region,sector,2024",
            [f"{r},s{n % 3},{n}" for n, r in zip(AMOUNTS, REGIONS, strict=True)],
            None,
        ),
        ("name,town", PEOPLE, None),
        ("", PEOPLE, ["column_1", "column_2"]),
        ("Members,March\n\nname,town", PEOPLE, ["name", "town"]),
        ("Members,March\nname,town,size", [f"{row},S" for row in PEOPLE], ["name", "town", "size"]),
        (
            "Who,Where?,Size?\n,Answer,Answer",
            [f"{row},S" for row in PEOPLE],
            ["Who", "Where?", "Size?"],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_header_is_found_and_no_row_is_lost(tmp_path, head, rows, names):
    found = as_read(tmp_path / "t.csv", "\n".join([head, *rows]))
    assert [*found] == (names or head.split(","))
    assert {len(cells) for _, cells in found.values()} == {len(rows)}


@pytest.mark.parametrize(
    ("head", "cause", "line"),
    [
        ("Members,March\nname,town", "give --header 1 or --header 2", 2),
        ("name,town\ntext,place", "give --header 1 or --header 2", 1),
    ],
)
def test_two_lines_that_may_be_the_header_are_asked_about(tmp_path, head, cause, line):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv", content := "\n".join([head, *PEOPLE]))
    assert len(as_read(tmp_path / "t.csv", content, header=line)["town"][1]) == len(PEOPLE)


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz"])
def test_packed_text_is_the_same(customers, clean, tmp_path, suffix):
    customers.to_csv(path := tmp_path / f"t.csv.{suffix}", index=False)
    assert essence(read(path)) == clean
    with pytest.raises(InputError, match="truncated or damaged"):
        read(path, path.read_bytes()[:-200])


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576"])
def test_workbook_with_a_stray_cell_is_refused_before_it_is_laid_out(tmp_path, stray):
    for name, content in (("filled", "x"), ("formatted", None)):
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx", "xlsxwriter") as book:
            sales().to_excel(book, index=False)
            book.sheets["Sheet1"].write(stray, content, book.book.add_format({"bold": True}))
    with pytest.raises(InputError, match=f"stray content .* {stray}"):
        read(tmp_path / "filled.xlsx")
    assert len(read(tmp_path / "formatted.xlsx").train) == 48


def test_parquet_views_and_old_dates_keep_their_values(tmp_path):
    days = DAYS.to_numpy("datetime64[us]") - np.timedelta64(175_000, "D")
    table = pa.table({"region": pa.array(REGIONS.tolist(), pa.string_view()), "built": days})
    pq.write_table(table.select([0]), tmp_path / "view.parquet")
    pq.write_table(
        table, tmp_path / "old.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    view, old = (
        read_table(read_raw(tmp_path / name, ReadOptions(), ""), ReadOptions())
        for name in ("view.parquet", "old.parquet")
    )
    assert view.columns[0].categories == ("east", "north", "south")
    assert (old.cells[:, 1].astype("datetime64[us]") == days).all()
