"""Validation scores, which steer every choice."""

from torch import Tensor

from mmd import Model, TrainingSet
from mmd.metrics.result import SAMPLES, VALIDATION_SEED
from mmd.model import RareSamplesError
from mmd.training.loop import DivergedError
from studies.config.objectives import Values, metrics_maximised
from studies.data.schema import Schema
from studies.modalities.registry import modality_of
from tuner.provenance import ValidationResult


class Validator:
    def __init__(self, data: TrainingSet, validation: Tensor, schema: Schema) -> None:
        people = len(data.disclosure.firsts)
        self.scorer = modality_of(schema).scorer(
            schema, data.coding, data.values, data.points, validation, people
        )

    def estimate(self, model: Model, objective: str) -> Values:
        """The cheap measures of early rungs."""
        metrics = metrics_maximised(objective)
        count = min(SAMPLES, max(metric.quick_samples for metric in metrics))
        return self.scorer.estimate(_samples(model, count), metrics)

    def validate(self, model: Model) -> ValidationResult:
        result = self.scorer.score(_samples(model, SAMPLES))
        return ValidationResult(result, self.scorer.copies(result), self.scorer.nearness(result))


def _samples(model: Model, count: int) -> Tensor:
    try:
        samples = model.sample(count, VALIDATION_SEED)
    except RareSamplesError as error:
        raise DivergedError(str(error)) from error
    if not model.coding.is_valid(samples):
        raise DivergedError("the samples were no longer finite")
    return samples
