"""How a model did on validation data, and where it came from. Its file holds both."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import msgspec

from mmd import Score
from mmd.metrics.registry import SCORE, headline
from studies.config.objectives import BLOCKS, COPIES, NEARNESS, Values, values_of


@dataclass(frozen=True)
class ValidationResult:
    score: Score
    copies: bool
    nearness: float = 0.0
    blocks: list[float] = field(default_factory=list)
    """The objective's first metric on each of some parts of the rows, if it is a mean over them."""

    def values(self, objective: str) -> Values:
        return values_of(objective, self.score.measures())

    def __str__(self) -> str:
        measures = self.score.measures()
        side = [one.format(measures[one.key]) for one in headline(measures)]
        but = "it copies its training data" if self.copies else "near its training rows"
        text = f"{SCORE.format(self.score.log_likelihood)} ({', '.join(side)})"
        return text + f", but {but}" * bool(self.copies or self.nearness)

    def metrics(self) -> dict[str, Any]:
        blocks = {BLOCKS: self.blocks} if self.blocks else {}
        return self.score.measures() | {COPIES: self.copies, NEARNESS: self.nearness} | blocks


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
        return msgspec.convert(json.loads(text), cls)
