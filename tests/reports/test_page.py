import io
import re
import shutil

import numpy as np
import optuna
from PIL import Image

from reports import series
from reports.page import write_report
from studies.published import MNIST_FINGERPRINT, PUBLISHED
from tuner.folder import RunFolder
from tuner.pictures import sheet_png
from tuner.records import Record


def body(path):
    return path.read_text("utf-8").split("</head>")[-1]


def test_report_has_score_recipe_pictures_and_charts_and_needs_no_network(finished_run):
    page, final = (
        body(finished_run / "report.html"),
        RunFolder(finished_run).read_summary()["final"],
    )
    assert f"{final['test_log_likelihood']:.1f}" in page
    assert f"{final['variance_ratio']:.3f}" in page
    assert "not a reproduction" in page
    assert page.count('<img src="data:image/png') == 2
    assert re.findall(r'<div id="(\w+)"', page) == ["history", "curves", "training", "terms"]
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert str(finished_run) not in page


def test_published_scores_appear_for_their_own_data(finished_run, tmp_path, monkeypatch):
    folder = RunFolder(finished_run)
    assert "Makhzani" not in body(folder.report)
    monkeypatch.setitem(PUBLISHED, folder.read_settings().fingerprint, PUBLISHED[MNIST_FINGERPRINT])
    write_report(folder.path, tmp_path / "report.html")
    assert "Makhzani" in body(tmp_path / "report.html")


def test_run_without_trials_has_a_report(finished_run, tmp_path):
    shutil.copy(finished_run / "study.toml", tmp_path)
    write_report(tmp_path, tmp_path / "report.html")
    assert "not finished" in body(tmp_path / "report.html")


def test_markup_in_a_run_stays_text(finished_run, tmp_path):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "run"))
    with folder.storage() as storage:
        optuna.load_study(study_name=None, storage=storage).add_trial(
            optuna.create_trial(state=optuna.trial.TrialState.FAIL, user_attrs={"reason": "<b>x"})
        )
    write_report(folder.path)
    assert "&lt;b&gt;x" in body(folder.report)


def test_series_follow_the_study(finished_run):
    record = Record.read(RunFolder(finished_run))
    best = record.summary["best_trial"]["validation_log_likelihood"]
    leading = [value for _, value in series.search_history(record)[0].points]
    assert leading == sorted(leading)
    assert leading[-1] == best
    *trials, full_run = series.learning_curves(record)
    assert len(trials) == 8
    assert (full_run.points[0], full_run.points[-1][0]) == ((27, best), 100)


def test_one_terrible_score_does_not_flatten_a_chart():
    points = list(enumerate(range(300, 340, 4)))
    assert series.score_range([series.Series("pruned", "", points)]) is None
    low, high = series.score_range([series.Series("pruned", "", [*points, (10, -1_000)])])
    assert 200 < low < 300 < 336 < high


def test_sheet_keeps_order_and_grey_levels():
    images = np.linspace(0, 1, 3, dtype=np.float32)[:, None, None] * np.ones((48, 48), np.float32)
    sheet = np.asarray(Image.open(io.BytesIO(sheet_png(images))))
    assert [sheet[25, 25], sheet[25, 75], sheet[75, 25]] == [0, 128, 255]
