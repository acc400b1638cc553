"""`stored` has a run of each format, and samples that it gave."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest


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


def test_format_2_opens_gives_the_same_samples_and_goes_on(command, root, tmp_path):
    run = shutil.copytree(root / "tests/stored/format-2", tmp_path / "run")
    assert command("sample", run, "-n", 5, "-o", tmp_path / "s.csv").status == 0
    made, expected = pd.read_csv(tmp_path / "s.csv"), pd.read_csv(run / "expected.csv")
    pd.testing.assert_frame_equal(made, expected, rtol=1e-3)
    assert json.loads(command("status", run, "--json").out)["state"] == "finished"
    done = command("tune", "--data", run / "members.csv", "--out", run, "--final-iterations", 80)
    assert (done.status, "damaged" in done.err) == (0, False)
    legs = json.loads(command("status", run, "--json").out)["full_run"]["scores"]
    assert [leg["iterations"] for leg in legs] == [50, 80]
