"""Scores on the test set: of a run's final model, or of samples from anywhere."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmd import Score
from mmd.metrics.result import SAMPLES
from mmd.metrics.scorer import Scorer
from studies.config.settings import Settings
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.errors import InputError, user_input
from studies.sources.presets import PRESETS
from tuner.request import Request, locate, with_study_file
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder


def scorer_of(dataset: Dataset) -> Scorer:
    train, validation = map(torch.from_numpy, (dataset.train, dataset.validation))
    return Scorer.of(
        dataset.coding, train, dataset.points.flatten(1), validation, dataset.disclosure
    )


def score_on_test(samples: Tensor, dataset: Dataset) -> Score:
    return scorer_of(dataset).score(samples, torch.from_numpy(dataset.test))


def evaluate_run(folder: RunFolder, data: str | None) -> Score:
    return score_on_test(load_model(folder).sample(SAMPLES), dataset_of(folder, data))


def dataset_of(folder: RunFolder, data: str | None) -> Dataset:
    """`data` says where the run's data is now, if it has moved."""
    settings = folder.read_settings()
    dataset = _named(data, settings)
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
    dataset = _named(data, None)
    values = (
        _read_rows(path, dataset) if dataset.schema.kind == "table" else _read_array(path, dataset)
    )
    with user_input(str(path)):
        return score_on_test(torch.from_numpy(values), dataset)


def _named(data: str | None, stored: Settings | None) -> Dataset:
    source = f"./{data}" if data in PRESETS and Path(data).is_dir() else data
    request = with_study_file(Request(command="", source=source, out=Path()))
    return locate(request, stored).load()


def _read_rows(path: Path, dataset: Dataset) -> np.ndarray:
    from studies.modalities.tables.raw_table import RawTable
    from studies.modalities.tables.table import read_like
    from studies.sources.load import read

    try:
        sheet = read(path, ReadOptions(), str(path))
    except InputError:  # Our own samples are in the data's code page.
        sheet = read(path, ReadOptions(encoding=dataset.schema.dialect.encoding), str(path))
    if not isinstance(sheet, RawTable):
        raise InputError(f"the data is a table, but {path} is not; give samples of that data")
    _require_enough(path, len(sheet.frame))
    return read_like(sheet, dataset.schema)[:SAMPLES]


def _read_array(path: Path, dataset: Dataset) -> np.ndarray:
    """The first `SAMPLES` rows. The file is mapped, which also rules out pickled objects."""
    try:
        rows = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OSError) as error:
        raise InputError(
            f"{path} cannot be read as a .npy array ({error}); give a whole file of numbers, "
            "as `sample` or numpy.save writes it"
        ) from error
    _require_enough(path, len(rows) if rows.ndim and rows.dtype.kind in "fiub" else 0)
    shape = dataset.schema.shape
    own, *allowed = (
        [side for side in one if side > 1] for one in (rows.shape[1:], shape, [math.prod(shape)])
    )
    if own not in allowed:
        raise InputError(
            f"the data's {dataset.schema.unit} have shape {shape}, but those in {path} have "
            f"{rows.shape[1:]}; give --data the set that they imitate"
        )
    samples = np.array(rows[:SAMPLES], dataset.test.dtype, order="C").reshape(-1, *dataset.shape)
    if dataset.schema.kind == "images" and (samples.min() < 0 or samples.max() > 1):
        raise InputError(
            f"pixels must lie in [0, 1], but those in {path} run from {samples.min():g} to "
            f"{samples.max():g}; rescale them"
        )
    return samples


def _require_enough(path: Path, count: int) -> None:
    if count < SAMPLES:
        raise InputError(
            f"scores compare only at {SAMPLES:,} samples, but {path} holds {count:,}; draw them "
            f"with -n {SAMPLES}"
        )
