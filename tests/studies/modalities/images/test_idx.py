import gzip

import numpy as np
import pytest

from studies.errors import InputError
from studies.modalities.images.idx import read_folder
from studies.sources.presets import PRESETS
from studies.sources.published import PUBLISHED

TRAIN = "train-images-idx3-ubyte.gz"


def test_validation_is_the_end_of_the_training_file(idx_folder):
    pixels = np.frombuffer(gzip.decompress((idx_folder / TRAIN).read_bytes())[16:], np.uint8)
    dataset = read_folder(idx_folder)
    assert [len(dataset.train), len(dataset.validation), len(dataset.test)] == [200, 40, 40]
    joined = np.concatenate([dataset.train, dataset.validation])
    np.testing.assert_allclose(joined, pixels.reshape(240, 6, 6) / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("rename", "unpack"),
    [
        (lambda name: name.removesuffix(".gz"), True),
        (lambda name: name, True),
        (lambda name: name.removesuffix(".gz"), False),
        (lambda name: name.replace("-idx3", ".idx3").removesuffix(".gz"), True),
        (str.upper, False),
        (lambda name: f"MNIST/raw/{name}", False),
        (lambda name: f"{name.removesuffix('.gz')}/{name}", False),
    ],
)
def test_copies_as_people_keep_them_read_the_same(idx_folder, tmp_path, rename, unpack):
    for file in idx_folder.iterdir():
        copy = tmp_path / "copy" / rename(file.name)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(gzip.decompress(file.read_bytes()) if unpack else file.read_bytes())
    assert read_folder(tmp_path / "copy").fingerprint == read_folder(idx_folder).fingerprint


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda packed: packed[: len(packed) // 2], "truncated"),
        (lambda packed: packed[:-4], "truncated"),
        (lambda packed: packed[:-8] + bytes(8), "damaged"),
        (lambda packed: gzip.decompress(packed)[:-1], "truncated"),
        (lambda packed: gzip.decompress(packed) + b"x", "longer than"),
        (lambda packed: b"", "does not begin as an IDX"),
        (lambda packed: b"<html>404 Not Found</html>", "does not begin as an IDX"),
        (lambda packed: b"\0\0\x08\x03" + b"\xff" * 12, "may hold from 1 to"),
    ],
)
def test_damaged_file_is_named_with_its_cause(idx_folder, damage, cause):
    (idx_folder / TRAIN).write_bytes(damage((idx_folder / TRAIN).read_bytes()))
    with pytest.raises(InputError, match=cause) as raised:
        read_folder(idx_folder)
    assert TRAIN in str(raised.value)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.arange(12 * 36).reshape(12, 6, 6), "validation split has 2"),
        (np.arange(60 * 25).reshape(60, 5, 5), "one size"),
        (np.zeros((60, 6, 6)), "are the same"),
    ],
)
def test_unusable_images_are_refused(idx_folder, idx_bytes, images, cause):
    (idx_folder / TRAIN).write_bytes(idx_bytes(images.astype(np.uint8)))
    with pytest.raises(InputError, match=cause):
        read_folder(idx_folder)


def test_folder_with_two_data_sets_is_ambiguous(idx_folder, tmp_path):
    (tmp_path / "fashion").mkdir()
    (tmp_path / "fashion" / TRAIN).write_bytes((idx_folder / TRAIN).read_bytes())
    with pytest.raises(InputError, match="several data sets"):
        read_folder(tmp_path)


def test_other_images_under_mnists_names_have_no_published_scores(idx_folder):
    assert PRESETS["mnist"].load(idx_folder).fingerprint not in PUBLISHED


def test_digits_are_split_without_overlap():
    dataset = PRESETS["digits"].load(None)
    images = np.concatenate([dataset.train, dataset.validation, dataset.test])
    assert len(np.unique(images, axis=0)) == len(images) == 1_797
    assert (images.min(), images.max(), dataset.shape) == (0, 1, (8, 8))
