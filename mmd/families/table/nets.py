"""Noise from clusters of rows, which are fitted once, plus an MLP's correction."""

from mmd.families.generator_step import MMDStep
from mmd.families.nets import Nets
from mmd.families.table import TableFamily
from mmd.nets.low_rank_noise import LowRankClusteredNoise
from mmd.nets.mlp import ResidualMLP
from mmd.training.stages import GeneratorStep, Stage
from mmd.training.training_set import TrainingSet


class TableNets(Nets):
    generator: ResidualMLP
    stratified, block_rows = True, 500

    def build(self, dimensions: int, classes: int) -> None:
        recipe, sizes = self.recipe, [dimensions, *self.recipe.widths, dimensions]
        noise = LowRankClusteredNoise(max(recipe.clusters, classes), dimensions, recipe.spread)
        self.generator = ResidualMLP(sizes, recipe.activation, noise, self.parts.generator)
        self.noise_size = noise.input_size

    def stages(self, data: TrainingSet, seed: int) -> tuple[Stage, GeneratorStep]:
        noise, key = self.generator.noise, (TableFamily().cache_key(self.recipe),)
        noise.fit_once(data.shared, key, data.points, data.labels, data.disclosure)
        return Stage(data), MMDStep(self, data, seed, decay=True)
