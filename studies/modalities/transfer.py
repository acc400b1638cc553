"""What a modality is asked to read or to write, and what it has read."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmd.metrics.result import SAMPLES
from studies.data.read_options import ReadOptions
from studies.errors import InputError

FEWEST_SAMPLES = 50


@dataclass(frozen=True, kw_only=True)
class Raw:
    """The rows of one file, folder or object, as they were read."""

    origin: str
    split: int = 0
    """The index in `SPLITS` that its source gives it."""
    notes: list[str] = field(default_factory=list)
    noun = "data"


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    data: Any
    """A `Path` that exists, or an object in memory."""
    reading: ReadOptions
    name: str
    """Stands for an object in messages."""
    labels: Any = None
    like: Raw | None = None
    """What this must go with, as held-out data does with training data."""

    @property
    def suffix(self) -> str:
        """Of a file."""
        return (
            self.data.suffix.lower() if isinstance(self.data, Path) and self.data.is_file() else ""
        )


Pair = Sequence[tuple[Sequence[Any], ReadOptions]]
"""The parts of two sources, each with how it was read."""


@dataclass(frozen=True, kw_only=True)
class Output:
    path: Path
    blocks: Iterator[Any]
    """A model's outputs, `count` in all, drawn with `seed`."""
    count: int
    seed: int
    plain: bool
    """Whether to ignore how the data's file was spelt."""
    by_class: Iterator[tuple[int, Any]] | None = None
    """In place of `blocks`, where they are of several classes: each with its class's number."""

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


@dataclass(frozen=True, kw_only=True)
class Filling:
    fill: Callable[[Any, Any, Any, Any], Any]
    """As `Model.fill`, on arrays."""
    columns: Sequence[Any] | None
    """Those to fill, if not all."""
    output: Path | None = None


def require_enough(path: Path, count: int) -> None:
    if count < FEWEST_SAMPLES:
        raise InputError(
            f"at least {FEWEST_SAMPLES} samples are needed, but {path} holds {count:,}; draw more"
        )


def spread_over(count: int) -> list[int]:
    """Up to `SAMPLES` rows of a file, in a fixed random order, since the file may be sorted."""
    return random.Random(0).sample(range(count), min(count, SAMPLES))
