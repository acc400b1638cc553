"""A recipe says what trains and how. The named ones are the starting points of a search."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args, get_origin

MAX_SIZE = 16_384  # Of a layer or a batch.
Size = Annotated[int, 2, MAX_SIZE]
Rate = Annotated[float, 1e-12, 1e12]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The settings of one model. Take one from `RECIPES`, and change it with `dataclasses.replace`.

    Raises:
        ValueError: If a value is outside the limits or the choices that its annotation gives.
    """

    name: str
    space: str = "data"
    """The name of its model family."""
    critic: Literal["none", "edges", "learned", "discriminator"] = "none"
    """What stands between the data's own space and the cost."""
    kernel: Literal["rbf", "mixture", "rational_quadratic", "laplacian", "energy"] = "rbf"
    bandwidth: Annotated[float, 1e-4, 1e4]
    """As a multiple of the median distance in the space where samples meet the data."""
    energy_weight: Annotated[float, 0, 1e4] = 0.0
    """Of an added energy kernel, which pulls back samples that a narrow kernel loses."""
    gradient: Literal["plain", "normalised"] = "plain"
    """`normalised` scales each sample's kernel weights, so that a narrow kernel loses none."""
    repulsion: Annotated[float, 0, 2] = 1.0
    """Between samples, under that gradient. At 1 they match the data, and below it they blur."""
    widths: tuple[int, ...]
    activation: Literal["sigmoid", "relu", "silu", "leaky_relu"]
    latent_size: Annotated[int, 1, MAX_SIZE]
    """Dimensions of the noise and, where there are codes, of the codes."""
    optimiser: Literal["adam", "gentle_adam", "rmsprop", "sgd"] = "adam"
    learning_rate: Rate
    schedule: Literal["anneal", "constant"] = "anneal"
    batch_size: Size = 500
    batches: Literal["random", "fixed"] = "random"
    """`random` draws every minibatch anew; `fixed` divides the data once and cycles through it."""
    noise_period: Annotated[int, 1, math.inf] = 1
    """Iterations between two draws of the noise: the paper's r."""
    clusters: Annotated[int, 1, MAX_SIZE] = 1_024
    """The most Gaussians in the noise from which codes or a table's rows are made."""
    spread: Annotated[float, 0.1, 10] = 1.0
    """By how much the clusters of a table, or of the `convolutional` recipe, are widened."""
    code_noise: Annotated[float, 0, 100] = 0.125
    """The standard deviation of the noise on the standardised codes while the decoder learns."""
    error_clip: Annotated[float, 1e-3, 1] = 1.0
    """The share of a column's range past which the decoder's error counts no more. Low is sharp."""
    decoder_width: Size = 256
    raw_weight: Annotated[float, 0, 100] = 1.0
    """Of the raw data, which the kernel sees beside its features."""
    critic_width: Size = 256
    critic_rate: Rate = 1e-3
    critic_steps: Annotated[int, 1, 100] = 2
    """For each of the generator's."""
    critic_noise: Annotated[float, 0, 10] = 0.0
    """Added to all that the critic sees, as a multiple of the median distance."""
    warm_iterations: Annotated[int, 0, 10**9] = 0
    """As an MMD net, before a discriminator takes over."""
    own: tuple[tuple[str, float | int | str], ...] = ()
    """The names and values of the keywords that a user's own generator is made with."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value, allowed = getattr(self, name := field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")
        for name, (low, high) in self.limits().items():
            if not low <= (value := getattr(self, name)) <= high:
                raise ValueError(f"{name} must lie between {low:g} and {high:g}, got {value}")
        if not all(1 <= width <= MAX_SIZE for width in self.widths):
            raise ValueError(f"widths must lie between 1 and {MAX_SIZE}, got {self.widths}")

    @classmethod
    def limits(cls) -> dict[str, tuple[float, ...]]:
        """The lowest and the highest value of each field that is a number."""
        numbers = (field for field in fields(cls) if get_origin(field.type) is Annotated)
        return {field.name: get_args(field.type)[1:] for field in numbers}
