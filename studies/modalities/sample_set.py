"""Samples beside their data, with what several views of them share."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from mmd import Model
from mmd.audit.privacy import SAME
from mmd.metrics.neighbours import COPY_ROWS, exact_neighbours
from mmd.metrics.result import VALIDATION_SEED
from mmd.numerics.distances import thin
from studies.data.dataset import Dataset

AUDITED_ROWS = 4_000
FEWEST_IN_A_GROUP = 10


class SampleSet:
    """`samples` and `train` are in the data's own values, and `made` and `points` are coded.

    Samples from a file have no `model`. Among their cells, an unknown category is -1.
    """

    def __init__(self, samples: Tensor, dataset: Dataset, model: Model | None = None) -> None:
        self.model, self.dataset = model, dataset
        self.train, self.points = torch.from_numpy(dataset.train), dataset.points.flatten(1)
        self.shown = self.train if dataset.pooled is None else torch.from_numpy(dataset.pooled)
        """The training rows with only what enough people share, for all views of a table."""
        self.as_given = samples[:AUDITED_ROWS]
        self.samples = known(self.as_given, dataset)
        self.made = self._encode(self.samples)
        self.nearest = exact_neighbours(self.made[:COPY_ROWS], self.points)
        """Each of the first samples' distance to its nearest training row, and that row's index."""

    @classmethod
    def drawn(cls, model: Model, dataset: Dataset) -> "SampleSet":
        return cls(model.sample(AUDITED_ROWS, VALIDATION_SEED), dataset, model)

    @cached_property
    def copies(self) -> Tensor:
        """Which of those samples are real rows, of any split."""
        held_out = map(torch.from_numpy, (self.dataset.validation, self.dataset.test))
        others = [exact_neighbours(self.made[:COPY_ROWS], self._encode(one))[0] for one in held_out]
        return torch.stack([self.nearest[0], *others]).amin(0) < SAME

    @cached_property
    def held_out(self) -> Tensor:
        """The validation rows, coded."""
        return self._encode(torch.from_numpy(self.dataset.validation))

    def fresh_distances(self) -> Tensor:
        return exact_neighbours(thin(self.held_out, COPY_ROWS), self.points)[0]

    def _encode(self, values: Tensor) -> Tensor:
        return self.dataset.coding.encode(values).flatten(1)


def known(samples: Tensor, dataset: Dataset) -> Tensor:
    """With the first category for one that the data lacks, since no coding has a place for that."""
    nominal = torch.tensor([bool(column.categories) for column in dataset.schema.columns])
    return samples.masked_fill(nominal & (samples < 0), 0) if nominal.any() else samples


def leading(ranked: Tensor, least: int) -> Tensor:
    """The first tenth, or enough that their mean is no one person's."""
    return ranked[: max(FEWEST_IN_A_GROUP, least, len(ranked) // 10)]


def rounded(values: Tensor) -> Any:
    """As lists, to four digits."""
    return [rounded(row) for row in values] if values.ndim else float(f"{float(values):.4g}")
