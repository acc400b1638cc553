"""The interface of a model family.

A family has two halves. `ModelFamily` says what can be chosen, and loads no torch, since `--help`
and `status` read it. It names its `Nets`, which are built, trained and sampled.
"""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from mmd.data_spec import DataSpec
from mmd.families.recipe import Recipe

if TYPE_CHECKING:
    from mmd.families.nets import Nets

KERNEL_FIELDS = {"kernel", "bandwidth", "energy_weight"}
STEP_FIELDS = {"activation", "optimiser", "learning_rate", "schedule"}
STEP_FIELDS |= {"batch_size", "batches", "noise_period"}


@dataclass(frozen=True)
class Parameter:
    """The range in which a parameter is searched: of whole numbers if `low` is an `int`."""

    low: float
    high: float
    log: bool = True
    step: float | None = None
    blurs: str = ""
    """The end, `lower` or `upper`, past which the score would gain mostly by blur."""


class ModelFamily(ABC):
    name: str
    """Stored in model files, as their recipe's `space`."""
    nets: str
    """The import path of its `Nets`, as `module:Class`."""
    recipe_type = Recipe
    """A subclass, where the family has fields or limits of its own."""
    recipes: ClassVar[Mapping[Recipe, str]]
    """Each with the note that stands beside its scores."""
    needs: ClassVar[Mapping[str, str]] = {}
    """The structure of data that a recipe needs, by its name, unless any will do."""
    objectives: ClassVar[Mapping[str, str]] = {}
    """A recipe's default objective, by its name, where that is not the data's."""
    takes_generator = True
    """Whether a user's own net, from vectors to vectors, can take the place of its generator."""
    takes_codes = False
    """Whether it can train on all rows of a long table, as `TrainingSet.codes`."""
    capacity = ""
    """The parameter to lower when a model copies. Without one, training is stopped earlier."""

    @abstractmethod
    def is_default(self, data: DataSpec, objective: str) -> bool:
        """Whether `auto` should take the recipe of this family's name, if that suits the data."""

    @abstractmethod
    def settable(self, recipe: Recipe) -> set[str]:
        """The fields that this recipe uses, apart from its widths."""

    @abstractmethod
    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        """It includes the bandwidth and each layer's width."""

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        """What `train` trains, and a study tries first."""
        return recipe

    def cache_key(self, recipe: Recipe) -> Hashable:
        """Recipes with the same key learn the same in their first stage, and can share it."""
        return self.name

    def nets_type(self) -> "type[Nets]":
        nets: type[Nets] = pkgutil.resolve_name(self.nets)
        return nets


def widths(recipe: Recipe, low: int, high: int) -> dict[str, Parameter]:
    return {f"width_{layer + 1}": Parameter(low, high) for layer in range(len(recipe.widths))}
