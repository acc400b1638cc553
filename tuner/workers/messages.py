"""What a coordinator and its workers tell each other. None of it names a file."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from mmd import Parts, Recipe
from mmd.disclosure import Disclosure
from mmd.training.timing import TimeEstimate
from mmd.training.training_set import Key
from mmd.transforms.base import Transform
from studies.config.objectives import Values
from tuner.provenance import ValidationResult
from tuner.workers.numerics import NumericSettings


@dataclass(frozen=True, kw_only=True)
class SharedData:
    """The data, of which the workers of one machine share one copy. It has no test set."""

    train: NDArray[Any]
    validation: NDArray[Any]
    points: NDArray[Any] | None
    """The training rows as `coding` encodes them, or None if that changes nothing."""
    labels: NDArray[Any] | None
    disclosure: Disclosure
    codes: NDArray[Any] | None = None


@dataclass(frozen=True, kw_only=True)
class WorkerConfig:
    """What all of a run's models have in common."""

    coding: Transform
    label_column: int | None
    schema: str
    """As JSON, for the model file."""
    recipe: Recipe
    """The first trial's."""
    seed: int
    objective: str
    own_objective: Callable[[Any, Any], float] | None = None
    parts: Parts
    precision: str
    arithmetic: NumericSettings | None
    """What the run has computed with so far."""
    alone: bool
    """Whether there is no other worker to share with."""


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A worker's speed with the first recipe."""

    forecast: TimeEstimate
    scoring: float
    device: str
    hardware: str
    arithmetic: NumericSettings


@dataclass(frozen=True, kw_only=True)
class Task:
    """The unit of work: advance a training state to an iteration, and score it."""

    name: str
    """Of the state, and of its checkpoint."""
    trial: int
    recipe: Recipe
    stops: Sequence[int] = ()
    """Where its legs end. Those that the state has passed are skipped."""
    seconds: float = math.inf
    """A leg is shortened to fit."""
    expected: int = 0
    """How far the training is meant to go, over all of its tasks."""
    estimate: bool = False
    verdict: bool = False
    """With it come the model and a checkpoint."""
    forecast: bool = False


@dataclass(frozen=True, kw_only=True)
class TaskCommand:
    """What a worker is to do with one state in its next turn. It drops those with no order."""

    task: Task | None = None
    """None to go on with the task in hand."""
    state: bytes | None = None
    """To start from, for a worker that does not hold it."""
    save: bool = False
    lent: Mapping[Key, bytes] = field(default_factory=dict)
    """What other workers have learned, and the task can use."""


@dataclass(kw_only=True)
class TaskResult:
    """Where one state stands after a turn. What its task asked for comes once that is `done`."""

    name: str
    iterations: int = 0
    leg_start: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """Of this turn, in training and in scoring."""
    state: bytes | None = None
    learned: Mapping[Key, bytes] = field(default_factory=dict)
    """By this worker, since it last said so, and of use to others."""
    done: bool = False
    estimate: Values | None = None
    verdict: ValidationResult | None = None
    model: bytes | None = None
    picture: bytes | None = None
    """Of its samples, as PNG. It comes with any score."""
    forecast: TimeEstimate | None = None
    curve: Sequence[tuple[int, float]] = ()
    terms: Sequence[tuple[int, float, float]] = ()
    failure: str | None = None
    diverged: bool = False
    """Whether the failure lies in the mathematics, so that it would recur anywhere."""
