"""Scores on the test set: of a run's final model, or of samples from anywhere."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmd import Score, score
from mmd.scoring import SAMPLES
from studies.dataset import Dataset
from studies.errors import InputError, user_input
from studies.presets import PRESETS, choose_preset
from tuner.best_model import load_model
from tuner.folder import RunFolder


def score_on_test(samples: Tensor, dataset: Dataset) -> Score:
    train, validation, test = (
        torch.from_numpy(split).to(samples.device)
        for split in (dataset.train, dataset.validation, dataset.test)
    )
    return score(samples, train=train, validation=validation, held_out=test)


def evaluate_run(folder: RunFolder, data: str | None) -> Score:
    """`data` says where the run's data is now, if it has moved."""
    settings, model = folder.read_settings(), load_model(folder)
    dataset = _named(data) if data else choose_preset(settings.source).load(settings.data_folder)
    if dataset.fingerprint != settings.fingerprint:
        raise InputError(
            f"{folder.path} was trained on other data (fingerprint {settings.fingerprint}, not "
            f"{dataset.fingerprint}); give --data its own, or evaluate a file of its samples"
        )
    return score_on_test(model.sample(SAMPLES), dataset)


def evaluate_samples(path: Path, data: str | None) -> Score:
    if not data:
        raise InputError(
            f"a file of samples needs --data: a folder of IDX files, or one of {', '.join(PRESETS)}"
        )
    samples, dataset = _read_samples(path), _named(data)
    if samples.squeeze().shape[1:] not in (
        dataset.test.squeeze().shape[1:],
        (dataset.test[0].size,),
    ):
        raise InputError(
            f"the data's images have shape {dataset.shape}, but those in {path} have "
            f"{tuple(samples.shape[1:])}; give --data the set that they imitate"
        )
    with user_input(str(path)):
        return score_on_test(samples, dataset)


def _named(data: str) -> Dataset:
    if data.lower() in PRESETS and not Path(data).is_dir():
        return choose_preset(data).load(None)
    return PRESETS["mnist"].load(Path(data).expanduser())


def _read_samples(path: Path) -> Tensor:
    """The first `SAMPLES` images. The file is mapped, which also rules out pickled objects."""
    try:
        images = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a .npy array ({error}); give a whole file of numbers, "
            "as `sample` or numpy.save writes it"
        ) from error
    if images.ndim < 2 or len(images) < SAMPLES or images.dtype.kind not in "fiub":
        raise InputError(
            f"scores compare only at {SAMPLES:,} samples, but {path} holds {images.dtype} of "
            f"shape {images.shape}; draw them with -n {SAMPLES}"
        )
    samples = torch.from_numpy(np.array(images[:SAMPLES], np.float32, order="C"))
    if samples.min() < 0 or samples.max() > 1:
        raise InputError(
            f"pixels must lie in [0, 1], but those in {path} run from {samples.min():g} to "
            f"{samples.max():g}; rescale them"
        )
    return samples
