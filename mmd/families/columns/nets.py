"""A table's rows, drawn a column at a time. Any cells may be given, and those come first."""

import math
from collections.abc import Mapping
from typing import cast

import torch
from torch import Tensor, nn

from mmd.families.columns import ColumnsRecipe
from mmd.families.columns.net import ColumnNet, Conditionals
from mmd.families.columns.step import ColumnsStep
from mmd.families.generator_step import kernel_of
from mmd.families.nets import Nets
from mmd.training.stages import GeneratorStep, Stage
from mmd.training.training_set import TrainingSet
from mmd.transforms.columns import OneHotColumn
from mmd.transforms.conditions import Conditions
from mmd.transforms.levels import Levels, Options
from mmd.transforms.table import TableTransform

BLOCK_ROWS = 2_000
# Conditions that meet this much less often than they would by chance are taken never to.
NEVER_TOGETHER = 1e-3


class ColumnsNets(Nets):
    """It makes cells, not points. Each takes one column of the noise."""

    generator: ColumnNet
    recipe: ColumnsRecipe
    calibrated, draws_conditions = False, True

    def build(self, dimensions: int, classes: int) -> None:
        if not isinstance(self.coding, TableTransform):
            raise ValueError("the columns recipe needs a table's coding; choose another")
        columns, self._width = self.coding.margins, len(self.coding.margins)
        self._label = self.classes.column if self.classes else None
        if (
            self.classes and self._label is None
        ):  # An array's class is a column that is not given out.
            self.class_column = OneHotColumn(classes)
            self.class_column.shares.fill_(1 / classes)
            columns, self._label = [*columns, self.class_column], self._width
        self.levels = cast(
            list[Levels], nn.ModuleList(Levels(one, self.recipe.levels) for one in columns)
        )
        self.generator = ColumnNet(self.recipe, self.levels, self.parts.generator)
        self._order = sorted(
            range(len(columns)), key=lambda c: (c != self._label, self.levels[c].variety)
        )
        self.noise_size = self._width + bool(classes)

    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        rows = len(data.values if data.codes is None else data.codes)
        for head, columns in self.generator.groups:
            for index, column in enumerate(columns):
                head.fit(index, self.levels[column].fit(), rows)
        kernel = kernel_of(self.recipe, self.parts, 1.0)
        step = ColumnsStep(
            self.generator, self.recipe, kernel, *self._codes(data), self._order, data, seed
        )
        return Stage(data), step

    def forward(self, noise: Tensor) -> Tensor:
        return self._draw(Conditionals(self.generator), noise, {})

    def as_values(self, points: Tensor) -> Tensor:
        return points

    def sample(self, noise: Tensor, where: Conditions) -> Tensor:
        options = {column: self.levels[column].options(one) for column, one in where.items()}
        options.pop(-1 if self._label is None else self._label, None)  # The noise picks the class.
        if not all(len(one.levels) for one in options.values()):
            return noise.new_zeros(0, self._width, dtype=torch.float64)
        net = Conditionals(self.generator)
        blocks = noise.tensor_split(-(-len(noise) // BLOCK_ROWS))
        return torch.cat([self._draw(net, block, options) for block in blocks])

    def fill(
        self, cells: Tensor, known: Tensor, wanted: Tensor, gaps: Tensor, noise: Tensor | None
    ) -> Tensor:
        net, filled = Conditionals(self.generator), cells.clone()
        sums = cells.new_zeros(len(cells), self.recipe.widths[0], dtype=torch.float32)
        for column in range(self._width):
            levels = self.levels[column].encode(cells[:, column].where(known[:, column], 0))
            sums += net.embed(column, levels) * known[:, column, None]
        for column in self._order:
            if column >= self._width or not len(rows := wanted[:, column].nonzero()[:, 0]):
                continue
            own = self.levels[column]
            possible = (own.shares > 0) & ~(own.middles().isnan() | (own.middles() == gaps[column]))
            if not possible.any():
                continue
            chances = (net.given(column, sums[rows])[:, : len(possible)] + 1e-30) * possible
            if noise is not None:
                levels, within = _pick(chances, torch.special.ndtr(noise[rows, column]))
                filled[rows, column] = own.decode(levels, within)
                sums[rows] += net.embed(column, levels)
            elif own.numeric:
                mean = chances.double() @ own.middles().nan_to_num() / chances.sum(1)
                filled[rows, column] = own.line.on_grid(mean)
            else:
                filled[rows, column] = own.middles()[chances.argmax(1)]
        return filled

    def _codes(self, data: TrainingSet) -> tuple[Tensor, list[Tensor]]:
        """The (N, C) training cells, and for each column the level of each of its codes."""
        if data.codes is not None:
            pairs = zip(self.levels, cast(TableTransform, self.coding).margins, strict=True)
            return data.codes, [own.of_finest(Levels.finest(column)) for own, column in pairs]
        cells = [*data.values.to(data.device).T, *([] if data.labels is None else [data.labels])]
        codes = [own.encode(one).short() for own, one in zip(self.levels, cells, strict=False)]
        same = [torch.arange(len(own.shares), device=data.device) for own in self.levels]
        return torch.stack(codes, 1), same

    def _draw(self, net: Conditionals, noise: Tensor, options: Mapping[int, Options]) -> Tensor:
        uniform, cells = torch.special.ndtr(noise), {}
        sums = noise.new_zeros(noise.shape[0], self.recipe.widths[0])
        for column in sorted(self._order, key=lambda c: (c != self._label, c not in options)):
            own = self.levels[column]
            if column == self._label and self.classes is not None:
                cells[column] = self.classes(noise).double()
                levels = own.encode(cells[column])
            elif (left := options.get(column)) is None:
                chances = net.given(column, sums)[:, : len(own.shares)]
                cells[column] = own.decode(*(picked := _pick(chances, uniform[:, column])))
                levels = picked[0]
            else:
                # Earlier cells are drawn again from among themselves, by how well each suits.
                chances = net.given(column, sums)[:, left.levels] * left.weights.float()
                suiting = chances.sum(1)
                if not suiting.mean() > NEVER_TOGETHER * (own.shares[left.levels] @ left.weights):
                    return noise.new_zeros(0, self._width, dtype=torch.float64)
                rows = _resample(suiting, uniform[:, column])
                cells, sums = {key: one[rows] for key, one in cells.items()}, sums[rows]
                picks, within = _pick(chances[rows], uniform[:, column])
                levels, within = (
                    left.levels[picks],
                    left.starts[picks] + within * left.weights[picks],
                )
                cells[column] = (
                    own.decode(levels, within) if left.values is None else left.values[picks]
                )
            sums = sums + net.embed(column, levels)
        values = torch.stack([cells[column] for column in range(self._width)], 1)
        return torch.where(sums.sum(1, keepdim=True).isfinite(), values, math.inf)


def _pick(chances: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """An index for each row, by its share of the row's sum, and where in that share it fell."""
    passed = chances.cumsum(1)
    mark = uniform[:, None].clamp(1e-7, 1 - 1e-6) * passed[:, -1:]
    picks = torch.searchsorted(passed, mark).clamp_max(chances.shape[1] - 1)
    return picks[:, 0], (1 - (passed.gather(1, picks) - mark) / chances.gather(1, picks))[
        :, 0
    ].nan_to_num()


def _resample(weights: Tensor, uniform: Tensor) -> Tensor:
    """Systematic resampling, shuffled, so that any part of the result is a fair sample."""
    passed, count = weights.double().cumsum(0), len(weights)
    marks = (torch.arange(count, device=weights.device) + uniform[0]) / count * passed[-1]
    return torch.searchsorted(passed, marks).clamp_max(count - 1)[uniform.roll(1).argsort()]
