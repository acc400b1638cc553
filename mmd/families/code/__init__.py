"""The `code` family: an autoencoder, clustered noise in its codes, and a net that corrects that.

Matching codes follows Li, Swersky and Zemel (2015). Here the codes are standardised and the
decoder learns from noisy ones, so that it turns any point near a code into a plausible row.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from mmd.data_spec import FEW_ROWS, DataSpec
from mmd.families.base import KERNEL_FIELDS, STEP_FIELDS, ModelFamily, Parameter, widths
from mmd.families.recipe import Recipe

DIMENSIONS = 32  # Above this, kernels on raw data see too little, and `auto` turns to codes.
AUTOENCODER_FIELDS = ("latent_size", "code_noise", "error_clip", "decoder_width")
# The KDE score is best with short codes, and fidelity with long ones and clipped errors.
SHARP = {"latent_size": 20, "code_noise": 0.05, "error_clip": 0.125}
STARTS: dict[str, dict[str, Any]] = {
    "texture": SHARP,
    "fidelity": SHARP,
    "both": {"latent_size": 12, "code_noise": 0.05},
}


@dataclass(frozen=True, kw_only=True)
class CodeRecipe(Recipe):
    latent_size: Annotated[int, 1, 128]
    """Each cluster holds a square matrix of this side."""


CODE = CodeRecipe(
    name="code",
    space="code",
    bandwidth=0.2,
    widths=(128, 128, 128),
    activation="silu",
    latent_size=7,
    learning_rate=1e-3,
)
NOTE = "an MMD net on an autoencoder's codes, not a reproduction of the paper's on pixels"


class CodeFamily(ModelFamily):
    name, nets = "code", "mmd.families.code.nets:CodeNets"
    recipe_type, recipes = CodeRecipe, {CODE: NOTE}

    def is_default(self, data: DataSpec, objective: str) -> bool:
        return data.dimensions > DIMENSIONS

    def settable(self, recipe: Recipe) -> set[str]:
        return STEP_FIELDS | KERNEL_FIELDS | {*AUTOENCODER_FIELDS, "clusters"}

    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        sharp = objective in STARTS
        low, high, step = (
            (12, 48, 4) if data.rows < FEW_ROWS else (8, 32, 2) if sharp else (7, 14, 1)
        )
        space = {
            "bandwidth": Parameter(0.12, 0.5),
            **widths(recipe, 48, 320),
            # These two are on a grid so that trials can share an autoencoder.
            "latent_size": Parameter(low, high, log=False, step=step, blurs="lower"),
            "code_noise": Parameter(0.025, 0.125, log=False, step=0.025, blurs="upper"),
            "learning_rate": Parameter(2e-4, 5e-3),
        }
        return space | ({"error_clip": Parameter(0.03, 1.0)} if sharp else {})

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        recipe = replace(recipe, **STARTS.get(objective, {}))
        return replace(recipe, latent_size=24) if data.rows < FEW_ROWS else recipe

    def cache_key(self, recipe: Recipe) -> Hashable:
        return tuple(getattr(recipe, name) for name in AUTOENCODER_FIELDS)
