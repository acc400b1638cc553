"""`evaluate`: the test score and the checks of a run's model, or of samples from anywhere."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmd import Score
from mmd.audit.checks import Check
from mmd.metrics.result import SAMPLES
from studies.data.dataset import Dataset
from studies.errors import InputError, user_input
from studies.modalities.registry import modality_of
from studies.modalities.sample_set import SampleSet, known
from studies.sources.presets import PRESETS
from tuner.evaluation.inspector import inspect, inspect_samples
from tuner.evaluation.scoring import dataset_of, scorer_of
from tuner.request import find_data
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection


@dataclass(frozen=True)
class Evaluation:
    dataset: Dataset
    samples: int
    """That were scored."""
    score: Score
    """On the test set."""
    inspection: Inspection

    @property
    def checks(self) -> list[Check]:
        return self.inspection.all_checks(modality_of(self.dataset.schema).unit)


def score_on_test(samples: Tensor, dataset: Dataset) -> Score:
    return scorer_of(dataset).score(samples, torch.from_numpy(dataset.test))


def evaluate_run(folder: RunFolder, data: str | None) -> Evaluation:
    samples, dataset = load_model(folder).sample(SAMPLES), dataset_of(folder, data)
    inspection = inspect(folder, dataset, with_baselines=False)
    return Evaluation(dataset, SAMPLES, score_on_test(samples, dataset), inspection)


def evaluate_samples(path: Path, data: str | None, reading: Mapping[str, Any]) -> Evaluation:
    if not data:
        raise InputError(
            "a file of samples needs --data: the data that they imitate, its study file, or one "
            f"of {', '.join(PRESETS)}"
        )
    dataset = find_data(data, reading=reading).load()
    values = torch.from_numpy(modality_of(dataset.schema).read_samples(path, dataset))
    scorer, samples = scorer_of(dataset), known(values, dataset)
    with user_input(str(path)):
        score = scorer.score(samples, torch.from_numpy(dataset.test))
        inspection = inspect_samples(SampleSet(values, dataset), scorer, scorer.score(samples))
    return Evaluation(dataset, len(values), score, inspection)
