"""`stored` has a run of each format, and samples that it gave."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mmd.families.base import Parameter
from mmd.families.code import CodeFamily


def read_samples(path):
    semicolons = ";" in path.read_text()
    return pd.read_csv(path, sep=";" if semicolons else ",", decimal="," if semicolons else ".")


def test_format_1_opens_and_gives_the_same_samples(command, root, tmp_path):
    run = shutil.copytree(root / "tests/stored/format-1", tmp_path / "run")
    assert command("sample", run, "-n", 3, "-o", tmp_path / "s.npy").status == 0
    assert np.allclose(np.load(tmp_path / "s.npy"), np.load(run / "expected.npy"), atol=1e-5)
    final = json.loads(command("status", run, "--json").out)["final"]
    score = json.loads(command("evaluate", run, "--json").out)
    assert score["log_likelihood"] == pytest.approx(final["test_log_likelihood"], abs=0.01)
    assert "finished already" in command("train", "digits", "--out", run).err
    assert "Training data" in (run / "report.html").read_text("utf-8")
    assert command("train", run / "study.toml", "--out", tmp_path / "again").status == 0


@pytest.mark.parametrize(
    ("name", "data", "seed"),
    [
        ("format-2", "members.csv", 0),
        ("format-2-categories", "visits.csv", 3),
        ("format-2-array", "wide.npy", 3),
        ("format-2-autoencoder", "small.npy", 3),
        ("format-2-critic", "small.npy", 3),
        ("format-3", "visits.csv", 3),
        ("format-4", "bookings.csv", 3),
        ("format-4-images", "small.npy", 3),
        ("format-5", "invoices.csv", 3),
        ("format-5-images", "small.npy", 3),
        ("format-5-colour", "small.npy", 3),
        ("format-6-images", "small.npy", 3),
    ],
)
def test_study_opens_gives_the_same_samples_and_goes_on(
    command, root, tmp_path, monkeypatch, name, data, seed
):
    monkeypatch.setattr("mmd.metrics.image_scorer.MOST_VALUES", 0)  # Stored scores are of one set.
    run = shutil.copytree(root / "tests/stored" / name, tmp_path / "run")
    (expected,) = run.glob("expected.*")
    made = tmp_path / expected.name
    assert command("sample", run, "-n", 5, "--seed", seed, "-o", made).status == 0
    if made.suffix == ".csv":
        pd.testing.assert_frame_equal(*map(read_samples, (made, expected)), rtol=1e-3)
    else:
        assert np.allclose(np.load(made), np.load(expected), atol=1e-3)
    before = json.loads(command("status", run, "--json").out)
    assert before["state"] == "finished"
    score = json.loads(command("evaluate", run, "--data", run / data, "--json").out)
    assert score["log_likelihood"] == pytest.approx(
        before["final"]["test_log_likelihood"], rel=0.01
    )
    if "texture_score" in before["final"]:
        assert score["texture_score"] == pytest.approx(before["final"]["texture_score"], rel=0.02)
    reached = before["final"]["iterations"]
    done = command("tune", "--data", run / data, "--out", run, "--final-iterations", reached + 5)
    assert (done.status, "damaged" in done.err) == (0, False)
    legs = json.loads(command("status", run, "--json").out)["full_run"]["scores"]
    assert [leg["iterations"] for leg in legs] == [reached, reached + 5]


def test_search_goes_on_in_ranges_that_its_family_no_longer_has(
    command, finished_run, tmp_path, trials_of, monkeypatch
):
    run = shutil.copytree(finished_run, tmp_path / "run")
    monkeypatch.setattr(CodeFamily, "search_space", lambda *_: {"bandwidth": Parameter(1.0, 2.0)})
    assert command("tune", "--out", run, "--trials", 9).status == 0
    first, *_, last = trials_of(run)
    assert (last.number, last.distributions) == (8, first.distributions)


def test_earlier_runs_study_file_trains_it_again_under_the_rule(command, root, tmp_path):
    run = shutil.copytree(root / "tests/stored/format-2-categories", tmp_path / "run")
    assert b'\\"rare\\"' in (run / "model.safetensors").read_bytes()
    done = command("tune", run / "study.toml", "--out", tmp_path / "again")
    assert (done.status, "the same patient_id" in done.err) == (0, True)
    assert b'\\"rare\\"' not in (tmp_path / "again/model.safetensors").read_bytes()
    (run / "visits.csv").write_text((run / "visits.csv").read_text().replace("w1;", "w2;"))
    assert "fingerprint" in command("tune", run / "study.toml", "--out", tmp_path / "other").err


def test_damaged_list_of_inputs_is_no_error(command, root, tmp_path):
    run = shutil.copytree(root / "tests/stored/format-3", tmp_path / "run")
    (run / "inputs.json").write_text('{"files": [], "places": [], "images": ["no-space"]}')
    assert command("sample", run, "-o", tmp_path / "s.csv").status == 0
