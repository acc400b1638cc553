"""The built-in data sets, with their default budgets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from studies.config.budgets import Budget
from studies.data.dataset import Dataset
from studies.data.read_options import NO_LABEL
from studies.errors import InputError
from studies.modalities.images import idx

MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5_SUMS = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
}
MNIST_LABELS = {"train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624"}
DIGITS_HELD_OUT = 300


@dataclass(frozen=True, kw_only=True)
class Preset:
    load: Callable[..., Dataset] | None
    """From the folder given by `--data` and the name given by `--label`, if any.

    None if the preset is only settings, for data that the user brings.
    """
    budget: Budget
    recipe: str = "auto"
    parameters: Mapping[str, int] = field(default_factory=dict)
    """Of that recipe."""


def _load_digits(folder: Path | None, label: str = "") -> Dataset:
    if folder is not None:
        raise InputError(
            f"digits comes with scikit-learn and takes no --data; for the IDX files in {folder}, "
            "name the mnist preset"
        )
    from sklearn.datasets import load_digits

    digits = load_digits()
    # The file is ordered by writer. RandomState, unlike Generator, is the same in every NumPy.
    order = np.random.RandomState(0).permutation(len(digits.images))
    images = digits.images.astype(np.uint8)[order]
    train, validation, test = np.split(images, [-2 * DIGITS_HELD_OUT, -DIGITS_HELD_OUT])
    dataset = Dataset.from_pixels(train, validation, test, white=16)
    if label.lower() in ("", NO_LABEL):
        return dataset
    schema = replace(dataset.schema, label=label, classes=tuple(range(10)))
    return replace(dataset, schema=schema, labels=digits.target[order][: len(train)])


def _load_mnist(folder: Path | None, label: str = "") -> Dataset:
    if folder is None:
        from studies.sources.downloads import fetch

        labels = {} if label.lower() in ("", NO_LABEL) else MNIST_LABELS
        folder = fetch("mnist", MNIST_MIRROR, MNIST_MD5_SUMS | labels)
    return idx.read_folder(folder, label)


PRESETS = {
    "digits": Preset(
        load=_load_digits, budget=Budget(trials=8, iterations=81, final_iterations=500)
    ),
    "mnist": Preset(load=_load_mnist, budget=Budget()),
    # The paper's settings for the Toronto Face Dataset, which is not public.
    "faces": Preset(
        load=None,
        budget=Budget(final_iterations=500_000),
        recipe="paper",
        parameters={"noise_period": 500},
    ),
}
