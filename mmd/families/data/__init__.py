"""The `data` family: one net makes the points, which meet the data as they are or by a critic."""

from dataclasses import replace
from typing import ClassVar

from mmd.data_spec import PIXELS, DataSpec
from mmd.families.base import KERNEL_FIELDS, STEP_FIELDS, ModelFamily, Parameter, widths
from mmd.families.recipe import Recipe

PAPER = Recipe(
    name="paper",
    bandwidth=0.5,
    widths=(1000, 600, 1000),
    activation="sigmoid",
    latent_size=10,
    optimiser="rmsprop",
    learning_rate=1e-3,
    schedule="constant",
    batches="fixed",
    noise_period=300,
)
PLAIN = Recipe(
    name="plain",
    kernel="laplacian",
    bandwidth=0.4,
    widths=(256, 256, 256),
    activation="relu",
    latent_size=10,
    learning_rate=1e-2,
    batch_size=256,
)
DATA = replace(
    PLAIN,
    name="data",
    kernel="rbf",
    bandwidth=0.12,
    gradient="normalised",
    widths=(384, 384, 384),
    activation="silu",
    latent_size=11,
    learning_rate=4e-3,
    batch_size=384,
)
FEW_VALUES = 32
BLURRING = 0.7  # A repulsion for the paper's score, which on images rewards blur.
EDGES = replace(PLAIN, name="edges", critic="edges")
LEARNED = replace(
    PLAIN,
    name="learned",
    critic="learned",
    optimiser="gentle_adam",
    learning_rate=6e-3,
    batch_size=192,
    raw_weight=2.0,
    critic_rate=3e-4,
    critic_steps=1,
    critic_noise=1.0,
)
GAN = replace(
    PLAIN,
    name="gan",
    critic="discriminator",
    optimiser="gentle_adam",
    learning_rate=3e-3,
    batch_size=128,
    critic_noise=0.7,
)
CRITIC_FIELDS = {"critic_width", "critic_rate", "critic_steps", "critic_noise", "warm_iterations"}
FIELDS = {
    "none": KERNEL_FIELDS,
    "edges": KERNEL_FIELDS | {"raw_weight"},
    "learned": KERNEL_FIELDS | CRITIC_FIELDS | {"raw_weight"},
    "discriminator": CRITIC_FIELDS,
}

NET = {**widths(DATA, 64, 768), "latent_size": Parameter(3, 32)}
RAW = {"bandwidth": Parameter(0.1, 1.0), **NET, "learning_rate": Parameter(1e-3, 4e-2)}
FEATURES = RAW | {"raw_weight": Parameter(0.2, 4.0)}
CRITIC_NOISE = {"critic_noise": Parameter(0.0, 1.2, log=False)}
SEARCH_SPACES = {
    "paper": {
        "bandwidth": Parameter(0.15, 1.5),
        **widths(PAPER, 64, 1_500),
        "latent_size": Parameter(4, 100),
        "learning_rate": Parameter(2e-4, 2e-2),
    },
    "data": {
        "bandwidth": Parameter(0.07, 0.4),
        **widths(DATA, 128, 640),
        "latent_size": Parameter(6, 32),
        "learning_rate": Parameter(2e-3, 1.2e-2),
        "repulsion": Parameter(0.5, 1.05, log=False, blurs="lower"),
    },
    "plain": RAW,
    "edges": FEATURES,
    "learned": FEATURES | {"critic_rate": Parameter(1e-5, 3e-3), **CRITIC_NOISE},
    "gan": {
        **NET,
        "learning_rate": Parameter(1e-4, 1e-2),
        "critic_width": Parameter(64, 512),
        "critic_rate": Parameter(1e-4, 1e-2),
        **CRITIC_NOISE,
    },
}


class DataFamily(ModelFamily):
    name, nets = "data", "mmd.families.data.nets:DataNets"
    recipes: ClassVar = {
        PAPER: "the paper's sigmoid MMD net on raw data, trained by its Algorithm 1",
        DATA: "an MMD net on raw data, trained by a normalised gradient and not as in the paper",
        PLAIN: "an MMD net on raw data, trained by the paper's gradient but with our settings",
        EDGES: "an MMD net whose kernel sees an image's edges, and so tolerates small shifts",
        LEARNED: "an MMD net whose kernel sees the features of a net that is trained against it",
        GAN: "an adversarial net, as the baseline, and not an MMD net",
    }
    needs: ClassVar = {"edges": PIXELS}
    objectives: ClassVar = {"paper": "kde"}

    def is_default(self, data: DataSpec, objective: str) -> bool:
        return True

    def settable(self, recipe: Recipe) -> set[str]:
        own = {"gradient", "repulsion"} if recipe.name == DATA.name else set()
        return STEP_FIELDS | FIELDS[recipe.critic] | {"latent_size", *own}

    def search_space(self, recipe: Recipe, data: DataSpec, objective: str) -> dict[str, Parameter]:
        as_plain = recipe.name == DATA.name and recipe.gradient == "plain"
        return RAW if as_plain else SEARCH_SPACES[recipe.name]

    def start(self, recipe: Recipe, data: DataSpec, objective: str) -> Recipe:
        if recipe.gradient == "plain":
            return recipe
        if data.dimensions <= FEW_VALUES:  # Modes lie far apart, and a narrow kernel skews shares.
            recipe = replace(recipe, bandwidth=0.25)
        blurs = (data.structure, objective) == (PIXELS, "kde")
        return replace(recipe, repulsion=BLURRING) if blurs else recipe
