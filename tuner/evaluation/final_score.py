"""Scores on the test set: of a run's final model, or of samples from anywhere."""

from pathlib import Path

import torch
from torch import Tensor

from mmd import Score
from mmd.metrics.result import SAMPLES
from mmd.metrics.scorer import Scorer
from studies.data.dataset import Dataset
from studies.errors import InputError, user_input
from studies.modalities.registry import modality_of
from studies.sources.presets import PRESETS
from tuner.request import find_data
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder


def scorer_of(dataset: Dataset) -> Scorer:
    train, validation = map(torch.from_numpy, (dataset.train, dataset.validation))
    points, people = dataset.points.flatten(1), len(dataset.disclosure.firsts)
    return modality_of(dataset.schema).scorer(
        dataset.schema, dataset.coding, train, points, validation, people
    )


def score_on_test(samples: Tensor, dataset: Dataset) -> Score:
    return scorer_of(dataset).score(samples, torch.from_numpy(dataset.test))


def evaluate_run(folder: RunFolder, data: str | None) -> Score:
    return score_on_test(load_model(folder).sample(SAMPLES), dataset_of(folder, data))


def dataset_of(folder: RunFolder, data: str | None) -> Dataset:
    """`data` says where the run's data is now, if it has moved."""
    settings = folder.read_settings()
    dataset = find_data(data, settings).load()
    if dataset.fingerprint != settings.fingerprint:
        raise InputError(
            f"{folder.path} was trained on other data (fingerprint {settings.fingerprint}, not "
            f"{dataset.fingerprint}); give --data its own, or evaluate a file of its samples"
        )
    return dataset


def evaluate_samples(path: Path, data: str | None) -> Score:
    if not data:
        raise InputError(
            "a file of samples needs --data: the data that they imitate, its study file, or one "
            f"of {', '.join(PRESETS)}"
        )
    dataset = find_data(data).load()
    values = modality_of(dataset.schema).read_samples(path, dataset)
    with user_input(str(path)):
        return score_on_test(torch.from_numpy(values), dataset)
