import gzip
import hashlib
import os
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from studies.errors import InputError
from studies.sources import presets

TRAIN = "train-images-idx3-ubyte"


@pytest.fixture
def requests(idx_folder, monkeypatch):
    """Serve the small data set on loopback as MNIST's mirror. Yields the paths asked for."""
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    sums = {
        file.stem: hashlib.md5(gzip.decompress(file.read_bytes())).hexdigest()
        for file in idx_folder.iterdir()
    }
    monkeypatch.setattr(presets, "MNIST_MD5_SUMS", sums)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=idx_folder)) as server:
        monkeypatch.setenv("MMD_TUNE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield paths
        server.shutdown()


def cache():
    return Path(os.environ["MMD_TUNE_CACHE"], "mnist")


def test_files_are_downloaded_once(requests, idx_folder):
    load = presets.PRESETS["mnist"].load
    assert load(None).fingerprint == load(None).fingerprint == load(idx_folder).fingerprint
    assert len(requests) == 2


def test_damaged_cache_is_downloaded_again(requests):
    fingerprint = presets.PRESETS["mnist"].load(None).fingerprint
    (cache() / TRAIN).write_bytes(b"damaged")
    assert presets.PRESETS["mnist"].load(None).fingerprint == fingerprint
    assert requests[2:] == [f"/{TRAIN}.gz"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(gzip.compress(b"other data")), "hash"),
        (lambda file: file.write_bytes(file.read_bytes()[:100]), "ended before"),
        (Path.unlink, "404"),
    ],
)
def test_failed_download_leaves_nothing_in_the_cache(requests, idx_folder, spoil, cause):
    spoil(idx_folder / f"{TRAIN}.gz")
    with pytest.raises(InputError, match=f"(?s){cause}.*--data"):
        presets.PRESETS["mnist"].load(None)
    assert not list(cache().glob("train*")) + list(cache().glob("tmp*"))
