"""Validation scores, which steer every choice."""

from torch import Tensor

from mmd import Model, TrainingSet
from mmd.metrics.result import SAMPLES, VALIDATION_SEED
from mmd.training.loop import DivergedError
from studies.config.objectives import Values, metrics_maximised
from studies.modalities.base import Modality
from tuner.provenance import ValidationResult


class Validator:
    def __init__(self, data: TrainingSet, validation: Tensor, modality: Modality) -> None:
        people = len(data.disclosure.firsts)
        self.scorer = modality.scorer(data.coding, data.values, data.points, validation, people)

    def estimate(self, model: Model, objective: str) -> Values:
        """The cheap measures of early rungs."""
        metrics = metrics_maximised(objective)
        count = min(SAMPLES, max(metric.quick_samples for metric in metrics))
        return self.scorer.estimate(_samples(model, count), metrics)

    def validate(self, model: Model) -> ValidationResult:
        result = self.scorer.score(_samples(model, SAMPLES))
        return ValidationResult(result, self.scorer.copies(result), self.scorer.nearness(result))


def _samples(model: Model, count: int) -> Tensor:
    if not model.coding.is_valid(samples := model.sample(count, VALIDATION_SEED)):
        raise DivergedError("the samples were no longer finite")
    return samples
