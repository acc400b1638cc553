"""The `columns` family: a table's cells are drawn in turn, each given those before it."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

from mmd.data_spec import COLUMNS, FEW_ROWS, DataSpec
from mmd.families.base import KERNEL_FIELDS, ModelFamily, Parameter, widths
from mmd.families.recipe import Recipe

# The weight decay and the dropout are these over the rows, so that no short table is memorised.
DECAY_ROWS, DROPOUT_ROWS = 1_500, 500
WIDE = 60  # Dimensions, past which a row teaches more: minibatches and the decay are smaller.


@dataclass(frozen=True, kw_only=True)
class ColumnsRecipe(Recipe):
    levels: Annotated[int, 4, 1_024] = 128
    """The most ranges that a column of numbers is cut into."""
    weight_decay: Annotated[float, 0, 100] = 0.1
    dropout: Annotated[float, 0, 0.9] = 0.05
    shuffling: Annotated[float, 0, 1] = 0.25
    """The share of steps with the columns in a random order, which conditions and filling need."""
    kernel_weight: Annotated[float, 0, 100] = 1.0
    """Of the kernel score beside the categories' log score. At 0, numbers' heads stay untrained."""


RECIPE = ColumnsRecipe(
    name="columns",
    space="columns",
    kernel="laplacian",
    bandwidth=0.05,
    widths=(96, 96, 96),
    activation="silu",
    latent_size=1,
    learning_rate=8e-3,
    batch_size=128,
)


class ColumnsFamily(ModelFamily):
    name, nets = "columns", "mmd.families.columns.nets:ColumnsNets"
    recipe_type, takes_codes = ColumnsRecipe, True
    recipes: ClassVar = {RECIPE: "an MMD net that draws each column given the earlier ones"}
    needs: ClassVar = {"columns": COLUMNS}

    def is_default(self, data: DataSpec, objective: str) -> bool:
        """Clusters do better in short tables of numbers, and in a plane or a space."""
        return data.rows >= FEW_ROWS and data.dimensions > 3

    def settable(self, recipe: Recipe) -> set[str]:
        step = {"activation", "optimiser", "learning_rate", "schedule", "batch_size"}
        return step | KERNEL_FIELDS | {*ColumnsRecipe.__annotations__}

    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        decay = _decay(data)
        return {
            "bandwidth": Parameter(0.02, 0.2),
            **widths(recipe, 64, 192),
            "learning_rate": Parameter(3e-3, 2e-2),
            "weight_decay": Parameter(decay / 4, decay * 3),
            "dropout": Parameter(0.0, 0.4, log=False),
        }

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        changes: dict[str, Any] = {
            "weight_decay": _decay(data),
            "dropout": round(min(0.3, DROPOUT_ROWS / data.rows), 2),
        }
        return replace(recipe, batch_size=64 if data.dimensions > 2 * WIDE else 128, **changes)


def _decay(data: DataSpec) -> float:
    return float(
        f"{min(max(DECAY_ROWS / data.rows * min(1, WIDE / data.dimensions), 0.01), 5):.2g}"
    )
