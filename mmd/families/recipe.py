"""A recipe says what trains and how. The named ones are the starting points of a search."""

import math
from dataclasses import dataclass

from mmd.discrepancy.kernels import KERNELS, Energy, Kernel, Mixture
from mmd.nets.mlp import ACTIVATIONS
from mmd.nets.parts import OURS, Parts

MAX_SIZE = 16_384  # Of a layer or a batch.
MAX_CODE_SIZE = 128  # Each cluster holds a square matrix of this side.
CRITICS = ("none", "edges", "learned", "discriminator")
CODE_DIMENSIONS = 32  # Above this, kernels on raw data see too little, and `auto` turns to codes.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    space: str = "data"
    """Where samples and data are compared: `data`, an autoencoder's `code`, or a `table`."""

    critic: str = "none"
    """What stands between the data's own space and the cost: one of `CRITICS`."""

    kernel: str = "rbf"
    bandwidth: float
    """As a multiple of the median distance in that space."""
    energy_weight: float = 0.0
    """Of an added energy kernel, which pulls back samples that a narrow kernel loses."""

    widths: tuple[int, ...]
    activation: str
    latent_size: int
    """Dimensions of the noise and, where there are codes, of the codes."""

    optimiser: str = "adam"
    learning_rate: float
    schedule: str = "anneal"
    batch_size: int = 500
    batches: str = "random"
    """`random` draws every minibatch anew; `fixed` divides the data once and cycles through it."""
    noise_period: int = 1
    """Iterations between two draws of the noise: the paper's r."""

    clusters: int = 1_024
    """The most Gaussians in the noise from which codes or a table's rows are made."""
    spread: float = 1.0
    """By how much a table's clusters are widened."""
    code_noise: float = 0.125
    """The standard deviation of the noise on the standardised codes while the decoder learns."""
    error_clip: float = 1.0
    """The share of a column's range past which the decoder's error counts no more. Low is sharp."""
    decoder_width: int = 256

    raw_weight: float = 1.0
    """Of the raw data, which the kernel sees beside its features."""
    critic_width: int = 256
    critic_rate: float = 1e-3
    critic_steps: int = 2
    """For each of the generator's."""
    critic_noise: float = 0.0
    """Added to all that the critic sees, as a multiple of the median distance."""
    warm_iterations: int = 0
    """As an MMD net, before a discriminator takes over."""

    def __post_init__(self) -> None:
        choices = {
            "space": ("data", "code", "table"),
            "critic": CRITICS,
            "kernel": KERNELS,
            "activation": ACTIVATIONS,
            "optimiser": ("adam", "gentle_adam", "rmsprop", "sgd"),
            "schedule": ("anneal", "constant"),
            "batches": ("random", "fixed"),
        }
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")
        limits: dict[str, tuple[float, float]] = {
            "bandwidth": (1e-4, 1e4),
            "energy_weight": (0, 1e4),
            "latent_size": (1, MAX_SIZE),
            "learning_rate": (1e-12, 1e12),
            "batch_size": (2, MAX_SIZE),
            "noise_period": (1, math.inf),
            "clusters": (1, MAX_SIZE),
            "spread": (0.1, 10),
            "code_noise": (0, 100),
            "error_clip": (1e-3, 1),
            "decoder_width": (2, MAX_SIZE),
            "raw_weight": (0, 100),
            "critic_width": (2, MAX_SIZE),
            "critic_rate": (1e-12, 1e12),
            "critic_steps": (1, 100),
            "critic_noise": (0, 10),
            "warm_iterations": (0, 10**9),
        }
        for name, (low, high) in limits.items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ValueError(f"{name} must lie between {low:g} and {high:g}, got {value}")
        if not all(1 <= width <= MAX_SIZE for width in self.widths):
            raise ValueError(f"widths must lie between 1 and {MAX_SIZE}, got {self.widths}")
        if self.space == "code" and self.latent_size > MAX_CODE_SIZE:
            raise ValueError(
                f"latent_size must be at most {MAX_CODE_SIZE} for codes, got {self.latent_size}"
            )

    def kernel_for(self, median: float, parts: Parts = OURS) -> Kernel:
        """The kernel in a space whose median distance is `median`."""
        kernel = (parts.kernel or KERNELS[self.kernel])(self.bandwidth * median)
        if not self.energy_weight:
            return kernel
        return Mixture(((1.0, kernel), (self.energy_weight / median, Energy())))


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe(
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
        ),
        Recipe(
            name="data",
            kernel="laplacian",
            bandwidth=0.4,
            widths=(256, 256, 256),
            activation="relu",
            latent_size=10,
            learning_rate=1e-2,
            batch_size=256,
        ),
        Recipe(
            name="edges",
            critic="edges",
            kernel="laplacian",
            bandwidth=0.4,
            widths=(256, 256, 256),
            activation="relu",
            latent_size=10,
            learning_rate=1e-2,
            batch_size=256,
        ),
        Recipe(
            name="learned",
            critic="learned",
            kernel="laplacian",
            bandwidth=0.4,
            widths=(256, 256, 256),
            activation="relu",
            latent_size=10,
            optimiser="gentle_adam",
            learning_rate=6e-3,
            batch_size=192,
            raw_weight=2.0,
            critic_rate=3e-4,
            critic_steps=1,
            critic_noise=1.0,
        ),
        Recipe(
            name="gan",
            critic="discriminator",
            kernel="laplacian",
            bandwidth=0.4,
            widths=(256, 256, 256),
            activation="relu",
            latent_size=10,
            optimiser="gentle_adam",
            learning_rate=3e-3,
            batch_size=128,
            critic_noise=0.7,
        ),
        Recipe(
            name="code",
            space="code",
            bandwidth=0.2,
            widths=(128, 128, 128),
            activation="silu",
            latent_size=7,
            learning_rate=1e-3,
        ),
        Recipe(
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
        ),
    )
}


def choose_recipe(name: str, dimensions: int, table: bool = False) -> Recipe:
    """A recipe by name. `auto` is the one that does best on data of this kind and size."""
    if name == "auto":
        name = "table" if table else "code" if dimensions > CODE_DIMENSIONS else "data"
    if name == "table" and not table:
        raise ValueError("the table recipe is for tables and narrow arrays; choose auto")
    if name not in RECIPES:
        raise ValueError(f"unknown recipe {name!r}; choose from auto, {', '.join(RECIPES)}")
    return RECIPES[name]
