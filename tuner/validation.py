"""Validation scores, which steer every choice."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from mmd import Model, Score, TrainingSet
from mmd.metrics.result import ESTIMATE_ROWS, SAMPLES
from mmd.metrics.scorer import Scorer
from mmd.numerics.devices import clock
from mmd.numerics.distances import thin
from mmd.training.loop import DivergedError
from mmd.transforms.base import TableTransform
from studies.config.objectives import COPIES, NEARNESS, OBJECTIVES, Values, in_nats, values_of

SEED = 1  # The test score and `sample` draw with seed 0, on which no choice was made.
TIMED_PART = 10
NEEDED = {"log_likelihood": SAMPLES, "fidelity": ESTIMATE_ROWS}  # Samples, for each estimate.


@dataclass(frozen=True)
class ValidationResult:
    score: Score
    copies: bool
    nearness: float = 0.0

    def values(self, objective: str) -> Values:
        return values_of(objective, self.score.measures())

    def __str__(self) -> str:
        result = self.score
        if result.closeness is not None:
            return (
                f"{in_nats(result.log_likelihood)} nats (classifier AUC "
                f"{result.classifier_auc:.2f}, closeness {result.closeness:.2f}, exposure "
                f"{result.exposure:.2f})"
            ) + ", but near its training rows" * bool(self.copies or self.nearness)
        return (
            f"{in_nats(result.log_likelihood)} nats, fidelity {result.fidelity:.3f} (recall "
            f"{result.recall:.2f}, variance ratio {result.variance_ratio:.2f})"
        ) + ", but it copies its training data" * self.copies

    def metrics(self) -> dict[str, Any]:
        return self.score.measures() | {COPIES: self.copies, NEARNESS: self.nearness}


@dataclass(frozen=True, kw_only=True)
class ModelProvenance:
    """Where a stored model came from, and how it did on validation data."""

    trial: int
    iterations: int
    verdict: ValidationResult

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "ModelProvenance":
        origin = json.loads(text)
        verdict = ValidationResult(
            **origin["verdict"] | {"score": Score(**origin["verdict"]["score"])}
        )
        return cls(**origin | {"verdict": verdict})


class Validator:
    def __init__(self, data: TrainingSet, validation: Tensor) -> None:
        self._data, self._validation = data, validation
        self.scorer = Scorer.of(data.coding, data.values, data.points, validation, data.disclosure)

    def estimate(self, model: Model, objective: str) -> Values:
        """The cheap measures of early rungs."""
        measures = OBJECTIVES[objective]
        samples = _samples(model, max(NEEDED[measure] for measure in measures))
        return [getattr(self.scorer, measure)(samples) for measure in measures]

    def verdict(self, model: Model) -> ValidationResult:
        result = self.scorer.score(_samples(model, SAMPLES))
        return ValidationResult(result, self.scorer.copies(result), self.scorer.nearness(result))

    def seconds_to_score(self, model: Model) -> float:
        """What a verdict takes, from the time of a small one. A table's does not shrink so."""
        data, scorer, part = self._data, self.scorer, 1
        if not isinstance(data.coding, TableTransform):
            train, part = thin(data.points, max(2, len(data.points) // TIMED_PART)), TIMED_PART
            scorer = Scorer(data.coding, train, train, self._validation)
        started = clock(data.device)
        scorer.score(model.sample(SAMPLES // part))
        return part * (clock(data.device) - started)


def _samples(model: Model, count: int) -> Tensor:
    samples = model.sample(count, SEED)
    table = isinstance(model.coding, TableTransform)  # There NaN is a missing value.
    if samples.isinf().any() if table else not samples.sum().isfinite():
        raise DivergedError("the samples were no longer finite")
    return samples
