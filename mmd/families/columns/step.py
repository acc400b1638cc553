"""The step that trains all of a table's conditionals in one pass."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmd.discrepancy.estimators import Terms
from mmd.discrepancy.kernels import Kernel
from mmd.families.columns import ColumnsRecipe
from mmd.families.columns.heads import Categories
from mmd.families.columns.net import ColumnNet
from mmd.training.loop import DivergedError, Stream
from mmd.training.stages import GeneratorStep
from mmd.training.training_set import TrainingSet


class ColumnsStep(GeneratorStep):
    """`codes` are the (N, C) training cells, and `levels` each column's level for each code.

    `order` is the usual order of the columns.
    """

    compilable = False

    def __init__(
        self,
        net: ColumnNet,
        recipe: ColumnsRecipe,
        kernel: Kernel,
        codes: Tensor,
        levels: Sequence[Tensor],
        order: Sequence[int],
        data: TrainingSet,
        seed: int,
    ) -> None:
        super().__init__(
            net,
            data,
            seed,
            learning_rate=recipe.learning_rate,
            optimiser=recipe.optimiser,
            schedule=recipe.schedule,
            weight_decay=recipe.weight_decay,
        )
        self._net, self._recipe, self._kernel = net, recipe, kernel
        self._codes, self._columns = codes, torch.tensor(net.columns, device=data.device)
        self._levels = nn.utils.rnn.pad_sequence([levels[c] for c in net.columns], batch_first=True)
        self._ranks = torch.tensor([*map(order.index, net.columns)], device=data.device)
        self._counts = [len(columns) for _, columns in net.groups]
        sizes = torch.tensor([head.size for head, columns in net.groups for _ in columns])
        self._offsets = (sizes.cumsum(0) - sizes)[:, None].to(data.device)

    def aim(self, targets: Tensor, median: float) -> None:
        for head, _ in self._net.groups:
            head.aim(self._kernel)

    def prepare(self, step: int) -> None:
        self.draw(Stream.BATCHES, step)

    def draws(self) -> tuple[Tensor, ...]:
        """A minibatch, each column's place in this step's order, and the dropout's factors."""
        recipe, (count, columns) = self._recipe, self._codes.shape
        random: dict[str, Any] = {
            "generator": self.random[Stream.BATCHES],
            "device": self.data.device,
        }
        rows = torch.randint(count, (recipe.batch_size,), **random)
        keys = torch.rand(columns + 1, **random)
        order = torch.where(keys[0] < recipe.shuffling, keys[1:], self._ranks)
        shape = len(self._net.blocks), recipe.batch_size, recipe.widths[0]
        keep = (torch.rand(shape, **random) >= recipe.dropout) / (1 - recipe.dropout)
        codes = self._codes.index_select(0, rows).T.index_select(0, self._columns)
        return self._levels.gather(1, codes.long()), order, keep

    def forward(self, levels: Tensor, order: Tensor, keep: Tensor) -> tuple[Tensor, Tensor]:
        weight = self._recipe.kernel_weight
        parts = self._outputs(levels, order, keep)
        with self.autocast:
            cost = torch.stack(
                [head.cost(outputs, own, weight) for head, outputs, own in parts]
            ).sum()
        return cost, torch.full_like(cost, 1 / levels.shape[1])

    @torch.no_grad()
    def latest_terms(self) -> Terms:
        """Of the MMD² between a column's draws and its true cell, in the mean over all cells."""
        parts = self._outputs(self.latest[1], self._ranks, None)
        pairs = (head.terms(outputs.float(), own) for head, outputs, own in parts)
        across, within = (torch.cat(side).mean().item() for side in zip(*pairs, strict=True))
        if not math.isfinite(across + within):
            raise DivergedError(f"the samples were no longer finite at step {self.steps:,}")
        return Terms(attraction=2 * across, entropy=-within, data_entropy=-1.0)

    def _outputs(
        self, levels: Tensor, order: Tensor, keep: Tensor | None
    ) -> list[tuple[Categories, Tensor, Tensor]]:
        """Each head, with its outputs and its true levels."""
        heads = [head for head, _ in self._net.groups]
        table, weights = (
            torch.cat([head.table().flatten(0, 1) for head in heads]),
            [head.weights() for head in heads],
        )
        cells = nn.functional.embedding(levels + self._offsets, table)
        with self.autocast:
            sums = (order < order[:, None]).float() @ cells.flatten(1)
            hidden = self._net(sums.view_as(cells), slice(None), keep).split(self._counts)
            outputs = [own @ weight for own, weight in zip(hidden, weights, strict=True)]
        return [*zip(heads, outputs, levels.split(self._counts), strict=True)]
