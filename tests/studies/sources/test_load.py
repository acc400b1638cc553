"""Splits, arrays and folders of images."""

import gzip
import io
import re
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from studies.data.read_options import ReadOptions
from studies.errors import InputError
from studies.modalities.images.png import as_files
from studies.sources.load import Source, load

RANDOM = np.random.default_rng(0)


def read(data, validation=None, test=None, **options):
    return load(Source(data=data, validation=validation, test=test), ReadOptions(**options))


def rows(split):
    return {row.tobytes() for row in split}


@pytest.mark.parametrize("width", [2, 200])
def test_copies_of_a_row_stay_in_one_split(width):
    data = RANDOM.normal(size=(100, width))[RANDOM.integers(0, 100, 600)]
    dataset = read(data)
    splits = [rows(split) for split in (dataset.train, dataset.validation, dataset.test)]
    assert sum(map(len, splits)) == len(rows(data))
    assert len(dataset.train) + len(dataset.validation) + len(dataset.test) == 600
    assert read(data).fingerprint == dataset.fingerprint != read(data, split_seed=1).fingerprint


def test_copies_under_other_identifiers_are_still_copies():
    table = pd.DataFrame(RANDOM.normal(size=(50, 3)).repeat(4, 0)).assign(id=range(200))
    dataset = read(table)
    assert rows(dataset.train).isdisjoint(rows(dataset.test))


def test_rows_that_repeat_by_chance_are_all_trained_on():
    table = pd.DataFrame(RANDOM.choice(["a", "b"], (1_000, 3)))
    dataset = read(table)
    assert (len(rows(dataset.train)), len(dataset.validation)) == (8, 100)


def test_own_held_out_data_is_used_less_what_it_repeats():
    data = pd.DataFrame(RANDOM.normal(size=(150, 2)), columns=["a", "b"])
    dataset = read(data[:100], test=data[90:].rename(columns=str.upper)[["B", "A"]])
    assert rows(dataset.test) == rows(data[100:].to_numpy())
    assert (len(dataset.train), len(dataset.validation)) == (90, 10)
    assert "has them: 10" in dataset.notes[-2]
    with pytest.raises(InputError, match="the test data has no column 'b'"):
        read(data, test=data[["a"]])


@pytest.mark.parametrize(
    ("values", "kind", "tabular"),
    [
        (RANDOM.normal(size=40), "array", True),
        (RANDOM.integers(0, 9, (40, 3, 2)), "array", True),
        (RANDOM.normal(size=(40, 200)).astype(">f4"), "array", False),
        (RANDOM.integers(0, 255, (40, 6, 6, 3), "uint8"), "images", False),
        (np.asfortranarray(RANDOM.random((40, 1, 6, 6))), "images", False),
    ],
)
def test_arrays_are_read_alike_from_memory_and_files(tmp_path, values, kind, tabular):
    np.save(tmp_path / "a.npy", values)
    np.savez_compressed(tmp_path / "a.npz", values)
    datasets = [read(source) for source in (values, tmp_path / "a.npy", tmp_path / "a.npz")]
    assert len({dataset.fingerprint for dataset in datasets}) == 1
    schema = datasets[0].schema
    assert (schema.kind, bool(schema.columns), schema.shape) == (kind, tabular, values.shape[1:])


def test_npz_names_its_splits_and_labels(tmp_path):
    x, y = RANDOM.normal(size=(100, 3)), np.arange(100) % 2
    np.savez(tmp_path / "a.npz", x_test=x[80:], y_test=y[80:], x_train=x[:80], y_train=y[:80])
    dataset = read(tmp_path / "a.npz", label="y")
    assert (rows(dataset.test), dataset.schema.classes) == (rows(x[80:]), (0, 1))
    truth = {row.tobytes(): label for row, label in zip(x, y, strict=True)}
    assert [truth[row.tobytes()] for row in dataset.train] == dataset.labels.tolist()
    np.savez(tmp_path / "b.npz", inputs=x, outputs=x[:, :2])
    with pytest.raises(InputError, match="holds inputs, outputs; choose with --part"):
        read(tmp_path / "b.npz")
    assert read(tmp_path / "b.npz", part="outputs").schema.shape == (2,)


def test_long_array_is_mapped_and_subsampled_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("studies.modalities.arrays.read.MOST_VALUES", 20_000)
    np.save(tmp_path / "a.npy", RANDOM.random((1_000, 200), "float32"))
    dataset = read(tmp_path / "a.npy")
    assert len(dataset.train) == 80
    assert re.search("a random 100 .* is mapped", " ".join(dataset.notes))


def spoilt(width, value):
    values = RANDOM.normal(size=(40, width))
    values[7, 1] = value
    return values


