"""The built-in data sets, with their default budgets and the scores published on them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from studies import idx
from studies.budgets import Budget
from studies.dataset import Dataset
from studies.errors import InputError

MNIST_MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist/"
MNIST_MD5_SUMS = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
}
MNIST_FINGERPRINT = "d5d3b227ff94b89b"
DIGITS_HELD_OUT = 300


@dataclass(frozen=True, kw_only=True)
class Preset:
    load: Callable[[Path | None], Dataset]
    """From the folder given by `--data`, if any."""
    budget: Budget


@dataclass(frozen=True)
class Published:
    model: str
    source: str
    log_likelihood: float
    standard_error: float


def _load_digits(folder: Path | None) -> Dataset:
    if folder is not None:
        raise InputError(
            f"digits comes with scikit-learn and takes no --data; for the IDX files in {folder}, "
            "name the mnist preset"
        )
    from sklearn.datasets import load_digits

    images = load_digits().images.astype(np.uint8)
    # The file is ordered by writer. RandomState, unlike Generator, is the same in every NumPy.
    images = images[np.random.RandomState(0).permutation(len(images))]
    train, validation, test = np.split(images, [-2 * DIGITS_HELD_OUT, -DIGITS_HELD_OUT])
    return Dataset.from_pixels(train, validation, test, white=16)


def _load_mnist(folder: Path | None) -> Dataset:
    if folder is None:
        from studies.downloads import fetch

        folder = fetch("mnist", MNIST_MIRROR, MNIST_MD5_SUMS)
    return idx.read_folder(folder)


PRESETS = {
    "digits": Preset(
        load=_load_digits, budget=Budget(trials=12, iterations=90, final_iterations=500)
    ),
    "mnist": Preset(load=_load_mnist, budget=Budget()),
}

PUBLISHED = {
    MNIST_FINGERPRINT: (
        Published("Adversarial net", "Goodfellow et al., 2014", 225, 2),
        Published("Moment matching on autoencoder codes", "Li et al., 2015", 282, 2),
        Published("MMD net on pixels", "Dziugaite et al., 2015", 315, 2),
        Published("Adversarial autoencoder", "Makhzani et al., 2015", 340, 2),
    )
}
"""By the data's fingerprint, since other data sets come in files with MNIST's names."""


def choose_preset(name: str) -> Preset:
    if name.lower() in PRESETS:
        return PRESETS[name.lower()]
    hint = f" (for a folder of IDX files: mnist --data {name})" if Path(name).is_dir() else ""
    raise InputError(f"unknown preset {name!r}; choose from {', '.join(PRESETS)}{hint}")
