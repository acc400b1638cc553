"""A model's samples beside its data, with what several views of them share."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mmd import Model
from mmd.metrics import diagnosis
from mmd.metrics.neighbours import COPY_ROWS, exact_neighbours
from mmd.metrics.result import VALIDATION_SEED
from mmd.numerics.distances import thin
from studies.data.dataset import Dataset

FEWEST_IN_A_GROUP = 10
SAME = 1e-5  # A distance that rounding can leave between equal rows.


class SampleSet:
    """`samples` and `train` are in the data's own values, and `made` and `points` are coded."""

    def __init__(self, model: Model, dataset: Dataset) -> None:
        self.model, self.dataset = model, dataset
        self.train, self.points = torch.from_numpy(dataset.train), dataset.points.flatten(1)
        self.shown = self.train if dataset.pooled is None else torch.from_numpy(dataset.pooled)
        """The training rows with only what enough people share, for all views of a table."""
        self.samples = model.sample(diagnosis.ROWS, VALIDATION_SEED)
        self.made = self._encode(self.samples)
        self.nearest = exact_neighbours(self.made[:COPY_ROWS], self.points)
        """Each of the first samples' distance to its nearest training row, and that row's index."""

    @cached_property
    def copies(self) -> Tensor:
        """Which of those samples are real rows, of any split."""
        held_out = map(torch.from_numpy, (self.dataset.validation, self.dataset.test))
        others = [exact_neighbours(self.made[:COPY_ROWS], self._encode(one))[0] for one in held_out]
        return torch.stack([self.nearest[0], *others]).amin(0) < SAME

    def fresh_distances(self) -> Tensor:
        rows = thin(torch.from_numpy(self.dataset.validation), COPY_ROWS)
        return exact_neighbours(self._encode(rows), self.points)[0]

    def _encode(self, values: Tensor) -> Tensor:
        return self.dataset.coding.encode(values).flatten(1)


def leading(ranked: Tensor, least: int) -> Tensor:
    """The first tenth, or enough that their mean is no one person's."""
    return ranked[: max(FEWEST_IN_A_GROUP, least, len(ranked) // 10)]


def rounded(values: Tensor) -> Any:
    """As lists, to four digits."""
    return [rounded(row) for row in values] if values.ndim else float(f"{float(values):.4g}")
