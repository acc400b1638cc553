"""`fill`, and what `sample` can be asked for."""

import io

import pandas as pd
import pytest

import tuner


@pytest.fixture(scope="module")
def table_run(tmp_path_factory, customers):
    budget = {"trials": 1, "iterations": 30, "final_iterations": 30, "verbose": False}
    customers.to_csv(path := tmp_path_factory.mktemp("columns") / "customers.csv", index=False)
    return tuner.tune(path, recipe="columns", label="plan", out=path.parent / "run", **budget).path


@pytest.fixture(scope="module")
def model(table_run):
    return tuner.load(table_run).model


@pytest.fixture
def holes(customers):
    frame = customers.head(60).assign(extra=range(60)).set_axis(range(100, 160))
    frame = frame.astype({"age": "Int64", "plan": "category", "active": "boolean"})
    for step, name in enumerate(["age", "plan", "joined", "active", "email"], 3):
        frame[name] = frame[name].mask(frame.extra % step == 0)
    return frame


def test_frame_is_filled_in_its_dtypes_and_nothing_else_changes(model, holes):
    before, filled = holes.copy(), model.fill(holes)
    pd.testing.assert_frame_equal(holes, before)
    pd.testing.assert_frame_equal(filled.mask(holes.isna()), holes)
    assert [*filled.columns[filled.isna().any()]] == ["email"]
    some = model.fill(holes, columns=["AGE"])
    pd.testing.assert_frame_equal(some.drop(columns="age"), holes.drop(columns="age"))
    assert model.fill(holes.assign(age=None)).age.between(18, 80).all()
    first, second = model.fill(holes, draws=2, seed=3)
    assert (first.age != second.age).any()
    pd.testing.assert_frame_equal(first, model.fill(holes, draws=1, seed=3)[0])


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")]
)
def test_text_file_differs_in_its_empty_fields_alone(
    command, table_run, holes, tmp_path, separator, encoding
):
    holes["note"] = 'a "quoted", two-line\nnote; '
    holes = holes[[*holes.columns.drop("age"), "age"]]
    text = holes.to_csv(index=False, sep=separator, lineterminator="\r\n")
    text = "Customers\r\n\r\n" + text
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    done = command("fill", table_run, tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert done.status == 0, done.err
    result = (tmp_path / "out.csv").read_bytes().decode(encoding)
    letters = iter(result)
    assert all(letter in letters for letter in text)  # Letters were only added.
    given, made = (
        pd.read_csv(io.StringIO(one), sep=separator, skiprows=2, dtype=str)
        for one in (text, result)
    )
    pd.testing.assert_frame_equal(made.mask(given.isna()), given)
    assert [*made.columns[made.isna().any()]] == ["email"]


def test_file_is_filled_in_its_own_spelling_whatever_that_of_the_data(command, root, tmp_path):
    run = root / "tests/stored/format-4"
    (tmp_path / "in.csv").write_text(
        "start;end;city;country;plan;voucher;net;tax;total\n"
        "25.05.2024;;ULM;;pro;472;61,3;37,56;\n"
        "07.07.2024;24.07.2024;nice.;;basic;;;30,1;\n"
    )
    assert command("fill", run, tmp_path / "in.csv", "-o", tmp_path / "out.csv").status == 0
    made = pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")
    assert [*made.country] == ["DE", "FR"]
    assert [*made.total] == pytest.approx([98.86, made.net[1] + 30.1])
    assert pd.to_datetime(made.end, format="%d.%m.%Y")[0] >= pd.Timestamp("2024-05-25")


def test_parquet_keeps_its_types_and_draws_are_numbered(command, table_run, holes, tmp_path):
    holes.to_parquet(path := tmp_path / "in.parquet")
    done = command(
        "fill",
        table_run,
        path,
        "-o",
        tmp_path / "o.parquet",
        "--draws",
        2,
        "--columns",
        "age",
        "plan",
    )
    assert done.out.split() == [str(tmp_path / f"o-{number}.parquet") for number in (1, 2)]
    made = pd.read_parquet(tmp_path / "o-2.parquet")
    assert made[["age", "plan"]].notna().all().all()
    pd.testing.assert_frame_equal(
        made.mask(holes.isna()), pd.read_parquet(path), check_categorical=False
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in.csv -o in.csv", "is the file to fill"),
        ("in.csv -o out.parquet", "needs a .csv file"),
        ("none.csv -o out.csv", "does not exist"),
        ("in.csv -o out.csv --columns agge", "did you mean age"),
        ("in.csv -o out.csv --columns email", "nothing is learned"),
        ("few.csv -o out.csv", "has no column"),
    ],
)
def test_bad_request_to_fill_writes_nothing(
    command, table_run, holes, tmp_path, monkeypatch, snapshot, words, cause
):
    monkeypatch.chdir(tmp_path)
    holes.to_csv("in.csv", index=False)
    holes.drop(columns="income").to_csv("few.csv", index=False)
    before, done = snapshot(tmp_path), command("fill", table_run, *words.split())
    assert (done.status, cause in done.err, snapshot(tmp_path)) == (2, True, before), done.err


def test_ranges_sets_and_shares_hold_in_one_call(command, table_run, tmp_path):
    where = ["age>=30", "age<50", "age!=40", "plan=pro", "plan=basic", "joined>2021-01-01"]
    words = [word for one in where for word in ("--where", one)]
    done = command(
        "sample",
        table_run,
        "-n",
        200,
        "-o",
        tmp_path / "s.parquet",
        *words,
        "--share",
        "active=false",
        "75%",
    )
    assert done.status == 0, done.err
    made = pd.read_parquet(tmp_path / "s.parquet")
    assert len(made.query("30 <= age < 50 and age != 40 and joined > '2021-01-01'")) == 200
    assert ({*made.plan}, made.active.sum()) == ({"pro", "basic"}, 50)
    assert 0 < made.active[:100].sum() < 50


def test_classes_are_balanced_or_get_their_shares(model):
    assert model.sample(90, shares="plan").plan.value_counts().tolist() == [30] * 3
    counts = model.sample(700, shares={"plan": {"pro": 0.5}}).plan.value_counts()
    assert (counts["pro"], counts["basic"]) == (350, pytest.approx(300, abs=15))
    bad = {
        "add up to 1": {"shares": {"plan": {"pro": 0.7, "basic": 0.7}}},
        "only categories": {"shares": "income"},
        "from 0 to 1": {"shares": {"plan": {"pro": "half"}}},
        "no order": {"where": {"plan": {">": "basic"}}},
        "no operator": {"where": {"age": {"~": 3}}},
        "only 0 of": {"where": {"age": {">": 60, "<": 30}}},
    }
    for cause, arguments in bad.items():
        with pytest.raises(ValueError, match=cause):
            model.sample(5, **arguments)
