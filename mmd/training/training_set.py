"""The training data on its device, with all that many trials can share."""

import copy
from collections.abc import Hashable
from functools import cached_property

import torch
from cachetools import LRUCache
from torch import Tensor

from mmd.disclosure import Disclosure
from mmd.nets.mlp import seeded
from mmd.numerics.devices import probe_precision
from mmd.numerics.distances import as_points, median_distance, thin
from mmd.training.timing import StepTimes
from mmd.transforms.base import Transform
from mmd.transforms.classes import Classes

COMPONENTS = 64
COMPONENT_ROWS = 5_000
AXES = 128
STATES_KEPT = 16
ELEMENTS_KEPT = 2**26

Key = tuple[Hashable, ...]
"""Of a shared state. Its first part is the family's `cache_key` for the recipe."""


class TrainingSet:
    """Data of shape (N, ...). `precision` is that of large nets' matmuls; a probe picks it.

    `coding` turns the data into points, if it is not points already; give `points` if it has done
    so. `labels` number the rows' classes from 0, and `label_column` is a table's column that holds
    them too. `disclosure` says whose the rows are, so that no cluster stands for too few people.
    `codes` are all rows of a long table, of which `data` is a part, as `Levels.finest` has them.

    Raises:
        ValueError: If a value is not finite, all rows are the same, or a class has no row.
    """

    def __init__(
        self,
        data: Tensor,
        device: torch.device | str = "cpu",
        precision: torch.dtype | None = None,
        *,
        coding: Transform | None = None,
        points: Tensor | None = None,
        labels: Tensor | None = None,
        label_column: int | None = None,
        disclosure: Disclosure | None = None,
        codes: Tensor | None = None,
    ) -> None:
        self.disclosure = disclosure or Disclosure.unprotected(len(data))
        self.device = torch.device(device)
        self.values, self.coding = data, copy.deepcopy(coding or Transform())
        data = self.coding.encode(data) if points is None else points
        self.coding.to(self.device)
        self.shape = tuple(data.shape[1:])
        self.classes = None if labels is None else Classes.fit(labels, label_column)
        self.labels = None if labels is None else labels.to(self.device)
        self.codes = None if codes is None else codes.to(self.device)
        self.precision = precision or probe_precision(self.device)
        self.points = as_points(data, "the data").detach().to(self.device, torch.float32)
        self.median = median_distance(self.points)
        self.low, self.high = self.points.amin(0), self.points.amax(0)
        self.mean = self.points.mean(0)
        self.shared: LRUCache[Key, dict[str, Tensor]] = LRUCache(ELEMENTS_KEPT, _room)
        """Autoencoders and clusters, for later trials."""
        self.step_times: dict[Hashable, StepTimes] = {}

    @cached_property
    def components(self) -> Tensor:
        """Each row's leading principal components, half whitened: the encoders' input.

        A short code draws on little else, and an encoder that starts from them is smaller and
        better conditioned than one that starts from raw columns.
        """
        spreads, axes = self._leading(COMPONENTS)
        components = self._along(axes / spreads.clamp_min(1e-3 * spreads[0]).sqrt())
        return components / components.std()

    @cached_property
    def principal(self) -> tuple[Tensor, Tensor]:
        """Up to `AXES` principal axes, (D, K) and of length 1, and each row's place along them."""
        axes = self._leading(AXES)[1].to(self.device)
        return axes, self._along(axes)

    def _leading(self, count: int) -> tuple[Tensor, Tensor]:
        rows = (thin(self.points, COMPONENT_ROWS) - self.mean).div_(self.median).cpu()
        with seeded(0):
            _, spreads, axes = torch.svd_lowrank(rows, q=min(count, *rows.shape), niter=3)
        return spreads, axes

    def _along(self, axes: Tensor) -> Tensor:
        blocks, axes = self.points.split(COMPONENT_ROWS), axes.to(self.device)
        return torch.cat([(block - self.mean) @ axes for block in blocks])


def _room(state: dict[str, Tensor]) -> int:
    elements = sum(tensor.numel() for tensor in state.values())
    return min(max(elements, ELEMENTS_KEPT // STATES_KEPT), ELEMENTS_KEPT)
