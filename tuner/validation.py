"""Validation scores, which steer every choice."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from mmd import Model, TrainingSet
from mmd.metrics.registry import OWN_SCORE
from mmd.metrics.result import SAMPLES, VALIDATION_SEED
from mmd.model import RareSamplesError
from mmd.training.loop import DivergedError
from studies.config.objectives import OWN, Values, metrics_maximised
from studies.data.schema import Schema
from studies.errors import InputError
from studies.modalities.registry import modality_of
from tuner.provenance import ValidationResult

BLOCKS = 32
OWN_PARTS = 4  # Of the samples, whose scores by the user's function show its noise.


class Validator:
    """`own` is the user's function of samples and validation data, if that is the objective."""

    def __init__(
        self,
        data: TrainingSet,
        validation: Tensor,
        schema: Schema,
        own: Callable[[Any, Any], float] | None = None,
    ) -> None:
        people, self._schema, self._own = len(data.disclosure.firsts), schema, own
        self.scorer = modality_of(schema).scorer(
            schema, data.coding, data.values, data.points, validation, people
        )

    def estimate(self, model: Model, objective: str) -> Values:
        """The cheap measures of early rungs."""
        metrics = metrics_maximised(objective)
        samples = _samples(model, min(SAMPLES, max(metric.quick_samples for metric in metrics)))
        if objective == OWN:
            return [self._own_score(samples)]
        return self.scorer.estimate(samples, metrics)

    def validate(self, model: Model, objective: str = "kde") -> ValidationResult:
        context = self.scorer.context(samples := _samples(model, SAMPLES), None, quick=False)
        score, rows = context.score(), context.by_row(metrics_maximised(objective)[0].key)
        if objective == OWN:
            error = (
                statistics.stdev(map(self._own_score, samples.chunk(OWN_PARTS))) / OWN_PARTS**0.5
            )
            own = {OWN_SCORE.key: self._own_score(samples), OWN_SCORE.error: error}
            score = replace(score, extra=score.extra | own)
        parts = () if rows is None else rows.tensor_split(min(BLOCKS, len(rows)))
        blocks = [round(float(part.mean()), 4) for part in parts]
        return ValidationResult(
            score, self.scorer.copies(score), self.scorer.nearness(score), blocks
        )

    def _own_score(self, samples: Tensor) -> float:
        assert self._own is not None
        restore, both = modality_of(self._schema).restore, (samples, self.scorer.validation)
        value = self._own(*(restore(self._schema, one.cpu().numpy().copy(), 0) for one in both))
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f"the objective must return one number, got {value!r:.80}") from None
        if not math.isfinite(number):
            raise DivergedError(f"the objective returned {number}")
        return number


def _samples(model: Model, count: int) -> Tensor:
    try:
        samples = model.sample(count, VALIDATION_SEED)
    except RareSamplesError as error:
        raise DivergedError(str(error)) from error
    if not model.coding.is_valid(samples):
        raise DivergedError("the samples were no longer finite")
    return samples
