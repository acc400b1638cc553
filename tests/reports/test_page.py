import html
import re
import shutil
import subprocess
import sys
import tomllib

import optuna
import pandas as pd
import pytest

from reports.html import shareable
from reports.page import write_report
from studies.sources.published import MNIST_FINGERPRINT, PUBLISHED
from tuner.storage.folder import RunFolder


def text_of(path):
    """What a reader sees, without the charts."""
    body = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", path.read_text("utf-8"))
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", body.replace("<t", " <t"))).split())


@pytest.fixture
def moved_table(table_run, tmp_path):
    """The table's run, with its data no longer where it was."""
    folder = RunFolder(shutil.copytree(table_run, tmp_path / "run"))
    settings = folder.settings.read_text("utf-8")
    folder.settings.write_text(settings.replace('customers.csv"\nf', 'gone.csv"\nf'), "utf-8")
    assert folder.read_settings().data.endswith("gone.csv")
    return folder


def test_report_has_the_score_its_context_and_how_to_repeat_it(finished_run):
    text, summary = text_of(finished_run / "report.html"), RunFolder(finished_run).read_summary()
    final = summary["final"]
    for part in (
        f"{final['test_log_likelihood']:.1f} ± {final['standard_error']:.1f} nats on the test set",
        f"variance ratio{final['variance_ratio']:.3f}",
        "1,197 for training",
        "not a reproduction",
        *("Real training data1,197 images", "Gaussian fit", "k-means centroids"),
        *("Over the course of training", "Paths through the noise", "Where mass is missing"),
        RunFolder(finished_run).read_settings().fingerprint,
        summary["hardware"],
        f"torch {summary['versions']['torch']}",
    ):
        assert part in text


def test_published_scores_appear_for_their_own_data(finished_run, tmp_path, monkeypatch):
    folder = RunFolder(finished_run)
    assert "Makhzani" not in text_of(folder.report)
    monkeypatch.setitem(PUBLISHED, folder.read_settings().fingerprint, PUBLISHED[MNIST_FINGERPRINT])
    assert "Makhzani" in text_of(write_report(folder.path, tmp_path / "report.html"))


def test_report_and_status_load_neither_torch_nor_the_data(moved_table, root):
    code = "import sys, cli; [cli.main([name, sys.argv[1]]) for name in ('report', 'status')]; "
    code += "assert 'torch' not in sys.modules"
    before = text_of(moved_table.report).split("How to repeat")[0].split("The score in")[1]
    subprocess.run([sys.executable, "-c", code, moved_table.path], cwd=root, check=True)
    assert before in text_of(moved_table.report)


def test_a_lost_inspection_is_made_again_where_the_data_is(moved_table, table_run, command):
    whole = moved_table.inspection.read_bytes()
    moved_table.inspection.write_bytes(whole.replace(b'"spread": ', b'"spread": 1'))
    done = command("report", moved_table.path)
    assert (done.status, "lacks what needs the data" in done.err) == (0, True)
    assert "Unchecked." in text_of(moved_table.report)
    assert command("report", moved_table.path, "--data", "digits").status == 2
    data = table_run.parent / "customers.csv"
    assert command("report", moved_table.path, "--data", data).status == 0
    assert moved_table.inspection.read_bytes() == whole


def test_a_table_shows_a_real_row_only_when_asked(table_run, customers, command, tmp_path):
    def real_rows_in(page):
        text = text_of(page)
        cells = customers.dropna()[["age", "income"]].itertuples(index=False)
        return sum(f" {age} {income} " in text for age, income in cells)

    stored = (table_run / "inspection.json").read_bytes()
    assert command("report", table_run, "--real-rows", "-o", tmp_path / "r.html").status == 0
    assert (real_rows_in(table_run / "report.html"), real_rows_in(tmp_path / "r.html") > 5) == (
        0,
        True,
    )
    assert "holds real rows" in text_of(tmp_path / "r.html")
    assert (table_run / "inspection.json").read_bytes() == stored


def test_a_table_of_few_categories_shows_none_of_its_rows(command, tmp_path):
    frame = pd.DataFrame({"a": [*"xy"] * 60, "b": [*"pqr"] * 40})
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert (
        command("train", tmp_path / "t.csv", "--out", tmp_path / "r", "--iterations", 1).status == 0
    )
    text = text_of(tmp_path / "r/report.html")
    assert "100.0% of the samples equal a real row" in text
    assert not re.search(r" [xy] [pqr] ", text.split("Each column")[0])


def test_page_has_no_absolute_path_and_no_password(table_run, tmp_path, root):
    folder = RunFolder(shutil.copytree(table_run, tmp_path / "run"))
    reason = f"OSError: {root}/lib/x.so, at postgresql://me:hunter2@db/runs"
    with folder.storage() as storage:
        optuna.load_study(study_name=None, storage=storage).add_trial(
            optuna.create_trial(state=optuna.trial.TrialState.FAIL, user_attrs={"reason": reason})
        )
    page = write_report(folder.path).read_text("utf-8")
    assert "OSError: x.so, at postgresql://me:***@db/runs" in page
    secrets = [str(root), str(tmp_path.parent), "hunter2"]
    assert [one for one in secrets if one in page or one.replace("/", "\\u002f") in page] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("no file '/home/a b/data/x.csv'", "no file 'x.csv'"),
        (r"at C:\Users\me\x.dll: 5", "at x.dll: 5"),
        ("in /tmp/x and /var/lib/y", "in x and y"),
        ("2 GB/s, or 1/2/3", "2 GB/s, or 1/2/3"),
    ],
)
def test_paths_in_a_message_are_cut_to_their_names(message, shown):
    assert shareable(message) == shown


def test_the_study_file_on_the_page_repeats_the_run(table_run, command, tmp_path):
    page = (table_run / "report.html").read_text("utf-8")
    study = html.unescape(re.search(r'(?s)<pre id="study-file">(.*?)</pre>', page)[1])
    assert tomllib.loads(study)["data"] == "customers.csv"
    (tmp_path / "study.toml").write_text(study, "utf-8")
    shutil.copy(table_run.parent / "customers.csv", tmp_path)
    assert command("tune", tmp_path / "study.toml", "--out", tmp_path / "again").status == 0
    first, again = (RunFolder(run).read_summary() for run in (table_run, tmp_path / "again"))
    assert first["best_trial"] == again["best_trial"]


def test_runs_are_ranked_by_validation_and_only_on_the_same_data(
    finished_run, table_run, root, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(root / "tests/stored/format-1", "old")
    shutil.copytree(finished_run, "new")
    runs = [RunFolder(tmp_path / name).read_summary()["final"] for name in ("new", "old")]
    lead = runs[0]["validation_log_likelihood"] - runs[1]["validation_log_likelihood"]
    assert command("report", "old", "new", "./old").out == "comparison.html\n"
    text = text_of(tmp_path / "comparison.html")
    assert f"new leads old by {lead:.1f} nats on validation data" in text
    assert "1. new 2. old samples" in text

    done = command("report", "new", table_run)
    text = text_of(tmp_path / "comparison.html")
    assert (done.status, "do not compare" in done.err) == (0, True)
    assert ("not ranked across them" in text, "leads" in text, "1. new" in text) == (
        True,
        False,
        False,
    )
    assert command("report", "new", "nowhere").status == 2
