"""A user's table or images, through the command line."""

import json
import re
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import tuner
from mmd import Model
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record

TINY = ["--trials", "2", "--iterations", "9", "--final-iterations", "20"]
READERS = {
    "csv": lambda path: pd.read_csv(path, parse_dates=["joined"]),
    "tsv": lambda path: pd.read_csv(path, sep="\t", parse_dates=["joined"]),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, engine="calamine"),
}


@pytest.mark.parametrize("suffix", READERS)
def test_samples_have_the_tables_form(command, table_run, customers, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("mmd.transforms.table.TableTransform.block_rows", 1_500)
    assert command("sample", table_run, "-n", 4_000, "-o", tmp_path / f"s.{suffix}").status == 0
    made = READERS[suffix](tmp_path / f"s.{suffix}")
    assert [*made] == [*customers]
    assert [made[name].dtype.kind for name in made] == [t.kind for t in customers.dtypes]
    for name in ("age", "income", "discount", "joined"):
        assert made[name].dropna().between(customers[name].min(), customers[name].max()).all()
    assert made.income.round(2).equals(made.income)
    assert made.joined.dt.normalize().equals(made.joined)
    assert (made.discount % 0.5 == 0).all()
    assert made.income.isna().mean() == pytest.approx(customers.income.isna().mean(), abs=0.03)
    assert made.age.corr(made.income) == pytest.approx(
        customers.age.corr(customers.income), abs=0.1
    )
    assert ((made.discount > 0) == (made.plan == "pro")).mean() > 0.98
    assert set(made.country) == {"Perú"}
    assert set(made.plan) == {"basic", "pro", "'=équipe" if "sv" in suffix else "=équipe"}
    assert made.customer_id.is_unique
    for name in ("customer_id", "email", "note"):
        assert set(made[name]).isdisjoint(customers[name])


def test_run_folder_holds_no_identifier_or_text(table_run, snapshot):
    for content in snapshot(table_run).values():
        assert not re.search(rb"user\d+@", content)
        assert b"about the bill" not in content


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["plan==équipe"], 'plan == "=équipe"'),
        (["Plan=PRO", "active=false"], 'plan == "pro" and not active'),
        (["age=30", "income="], "age == 30 and income.isna()"),
    ],
)
def test_where_gives_only_such_rows(command, table_run, tmp_path, conditions, query):
    where = [word for condition in conditions for word in ("--where", condition)]
    assert command("sample", table_run, "-n", 50, "-o", tmp_path / "s.parquet", *where).status == 0
    made = pd.read_parquet(tmp_path / "s.parquet")
    assert len(made.query(query)) == len(made) == 50


def test_run_and_its_samples_evaluate_to_the_summarys_measures(command, table_run, tmp_path):
    final = json.loads((table_run / "summary.json").read_text())["final"]
    command("sample", table_run, "-n", 10_000, "-o", tmp_path / "s.csv")
    for words in ([table_run], [tmp_path / "s.csv", "--data", table_run / "study.toml"]):
        score = json.loads(command("evaluate", *words, "--json").out)
        assert score["log_likelihood"] == pytest.approx(final["test_log_likelihood"], abs=1e-3)
        # A file is shuffled, in case it is sorted, so metrics that take some of its rows differ.
        for name in (
            "column_shapes",
            "pair_trends",
            *["classifier_auc", "closeness"] * (len(words) == 1),
        ):
            assert score[name] == pytest.approx(final[name], abs=1e-3)


def test_runs_study_file_repeats_it(command, table_run, tmp_path):
    result = command("tune", table_run / "study.toml", "--out", tmp_path / "again")
    assert re.search(r"email +identifier +not learned.*Plan: ", result.err, re.DOTALL)
    first, second = (Record.read(RunFolder(path)) for path in (table_run, tmp_path / "again"))
    assert first.settings == second.settings
    assert [(t.params, t.value) for t in first.trials] == [
        (t.params, t.value) for t in second.trials
    ]


