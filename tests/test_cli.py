import json
import os
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
import torch
from PIL import Image

from mmd.metrics.registry import in_nats
from mmd.training.timing import TimeEstimate
from tuner.run import launch

TINY = ["--trials", "2", "--iterations", "9", "--final-iterations", "20"]


@pytest.mark.parametrize("recipe", ["auto", "paper", "data", "code"])
def test_every_recipe_tunes_and_is_named_beside_its_score(command, idx_folder, tmp_path, recipe):
    out = tmp_path / "run"
    result = command("tune", "mnist", "--data", idx_folder, "--recipe", recipe, "--out", out, *TINY)
    assert result.status == 0
    summary = json.loads((out / "summary.json").read_text())
    assert summary["recipe"] == recipe.replace("auto", "convolutional")
    assert summary["objective"] == ("kde" if recipe == "paper" else "texture")
    assert f"{summary['recipe']}: " in result.out
    assert f"{in_nats(summary['final']['test_log_likelihood'])} ±" in result.out
    assert "Expected time" in result.err
    assert (out / "report.html").exists()


def test_default_plan_is_the_papers_and_says_how_to_shorten_it(
    command, idx_folder, tmp_path, monkeypatch
):
    def interrupt(run, begin):
        raise KeyboardInterrupt

    monkeypatch.setattr(launch, "search", interrupt)
    monkeypatch.setattr(TimeEstimate, "seconds_to", lambda _, iterations: 0.01 * iterations)
    monkeypatch.chdir(tmp_path)
    result = command("tune", "mnist", "--data", idx_folder, "--recipe", "paper", "--workers", 0)
    assert result.status == 130
    assert "of 50,000 iterations, then the best goes on to 1,000,000 iterations" in result.err
    assert "--time-budget 10m" in result.err
    assert "The same command goes on" in result.err
    budget = tomllib.loads((tmp_path / "runs/mnist-paper/study.toml").read_text())["budget"]
    assert (budget["iterations"], budget["final_iterations"]) == (50_000, 1_000_000)
    assert "stopped" in command("status", "runs/mnist-paper").out
    assert "no model yet" in command("sample", "runs/mnist-paper", "-o", "s.npy").err


def test_train_takes_parameters_and_writes_a_whole_run(command, tmp_path):
    settings = ["--set", "width_2=20", "--set", "kernel=laplacian"]
    result = command("train", "digits", "--out", tmp_path, "--iterations", 40, *settings)
    assert result.status == 0
    final = json.loads(command("status", tmp_path, "--json").out)["final"]
    assert (final["params"]["width_2"], final["params"]["kernel"]) == (20, "laplacian")
    assert final["iterations"] == 40
    assert (tmp_path / "report.html").exists()


def test_training_that_diverges_exits_1(command, tmp_path):
    result = command("train", "--out", tmp_path, "--iterations", 300, "--set", "learning_rate=1e12")
    assert result.status == 1
    assert "no longer finite" in result.err


def test_samples_and_run_evaluate_to_the_summarys_score(command, finished_run, tmp_path):
    path = tmp_path / "s.npy"
    assert command("sample", finished_run, "-n", "10,000", "-o", path).status == 0
    samples = np.load(path)
    assert (samples.shape, samples.dtype) == ((10_000, 8, 8), np.float32)
    assert 0 <= samples.min() < samples.max() <= 1
    final = json.loads((finished_run / "summary.json").read_text())["final"]
    np.save(tmp_path / "flat.npy", np.asfortranarray(samples.reshape(-1, 64).astype(">f8")))
    for target in (finished_run, path, tmp_path / "flat.npy"):
        score = json.loads(command("evaluate", target, "--data", "digits", "--json").out)
        assert score["log_likelihood"] == pytest.approx(final["test_log_likelihood"], abs=1e-3)
    assert "code: " in command("evaluate", finished_run).out