@pytest.mark.parametrize("suffix", ["npy", "npz"])
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (spoilt(3, np.inf), "an infinity at [7, 1]"),
        (spoilt(200, np.nan), "no number at [7, 1]"),
        (np.array([[1], [1, 2]], object), "pickled objects or ragged rows"),
        (np.array([["a"] * 2] * 40), "give real numbers"),
        (np.zeros((0, 3)), "has shape (0, 3)"),
        (np.eye(3), "at least 20 rows"),
        (np.zeros((2, 300, 300), "uint8"), "may have 49,152 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_array_is_named_with_its_place(tmp_path, suffix, values, cause):
    (np.save if suffix == "npy" else np.savez)(path := tmp_path / f"a.{suffix}", values)
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        read(path)
    assert path.name in str(caught.value)


def test_ragged_list_names_its_row():
    with pytest.raises(InputError, match="ragged at row 2"):
        read([[1, 2], [3, 4], [5]])


@pytest.mark.parametrize(
    ("colour", "suffix", "shape"), [(True, "JPG", (8, 10, 3)), (False, "pgm", (8, 10))]
)
def test_folder_gives_images_and_classes(tmp_path, draw_pictures, colour, suffix, shape):
    draw_pictures(tmp_path / "deep" / "down", colour=colour, suffix=suffix)
    (tmp_path / "deep/down/day/._0.png").write_text("an archive's leftover")
    (tmp_path / "README.txt").write_text("no image")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    dataset = read(tmp_path)
    assert (dataset.train.shape, dataset.schema.classes) == ((48, *shape), ("day", "night"))
    assert np.array_equal(dataset.train.reshape(48, -1).mean(1) < 0.5, dataset.labels)
    assert read(tmp_path, label="none").labels is None


def test_sizes_are_chosen_or_follow_from_the_images(tmp_path, draw_pictures):
    draw_pictures(tmp_path, count=12, size=(256, 64))
    Image.new("L", (30, 50)).save(tmp_path / "day/odd.png")
    assert read(tmp_path).shape == (32, 128, 3)
    assert read(tmp_path, image_size="6x4").shape == (4, 6, 3)
    with pytest.raises(InputError, match="16,384 pixels"):
        read(tmp_path, image_size="200")


def test_deep_turned_and_transparent_images_are_read_as_they_look(tmp_path):
    pixels = RANDOM.integers(0, 255, (24, 6, 8), "uint8")
    pixels[:, 0, 0] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    for way in ("plain", "deep", "turned", "clear"):
        (tmp_path / way).mkdir()
    for index, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"plain/{index}.png")
        Image.fromarray(image.astype("uint16") * 257).save(tmp_path / f"deep/{index}.png")
        Image.fromarray(np.rot90(image)).save(tmp_path / f"turned/{index}.png", exif=exif)
        alpha = np.where(image == 255, 0, 255).astype("uint8")
        Image.fromarray(np.dstack([image & alpha, alpha])).save(tmp_path / f"clear/{index}.png")
    assert len({read(folder).fingerprint for folder in tmp_path.iterdir()}) == 1


def test_folders_called_train_and_test_are_splits(tmp_path, draw_pictures):
    draw_pictures(tmp_path / "train")
    draw_pictures(tmp_path / "test", count=4, suffix="jpg")
    dataset = read(tmp_path)
    assert (len(dataset.test), dataset.schema.classes) == (8, ("day", "night"))


def test_unreadable_image_is_named(tmp_path, draw_pictures):
    broken = draw_pictures(tmp_path) / "day/7.png"
    broken.write_bytes(broken.read_bytes()[:80])
    with pytest.raises(InputError, match=r"7\.png cannot be read as an image"):
        read(tmp_path)


def test_idx_folder_brings_its_labels(idx_folder):
    assert read(idx_folder).labels is None
    labels = struct.pack(">4sI", b"\0\0\x08\x01", 240) + bytes([3, 8] * 120)
    (idx_folder / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    dataset = read(idx_folder)
    assert (dataset.schema.classes, dataset.labels.tolist()) == ((3, 8), [0, 1] * 100)
    assert read(idx_folder / "train-images-idx3-ubyte.gz").schema.classes == (3, 8)


@pytest.mark.parametrize(
    ("low", "high", "dtype", "suffix"),
    [(0, 4_095, "uint16", "png"), (30_000, 31_000, "uint16", "png"), (-1, 255, "float32", "tif")],
)
def test_deep_images_keep_their_contrast_and_their_range(tmp_path, low, high, dtype, suffix):
    shares = RANDOM.random((40, 6, 6))
    shares[0, 0, :2], shares[30:] = (0, 1), shares[30:] / 2
    for index, image in enumerate((low + shares * (high - low)).astype(dtype)):
        (folder := tmp_path / ("own" if index < 30 else "dim")).mkdir(exist_ok=True)
        Image.fromarray(image).save(folder / f"{index}.{suffix}")
    dataset = read(tmp_path / "own", test=tmp_path / "dim")
    assert dataset.train.std() == pytest.approx(12**-0.5, abs=0.02)
    assert dataset.test.mean() == pytest.approx(0.25, abs=0.03)
    ending, content = next(as_files(np.array([[[0, 1]]], "float32"), dataset.schema.levels))
    written = np.asarray(Image.open(io.BytesIO(content)))
    assert (ending, written.dtype, written.tolist()) == (f".{suffix}", dtype, [[low, high]])


def test_turned_tiff_is_upright(tmp_path):
    pixels = RANDOM.integers(0, 255, (24, 10, 6), "uint8")
    (exif := Image.Exif())[0x0112] = 6
    for index, image in enumerate(pixels):
        Image.fromarray(np.rot90(image)).save(tmp_path / f"{index:02}.tif", exif=exif)
    assert read(tmp_path).fingerprint == read(pixels).fingerprint


def test_array_of_images_past_the_limit_is_refused():
    with pytest.raises(InputError, match=r"16,384 pixels .* 129x129"):
        read(np.zeros((20, 129, 129), "uint8"))
