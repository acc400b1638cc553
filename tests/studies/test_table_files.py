"""A table saved in any usual way gives the same data set, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest

from studies.errors import InputError
from studies.reading import Reading
from studies.sources import Given, load


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(Given(data=path), Reading(**options))


def essence(dataset):
    return dataset.fingerprint, [(c.name, c.kind, c.scale, c.step) for c in dataset.form.columns]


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
    assert essence(load(Given(data=customers), Reading())) == clean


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
    column = dataset.form.columns[1]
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
    assert read(tmp_path / "t.csv", "a,x\n" + rows).form.columns[1].categories == ("1,3", "2,3")


def test_file_without_a_header_loses_no_row(tmp_path):
    np.savetxt(tmp_path / "t.txt", np.random.default_rng(0).normal(size=(50, 3)))
    dataset = read(tmp_path / "t.txt")
    assert (len(dataset.train), dataset.form.columns[0].name) == (40, "column_1")
    words = "".join(f"{'ab'[index % 2]},{'xyz'[index % 3]}\n" for index in range(50))
    assert len(read(tmp_path / "words.csv", words).train) == 40
    pd.DataFrame(dataset.train).to_csv(tmp_path / "t.csv", index=False)
    assert [column.name for column in read(tmp_path / "t.csv").form.columns] == ["0", "1", "2"]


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
    monkeypatch.setattr("studies.tables.sheet.MOST_ROWS", 500)
    table = pd.DataFrame({"x": np.arange(5_000) + 0.5})
    getattr(table, f"to_{suffix}")(tmp_path / f"t.{suffix}", index=False)
    dataset = read(tmp_path / f"t.{suffix}")
    assert 350 < len(dataset.train) < 450
    assert dataset.train.mean() == pytest.approx(2_500, rel=0.1)
    assert "a random" in dataset.notes[0]
