import json

import numpy as np
import pandas as pd
import pytest

from reports.comparison import compare


def compared(command, *words):
    result = command("compare", *words, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def test_halves_of_a_table_agree_however_they_are_saved(command, customers, tmp_path):
    a, b = customers[:200], customers[200:]
    a.to_csv(tmp_path / "a.csv", index=False)
    b.to_csv(tmp_path / "b.csv", index=False)
    b.to_parquet(tmp_path / "b.parquet", index=False)
    plans = b["plan"].str.upper().str.normalize("NFD")
    other = b[b.columns[::-1]].rename(columns=str.upper).assign(PLAN=plans)
    other.to_csv(tmp_path / "b.txt", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    clean, *others = (
        compared(command, tmp_path / "a.csv", tmp_path / f"b.{suffix}")
        for suffix in ("csv", "parquet", "txt")
    )
    assert clean["p_value"] > 0.05
    assert [one["kernels"] for one in others] == [clean["kernels"]] * 2
    assert "customer_id, email, note" in command("compare", *sorted(tmp_path.glob("*.csv"))).err


def test_category_that_only_one_table_has_is_found_and_its_rows_are_listed(customers):
    a, b = customers[:200], customers[200:].copy()
    b.iloc[:40, b.columns.get_loc("plan")] = "trial"
    result = compare(a, b)
    assert result["p_value"] <= 0.01
    assert {row["values"]["plan"] for row in result["most_in_b"]} == {"trial"}
    assert all(int(row["place"].removeprefix("B, row ")) < 40 for row in result["most_in_b"])


def test_images_are_named_by_their_files(command, draw_pictures, tmp_path):
    both, nights = draw_pictures(tmp_path / "a"), draw_pictures(tmp_path / "b", size=(20, 16))
    result = command("compare", both, nights / "night")
    assert result.out.startswith("They differ")
    assert str(both / "day") in result.out.split("B has most")[0]


def test_preset_and_study_file_are_read_as_by_tune(command, tmp_path, idx_folder):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((50, 64)))
    (tmp_path / "s.toml").write_text('data = "noise.npy"')
    result = compared(command, "digits", tmp_path / "s.toml")
    assert (result["rows"], result["p_value"]) == ([1_797, 50], 0.001)
    assert compared(command, idx_folder, idx_folder)["p_value"] == 1


@pytest.mark.parametrize(
    ("a", "b", "cause"),
    [
        (np.eye(5), np.eye(4), "give data of one kind"),
        (np.eye(3)[:1], np.eye(3), "two rows are needed"),
        (pd.DataFrame({"x": [0.5, 1.5]}), np.eye(3), "is a table, but"),
        (pd.DataFrame({"x": [0.5, 1.5]}), pd.DataFrame({"y": [0.5, 2.5]}), "share no column"),
        (np.ones((5, 2)), np.ones((5, 2)), "are the same"),
        (
            pd.DataFrame({"x": [0.5, 1.5]}),
            pd.DataFrame({"x": pd.to_datetime(["2020-01-01", "2021-03-04"])}),
            "write it alike",
        ),
    ],
)
def test_what_cannot_be_compared_is_refused(a, b, cause):
    with pytest.raises(ValueError, match=cause):
        compare(a, b)
