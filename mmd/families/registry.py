"""Every model family, and all of their recipes."""

from collections.abc import Collection

from mmd.data_spec import DataSpec
from mmd.families.base import ModelFamily
from mmd.families.code import CodeFamily
from mmd.families.columns import ColumnsFamily
from mmd.families.convolutional import ConvolutionalFamily
from mmd.families.data import DataFamily
from mmd.families.recipe import Recipe
from mmd.families.table import TableFamily

FAMILIES = {
    one.name: one
    for one in (DataFamily(), CodeFamily(), TableFamily(), ColumnsFamily(), ConvolutionalFamily())
}
"""`auto` takes the last that is a default for the data."""
RECIPES = {recipe.name: recipe for one in FAMILIES.values() for recipe in one.recipes}
RECIPE_NOTES = {r.name: note for one in FAMILIES.values() for r, note in one.recipes.items()}


def family_named(name: str) -> ModelFamily:
    if name not in FAMILIES:
        raise ValueError(f"space must be one of {', '.join(FAMILIES)}, got {name!r}")
    return FAMILIES[name]


def family_of(recipe: Recipe) -> ModelFamily:
    return family_named(recipe.space)


def choose_recipe(
    name: str,
    data: DataSpec,
    named: Collection[str] = (),
    objective: str = "kde",
    own_generator: bool = False,
) -> Recipe:
    """A recipe by name. `auto` does best on such data, among those with the `named` parameters."""

    def need(name: str) -> str:
        return family_of(RECIPES[name]).needs.get(name, data.structure)

    able = [one for one in FAMILIES.values() if one.takes_generator or not own_generator]
    if name == "auto":
        defaults = [one.name for one in able if one.is_default(data, objective)]
        suited = [RECIPES[one] for one in reversed(defaults) if need(one) == data.structure]
        fields = {one for one in named if not one.startswith("width_")}
        name = next(
            (one for one in suited if fields <= family_of(one).settable(one)), suited[0]
        ).name
    if name not in RECIPES:
        raise ValueError(f"unknown recipe {name!r}; choose from auto, {', '.join(RECIPES)}")
    if need(name) != data.structure:
        raise ValueError(f"the {name} recipe is for {need(name)}; choose auto")
    if family_of(RECIPES[name]) not in able:
        raise ValueError(f"the {name} recipe cannot take your own generator; choose auto")
    return RECIPES[name]
