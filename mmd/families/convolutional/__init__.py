"""The `convolutional` family: one MMD net sketches an image, and another adds the detail."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

from mmd.data_spec import FEW_ROWS, PIXELS, DataSpec
from mmd.families.base import KERNEL_FIELDS, ModelFamily, Parameter, widths
from mmd.families.recipe import Rate, Recipe

SKETCH_FIELDS = (
    "latent_size",
    "clusters",
    "decoder_width",
    "decoder_rate",
    "kernel",
    "energy_weight",
)
LARGE = 8_000  # Values in an image, past which the net has a further level and a smaller batch.
CLUSTER_ROWS = 40
LONGEST_CODE = 96  # That is searched for a decoder.
MANY_ROWS, WIDE_DECODER = 20_000, 384
LONG_TRAINED_SPREAD = 0.95  # On so many rows, a decoder comes to draw a little too widely.
RESTRAINTS = {"decoder": 2.0, "linear": 0.4}  # A decoder's sketch leaves little to add.
# Below this share of black or white pixels, images are photos. A decoder's sketch of one is no
# better than the axes', so all the time goes to the detail.
DRAWN, LINEAR_SIZE = 0.25, 128


@dataclass(frozen=True, kw_only=True)
class ConvolutionalRecipe(Recipe):
    latent_size: Annotated[int, 1, 128]
    """The principal components that make a code."""
    sketch: Literal["decoder", "linear"] = "decoder"
    """What draws a code: a net that learns to, or the principal axes alone."""
    decoder_rate: Rate = 2e-3
    """That net's learning rate."""
    restraint: Annotated[float, 0, 100] = RESTRAINTS["decoder"]
    """How strongly an image is held to its sketch, beside the kernel's gradient."""


RECIPE = ConvolutionalRecipe(
    name="convolutional",
    space="convolutional",
    bandwidth=0.15,
    widths=(32, 64),
    activation="relu",
    latent_size=64,
    learning_rate=4e-3,
    batch_size=16,
)
NOTE = "a convolutional MMD net that adds detail to sketches, trained by kernels on patches"


class ConvolutionalFamily(ModelFamily):
    name, nets = "convolutional", "mmd.families.convolutional.nets:ConvolutionalNets"
    recipe_type, recipes = ConvolutionalRecipe, {RECIPE: NOTE}
    needs: ClassVar = {"convolutional": PIXELS}
    takes_generator = False

    def is_default(self, data: DataSpec, objective: str) -> bool:
        """It draws real detail, which the paper's score punishes."""
        return objective == "texture"

    def settable(self, recipe: Recipe) -> set[str]:
        step = {"activation", "optimiser", "learning_rate", "schedule", "batch_size"}
        return step | KERNEL_FIELDS | {*SKETCH_FIELDS, "sketch", "spread", "repulsion", "restraint"}

    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        """Without `spread` and `repulsion`. Any Parzen score gains a little from less variety."""
        assert isinstance(recipe, ConvolutionalRecipe)
        restraint = RESTRAINTS[recipe.sketch]
        space = {
            "bandwidth": Parameter(0.1, 0.25),
            **widths(recipe, 24, 96),
            "learning_rate": Parameter(1.5e-3, 8e-3),
            "restraint": Parameter(restraint / 2, restraint * 2),
        }
        # On many rows, a trial ends long before the decoder has learned, and picks a hasty one.
        if recipe.sketch == "decoder" and data.rows < MANY_ROWS:
            longest = max(2, min(data.dimensions, LONGEST_CODE))
            space["latent_size"] = Parameter(max(1, longest // 8), longest)
            space["decoder_rate"] = Parameter(1.5e-3, 8e-3)
        return space

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        clusters = max(1, min(recipe.clusters, data.rows // CLUSTER_ROWS))
        if (photos := data.at_bounds < DRAWN) and isinstance(recipe, ConvolutionalRecipe):
            restraint = RESTRAINTS["linear"]
            recipe = replace(recipe, sketch="linear", latent_size=LINEAR_SIZE, restraint=restraint)
        size = min(recipe.latent_size // (2 if data.rows < FEW_ROWS else 1), data.dimensions)
        recipe = replace(recipe, clusters=clusters, latent_size=size)
        if data.rows >= MANY_ROWS:
            spread = 1.0 if photos else LONG_TRAINED_SPREAD
            recipe = replace(recipe, decoder_width=WIDE_DECODER, spread=spread)
        large = data.dimensions > LARGE
        return replace(recipe, widths=(24, 48, 64), batch_size=8) if large else recipe

    def cache_key(self, recipe: Recipe) -> Hashable:
        return tuple(getattr(recipe, name) for name in SKETCH_FIELDS)