def test_sample_seed_and_picture(command, finished_run, tmp_path):
    for name, seed in (("a.npy", 1), ("b.npy", 1), ("c.npy", 2), ("d.PNG", 1)):
        assert (
            command("sample", finished_run, "-n", 4, "-o", tmp_path / name, "--seed", seed).status
            == 0
        )
    a, b, c = (np.load(tmp_path / f"{name}.npy") for name in "abc")
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)
    assert Image.open(tmp_path / "d.PNG").size == (102, 102)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("tune mnist --data missing --out new", "missing does not exist"),
        ("tune mnist --data other --out new", "has no train-images"),
        ("tune mnist --out new", "could not download"),
        ("tune cifar --out new", "choose from digits, mnist"),
        ("tune digits --data other --out new", "takes no --data"),
        ("tune --recipe vae --out new", "invalid choice"),
        ("tune --time-budget 0.01s --out new", "too short"),
        ("tune --time-budget 10 --out new", "needs a unit"),
        ("tune --trials 0 --out new", "whole number from 1"),
        ("tune --iterations 1,5 --out new", "whole number from 1"),
        ("tune --iterations 100 --final-iterations 10 --out new", "at least --iterations"),
        ("tune --device tpu --out new", "choose from auto, cpu"),
        pytest.param(
            "tune --device cuda --out new",
            "needs a GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device"),
        ),
        ("tune --workers -1 --out new", "from 0 to 1,024"),
        ("tune --workers 0 --ray auto --out new", "either it or --ray"),
        ("tune --storage sqlite:///a.db --out new", "needs a URL such as postgresql"),
        ("promote run --trial 8", "there is no trial 8"),
        ("promote run --trial 1 --final-iterations 5", "at least --iterations"),
        ("promote other --trial 1", "has no study.toml"),
        ("tune --out other", "holds notes.txt and is not a run"),
        ("tune --out other/notes.txt", "is a file"),
        ("tune --out other/notes.txt/run", "is a file"),
        ("tune --out run --seed 5", "--seed is 0 there and 5 here"),
        ("tune --out run --recipe paper", "--recipe is code there and paper here"),
        ("tune mnist --data idx --out run", "the source is digits there"),
        ("train --out run", "the command is tune there"),
        ("train --out new --set bandwith=1", "did you mean bandwidth"),
        ("tune --resume new", "is not a folder"),
        ("status other", "has no study.toml"),
        ("report missing", "is not a folder"),
        ("report run -o run/study.db", "needs a .html"),
        ("dashboard other", "has no study.toml"),
        ("sample run -o s.txt", "needs a .png or .npy"),
        ("sample run -o missing/s.npy", "does not exist"),
        ("sample run -n 20000 -o s.png", "at most 10,000"),
        ("evaluate missing.npy", "does not exist"),
        ("evaluate few.npy", "needs --data"),
        ("evaluate few.npy --data digits", "at least 50"),
        ("evaluate bytes.npy --data digits", "must lie in [0, 1]"),
        ("evaluate nan.npy --data digits", "row 0, column 0"),
        ("evaluate nan.npy --data idx", "have shape (6, 6)"),
        ("evaluate pickled.npy --data digits", "cannot be read"),
        ("evaluate other/notes.txt --data digits", "cannot be read"),
        ("evaluate run --data idx", "trained on other data"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_changes_nothing(
    command, finished_run, idx_folder, tmp_path, monkeypatch, snapshot, words, cause
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(finished_run, "run")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/notes.txt").write_text("mine")
    np.save("few.npy", np.zeros((5, 8, 8)))
    np.save("bytes.npy", np.full((10_000, 8, 8), 255, np.float16))
    np.save("nan.npy", np.full((10_000, 8, 8), np.nan, np.float16))
    np.save("pickled.npy", np.array([{}]))
    before = snapshot(tmp_path)
    result = command(*words.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert snapshot(tmp_path) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "file", ["study.toml", "study.db", "model.safetensors", "summary.json", "examples.npz"]
)
@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_truncated_run_file_is_named(command, finished_run, tmp_path, file, share):
    run = shutil.copytree(finished_run, tmp_path / "run")
    content = (run / file).read_bytes()
    (run / file).write_bytes(content[: int(share * len(content))])
    if file == "examples.npz":  # They are shown where there is neither inspection nor data.
        (run / "inspection.json").unlink()
        (run / "study.toml").write_text((run / "study.toml").read_text().replace("digits", "gone"))
    result = command("report", run)
    assert result.status == 2
    assert file in result.err


@pytest.mark.parametrize("words", [["--help"], ["status", "."]])
def test_help_and_status_load_no_torch(finished_run, root, words):
    arguments = [sys.executable, "-X", "importtime", root / "cli.py", *words]
    done = subprocess.run(arguments, cwd=finished_run, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "studies.errors" in loaded
    assert "torch" not in loaded


def test_result_is_printed_in_an_ascii_locale(finished_run, root):
    arguments = [sys.executable, root / "cli.py", "status", finished_run]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    assert "test score" in done.stdout
