import contextlib
import gzip
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from PIL import Image

import cli
from mmd import model, trainer
from mmd.families.code import autoencoder
from mmd.families.convolutional import decoder_step, step
from studies.modalities import sample_set
from tuner import validation
from tuner.evaluation import inspector
from tuner.storage.folder import RunFolder
from tuner.storage.records import Record

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=2, help="in the fault test; 50 is the whole one")
    parser.addoption("--hosts", action="store_true", help="make network namespaces, as root")
    parser.addoption(
        "--services", action="store_true", help="fail without PostgreSQL, Ray, Chromium"
    )


def pytest_configure():
    # Two workers, and the processes that they start, would else fight over two cores.
    os.environ["OMP_NUM_THREADS"] = "1"
    # Validation scores would take half of the tests' time. Test scores keep all their samples.
    validation.SAMPLES = 2_000
    inspector.SAMPLES, sample_set.AUDITED_ROWS = 2_000, 1_500  # Of the baselines and the checks.
    inspector.WITNESS_ROWS = 400
    step.PATCHES = 128  # Tiny images have few patches, and the kernel takes their number squared.
    decoder_step.CLUSTERS, autoencoder.DECODER_BATCH = 3, 96  # Tiny data needs no large batches.
    trainer.PROBE_STEPS = 4  # A rough forecast will do, and each run makes two.
    model.CALIBRATION_ELEMENTS = 0  # A table's cuts are fitted to the fewest rows.


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def no_real_downloads(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("MMD_TUNE_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("MMD_TUNE_MIRROR", "no-mirror://")


@pytest.fixture(scope="session")
def root():
    return Path(cli.__file__).parent


@pytest.fixture(scope="session")
def idx_bytes():
    return lambda images: struct.pack(">4sIII", b"\0\0\x08\x03", *images.shape) + images.tobytes()


@pytest.fixture(scope="session")
def require(request):
    def check(found, what):
        if not found:
            (pytest.fail if request.config.getoption("services") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def wait_until():
    """The limit only ends a test that would hang."""

    def wait(condition):
        end = time.monotonic() + 180
        while not (result := condition()):
            assert time.monotonic() < end
            time.sleep(0.05)
        return result

    return wait


@pytest.fixture
def spawn(root, tmp_path):
    """Start the command line in a process group of its own, with a checkpoint at every turn.

    `before` is code that runs first. `survivors()` lists what is left of the group.
    """
    started = []

    def start(*words, before="", **options):
        code = f"""
import signal, sys, cli
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.
from tuner.workers import pool
pool.CHECKPOINT_SECONDS, pool.TURN_SECONDS = 0, 0.2
{before}
sys.exit(cli.main())
"""
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [sys.executable, "-c", code, *map(str, words)],
                cwd=root,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )
        process.output, process.survivors = log.read_text, lambda: _group(process.pid)
        started.append(process)
        return process

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _group(leader):
    members = []
    for process in psutil.process_iter():
        with contextlib.suppress(ProcessLookupError, psutil.Error):
            if os.getpgid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


@pytest.fixture(scope="session")
def trials_of():
    """A run's trials as they stand, while another process may be writing them."""
    return lambda run: Record.read(RunFolder(run)).trials if (run / "study.db").exists() else []


@pytest.fixture
def idx_folder(tmp_path, idx_bytes):
    """A small data set under MNIST's file names: 6x6 images, each with one bright column."""
    random = np.random.default_rng(0)
    folder = tmp_path / "idx"
    folder.mkdir()
    for split, count in (("train", 240), ("t10k", 40)):
        images = random.integers(0, 40, (count, 6, 6), dtype=np.uint8)
        images[np.arange(count), :, random.integers(0, 6, count)] += 200
        (folder / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(images)))
    return folder


@pytest.fixture(scope="session")
def customers():
    """A made-up table with a column of each kind. Only the `pro` plan has a discount."""
    random, count = np.random.default_rng(0), 400
    plan = random.choice(["basic", "pro", "=équipe"], count, p=[0.6, 0.3, 0.1])
    age = random.integers(18, 80, count)
    income = (1_000 * np.exp(age / 40 + random.normal(0, 0.2, count))).round(2)
    return pd.DataFrame(
        {
            "customer_id": 7_000 + random.permutation(count),
            "email": [f"user{index}@example.org" for index in range(count)],
            "plan": plan,
            "age": age,
            "income": np.where(random.random(count) < 0.1, np.nan, income),
            "discount": np.where(plan == "pro", random.integers(1, 30, count) * 0.5, 0),
            "active": random.random(count) < 0.8,
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(10 * age + age % 7, "D"),
            "country": "Perú",
            "note": [f"called about the bill of week {index}" for index in range(count)],
        }
    )


@pytest.fixture(scope="session")
def table_run(tmp_path_factory, customers):
    """A small study on `customers.csv`, which lies beside it."""
    folder = tmp_path_factory.mktemp("table")
    customers.to_csv(folder / "customers.csv", index=False)
    budget = ["--trials", "2", "--iterations", "18", "--final-iterations", "50"]
    words = [str(folder / "customers.csv"), "--label", "plan", "--out", str(folder / "run")]
    assert cli.main(["tune", *words, *budget]) == 0
    return folder / "run"


@pytest.fixture(scope="session")
def draw_pictures():
    """Write a folder of noisy squares: dark ones in `night`, and bright ones in `day`."""

    def draw(folder, count=30, size=(10, 8), colour=True, suffix="png"):
        random = np.random.default_rng(0)
        for name, level in (("night", [20, 20, 90]), ("day", [200, 180, 120])):
            (folder / name).mkdir(parents=True)
            for index in range(count):
                pixels = (random.integers(0, 40, (size[1], size[0], 3)) + level).astype(np.uint8)
                image = Image.fromarray(pixels if colour else pixels[..., 0])
                image.save(folder / name / f"{index}.{suffix}")
        return folder

    return draw


@pytest.fixture
def command(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = cli.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A small study on digits, for tests that only read it."""
    path = tmp_path_factory.mktemp("finished") / "run"
    budget = ["--trials", "8", "--iterations", "27", "--final-iterations", "100"]
    assert cli.main(["tune", "--objective", "kde", "--out", str(path), *budget]) == 0
    return path


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param
