import gzip
import struct
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import numpy as np
import pytest
import torch

import cli

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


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
    assert cli.main(["tune", "--out", str(path), *budget]) == 0
    return path


@pytest.fixture(scope="session")
def snapshot():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    return request.param