def test_init_writes_a_file_whose_every_line_works(command, table_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(table_run.parent / "customers.csv", ".")
    assert command("init", "customers.csv").out == "customers.toml\n"
    assert "exists" in command("init", "customers.csv").err
    text = (tmp_path / "customers.toml").read_text("utf-8")
    text = re.sub(
        r"^# (?=(?!validation|test|label|part|group)\w+ = )", "", text, flags=re.MULTILINE
    )
    text = text.replace('age = "integer"', 'age = "ignore"').replace("[0.1, 1.0]", "[2, 3]")
    (tmp_path / "customers.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.chdir("/")
    assert (
        command("tune", tmp_path / "customers.toml", "--out", tmp_path / "run", *TINY).status == 0
    )
    record = Record.read(RunFolder(tmp_path / "run"))
    assert all(2 <= trial.params["bandwidth"] <= 3 for trial in record.trials)
    assert record.settings.budget.seconds == 300
    command("sample", tmp_path / "run", "-o", tmp_path / "s.csv")
    assert "age" not in pd.read_csv(tmp_path / "s.csv")


def test_markup_and_formulas_in_names_stay_text(command, tmp_path):
    kinds = ["<img src=x>", "@SUM(A1)", "-5", "+", "\t=1"]
    table = pd.DataFrame({"=<b>\x1b[2J": kinds * 20, "x": np.linspace(0, 1, 100)})
    table.to_parquet(tmp_path / "t.parquet")
    result = command("train", tmp_path / "t.parquet", "--out", tmp_path / "run", "--iterations", 9)
    assert "\x1b" not in result.err
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    command("sample", tmp_path / "run", "-o", tmp_path / "s.csv")
    made = pd.read_csv(tmp_path / "s.csv")["'=<b>\x1b[2J"]
    assert set(made) == {"<img src=x>", "'@SUM(A1)", "-5", "+", "'\t=1"}


def test_colour_folder_gives_colour_images_of_a_class(command, draw_pictures, tmp_path):
    folder, run = draw_pictures(tmp_path / "pictures"), tmp_path / "run"
    assert command("train", folder, "--out", run, "--iterations", 40).status == 0
    for name, level in (("day", [220, 200, 140]), ("night", [40, 40, 110])):
        command("sample", run, "-n", 12, "-o", tmp_path / name, "--where", f"label={name}")
        made = np.stack([Image.open(path) for path in (tmp_path / name).iterdir()])
        assert made.shape == (12, 8, 10, 3)
        assert made.mean((0, 1, 2)) == pytest.approx(level, abs=15)
    command("sample", run, "-n", 11, "-o", tmp_path / "all", "--share", "label=day", 0.2)
    sizes = {one.name: len([*one.iterdir()]) for one in (tmp_path / "all").iterdir()}
    assert sizes == {"day": 2, "night": 9}
    assert "is in use" in command("sample", run, "-o", tmp_path / "day").err
    assert command("export", run, "-o", tmp_path / "g.pt2").status == 0
    noise = torch.randn(3, (net := tuner.load(run).model.net).noise_size)
    torch.testing.assert_close(torch.export.load(tmp_path / "g.pt2").module()(noise)[0], net(noise))
    command("sample", run, "-n", 4, "-o", tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").mode == "RGB"


def test_any_class_name_gets_a_folder_of_its_own_inside_the_output(command, tmp_path):
    names = ["../up", "..", "Cat", "cat"]
    images = np.random.default_rng(0).integers(0, 255, (200, 8, 8), dtype=np.uint8)
    counts = {"trials": 1, "iterations": 2, "final_iterations": 2}
    tuner.tune(images, label=np.array(names * 50), out=tmp_path / "run", workers=0, **counts)
    assert command("sample", tmp_path / "run", "-n", 20, "-o", tmp_path / "new").status == 0
    assert {one.name for one in tmp_path.iterdir()} == {"run", "new"}
    assert len([*(tmp_path / "new").iterdir()]) == 4
    assert len([*(tmp_path / "new").glob("*/*.png")]) == 20


WITHOUT_US = """
import json, sys, torch
sys.modules.update(dict.fromkeys(["mmd", "studies", "tuner"]))
files = {"about.json": ""}
generator = torch.export.load(sys.argv[1], extra_files=files).module()
size = json.loads(files["about.json"])["noise_size"]
print(json.dumps([generator(torch.ones(rows, size) / 2).tolist() for rows in (1, 3)][1]))
"""


@pytest.mark.parametrize("run", ["table_run", "finished_run"])
def test_exported_generator_runs_without_this_package(command, request, tmp_path, root, run):
    run, path = request.getfixturevalue(run), tmp_path / "g.pt2"
    assert command("export", run, "-o", path).status == 0
    assert str(root).encode() not in path.read_bytes()
    done = subprocess.run([sys.executable, "-c", WITHOUT_US, path], capture_output=True, check=True)
    model = Model.load(run / "model.safetensors")
    expected = model(torch.ones(3, model.noise_size) / 2).detach()
    assert np.allclose(json.loads(done.stdout), expected, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize(
    ("words", "study_file", "cause"),
    [
        ("sample run -o s.png", "", "needs a .csv or"),
        ("sample run -o s.xlsx -n 2000000", "", "at most 1,048,575"),
        ("sample run -o s.csv --where plan=prp", "", "did you mean pro"),
        ("sample run -o s.csv --where plna=pro", "", "did you mean plan"),
        ("sample run -o s.csv --where age=300", "", "only 0 of"),
        ("sample run -o s.csv --where age=old", "", "such as 2.5"),
        ("sample run -o s.csv --where email=x", "", "cannot ask for the identifier"),
        ("sample run -o customers.csv", "", "is this run's real data"),
        ("tune missing.csv --out new", "", "missing.csv does not exist"),
        ("tune customers.csv --label plam --out new", "", "did you mean plan"),
        ("tune customers.csv --label active --out run", "", "holds another run"),
        ("tune digits --recipe table --out new", "", "is for tables"),
        ("tune s.toml", "recipie = 'auto'", "did you mean recipe"),
        ("tune s.toml", "recipe = 'tabel'", "choose from auto"),
        ("tune s.toml", "trials = 3", "did you mean trials, under [budget]"),
        ("tune s.toml", "[budget]\ntime-budget = '5m'", "did you mean seconds"),
        ("tune s.toml", "[budgets]", "did you mean budget"),
        ("tune s.toml", "[budget]\ntrials = '3'", "trials must be a whole number"),
        ("tune s.toml", "[search]\nbandwith = [1, 2]", "did you mean bandwidth"),
        ("tune s.toml", "[search]\nbandwidth = 1", "[lowest, highest]"),
        ("tune s.toml", "[search]\nbandwidth = [2, 1]", "a higher one"),
        ("tune s.toml", "[parameters]\nspread = 1,5", "line 3"),
        ("tune s.toml", '[input]\ntest = "new\\table.csv"', "single quotes"),
        ("tune s.toml", "fingerprint = 'f'", "delete the file's fingerprint"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_changes_nothing(
    command, table_run, tmp_path, monkeypatch, snapshot, words, study_file, cause
):
    monkeypatch.chdir(shutil.copytree(table_run.parent, tmp_path, dirs_exist_ok=True))
    settings = (tmp_path / "run/study.toml").read_text("utf-8")
    moved = settings.replace(tomllib.loads(settings)["data"], str(tmp_path / "customers.csv"))
    (tmp_path / "run/study.toml").write_text(moved, "utf-8")
    (tmp_path / "s.toml").write_text(f"data = 'customers.csv'\n{study_file}")
    before = snapshot(tmp_path)
    result = command(*words.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert snapshot(tmp_path) == before


def test_image_size_is_refused_for_idx_files_and_not_ignored(command, idx_folder, tmp_path):
    done = command("train", idx_folder, "--image-size", 4, "--out", tmp_path / "run")
    assert (done.status, "--image-size resizes image files" in done.err) == (2, True)


def test_faces_preset_has_the_papers_settings_and_yields_to_a_folder_of_its_name(
    command, draw_pictures, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    draw_pictures(tmp_path / "faces")
    for words, expected in (["--data", "faces"], ("paper", 500)), ([], ("convolutional", None)):
        run = tmp_path / expected[0]
        assert command("train", "faces", *words, "--iterations", 1, "--out", run).status == 0
        summary = json.loads((run / "summary.json").read_text())
        assert (summary["recipe"], summary["final"]["params"].get("noise_period")) == expected


def test_kernel_is_searched_among_the_listed_ones(command, idx_folder, tmp_path):
    study = tmp_path / "s.toml"
    study.write_text('data = "idx"\nrecipe = "data"\n[search]\nkernel = ["RBF", "energy"]')
    budget = ["--trials", 2, "--iterations", 1, "--final-iterations", 1]
    assert command("tune", study, *budget, "--out", tmp_path / "run").status == 0
    kernels = [trial.params["kernel"] for trial in tuner.load(tmp_path / "run").study.trials]
    assert kernels == ["rbf", "energy"]
    assert "finished already" in command("tune", "--out", tmp_path / "run").err
