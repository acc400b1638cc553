"""A run's data, and the scorer of a data set."""

import torch

from mmd.metrics.scorer import Scorer
from studies.data.dataset import Dataset
from studies.errors import InputError
from studies.modalities.registry import modality_of
from tuner.request import find_data
from tuner.storage.folder import RunFolder


def scorer_of(dataset: Dataset) -> Scorer:
    train, validation = map(torch.from_numpy, (dataset.train, dataset.validation))
    points, people = dataset.points.flatten(1), len(dataset.disclosure.firsts)
    return modality_of(dataset.schema).scorer(
        dataset.schema, dataset.coding, train, points, validation, people
    )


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
