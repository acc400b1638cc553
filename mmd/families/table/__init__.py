"""The `table` family: clusters of a table's rows, and an MMD net that corrects their noise."""

from collections.abc import Hashable
from dataclasses import replace
from typing import ClassVar

from mmd.data_spec import COLUMNS, DataSpec
from mmd.families.base import KERNEL_FIELDS, STEP_FIELDS, ModelFamily, Parameter, widths
from mmd.families.recipe import Recipe

MOST_CLUSTERS = 4_096
CLUSTER_COORDINATES = 2**17  # Of all clusters together. At this, a model has 17 MB.
TABLE = Recipe(
    name="table",
    space="table",
    kernel="laplacian",
    bandwidth=0.3,
    widths=(96, 96, 96),
    activation="silu",
    latent_size=1,
    learning_rate=1e-3,
    batch_size=400,
    spread=1.1,
)


class TableFamily(ModelFamily):
    name, nets = "table", "mmd.families.table.nets:TableNets"
    recipes: ClassVar = {
        TABLE: "clusters of rows, an MMD net that corrects them, and each column's own shape"
    }
    needs: ClassVar = {"table": COLUMNS}
    capacity = "clusters"

    def is_default(self, data: DataSpec, objective: str) -> bool:
        return True

    def settable(self, recipe: Recipe) -> set[str]:
        return STEP_FIELDS | KERNEL_FIELDS | {"clusters", "spread"}

    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        most = max(2, min(_affordable(data), data.rows // 10))
        return {
            "bandwidth": Parameter(0.1, 1.0),
            **widths(recipe, 48, 192),
            "learning_rate": Parameter(1e-5, 5e-3),
            "spread": Parameter(1.0, 1.5, log=False),
            "clusters": Parameter(max(1, most // 50), most),
        }

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        # A cluster of few rows in many dimensions would keep its samples near those rows.
        clusters = min(recipe.clusters, data.rows // min(max(20, 3 * data.dimensions), 150))
        return replace(recipe, clusters=max(1, min(clusters, _affordable(data))))

    def cache_key(self, recipe: Recipe) -> Hashable:
        return self.name, recipe.clusters


def _affordable(data: DataSpec) -> int:
    return min(MOST_CLUSTERS, CLUSTER_COORDINATES // data.dimensions)
