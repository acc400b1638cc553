"""The net. The embeddings of a row's known cells are summed, and a trunk that all columns share
turns that sum into a hidden state for the column that is asked for.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from mmd.families.columns.heads import FIRST_SPREAD, Categories, Numbers
from mmd.families.recipe import Recipe
from mmd.nets.mlp import MLP
from mmd.nets.parts import Body
from mmd.transforms.levels import APART, Levels

FEW_LEVELS = 16  # Numbers with no more, which is eight values, are taken for categories.


class ColumnNet(nn.Module):
    def __init__(self, recipe: Recipe, levels: Sequence[Levels], body: Body | None) -> None:
        super().__init__()
        width, *inner = recipe.widths
        groups = defaultdict(list)
        for column, own in enumerate(levels):
            kind = Numbers if own.numeric and own.count > FEW_LEVELS else Categories
            groups[kind, max(3, own.count.bit_length() + 1) // 2].append(column)
        self.heads = nn.ModuleList(
            kind(len(own), APART + max(levels[column].count for column in own), width)
            for (kind, _), own in groups.items()
        )
        self.groups = [*zip(cast(list[Categories], self.heads), groups.values(), strict=True)]
        """Each head, with its columns."""
        self.columns = [column for own in groups.values() for column in own]
        self.queries = nn.Parameter(FIRST_SPREAD * torch.randn(len(levels), 1, width))
        self.gains = nn.Parameter(torch.zeros(len(levels), 1, width))
        layers = [[width, *inner, width]] if body else [[width, size, width] for size in inner]
        self.blocks = nn.ModuleList(MLP(sizes, recipe.activation, body) for sizes in layers)

    def forward(self, sums: Tensor, own: slice, keep: Tensor | None = None) -> Tensor:
        """From (G, B, H) sums to hidden states, for these of its `columns`. `keep` is dropout."""
        gains = (1 + self.gains[own]) * (2 / len(self.columns) ** 0.5)
        hidden = torch.addcmul(self.queries[own].to(sums.dtype), sums, gains.to(sums.dtype))
        for index, block in enumerate(cast(list[MLP], self.blocks)):
            inputs = hidden if keep is None else hidden * keep[index].to(sums.dtype)
            hidden = hidden + block.layers(inputs.flatten(0, 1)).view_as(hidden)
        return hidden


class Conditionals:
    """The net as it stands, asked for one column at a time."""

    def __init__(self, net: ColumnNet) -> None:
        self._net, self._parts = net, {}
        for head, columns in net.groups:
            table, weights = head.table(), head.weights()
            for index, column in enumerate(columns):
                self._parts[column] = head, index, table[index], weights[index]

    def embed(self, column: int, levels: Tensor) -> Tensor:
        return self._parts[column][2].index_select(0, levels)

    def given(self, column: int, sums: Tensor) -> Tensor:
        """The (B, L) probabilities of its levels, from the (B, H) sums of known cells."""
        (head, index, _, weights), place = self._parts[column], self._net.columns.index(column)
        outputs = self._net(sums[None], slice(place, place + 1)) @ weights
        return head.probabilities(outputs, slice(index, index + 1))[0]
