"""The spaces in which samples meet the data: the data's own, or an autoencoder's codes.

Matching codes follows Li, Swersky and Zemel (2015). Here the codes are standardised and the
decoder learns from noisy ones, so that it turns any point near a code into a plausible row.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from mmd.families.generator_step import MMDStep
from mmd.families.recipe import RECIPES, Recipe
from mmd.model import Model
from mmd.nets.mlp import MLP, BoundedMLP, ResidualMLP, seeded
from mmd.numerics.distances import median_distance
from mmd.training.loop import DivergedError, Learner, Stream
from mmd.training.training_set import FEW_IMAGES, Key, TrainingSet

ENCODER_WIDTHS = (256, 256, 256)
BATCH_SIZE = 256
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
STEPS_PER_ITERATION = 4
MAX_EPOCHS = 200  # Later epochs only memorise.
MIN_STEPS_AT_LIMIT = 2_000
MIN_STEPS_ON_FEW = 300


class DataSpace:
    """The data as it is. There is nothing to learn, and the generator spans the data's ranges."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        self.data = data
        self.learners: dict[str, Learner] = {}
        for net in model.children():
            if isinstance(net, BoundedMLP):
                net.start_from(data.low, data.mean, data.high)

    def steps_for(self, iterations: int) -> int:
        """The steps of its own learning that go with this many iterations of the MMD net."""
        return 0

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        """Take those steps, yielding after each."""
        yield from ()

    def targets(self) -> tuple[Tensor, float]:
        """The points that the MMD net must match, and their median distance."""
        return self.data.points, self.data.median


class WarmedSpace(DataSpace):
    """The data as it is, with a generator that has first been trained as the `data` recipe's."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        super().__init__(model, data, seed)
        self._iterations = model.recipe.warm_iterations
        self.learners["warm start"] = self._start = MMDStep(model, data, seed, RECIPES["data"])
        self._start.aim(*self.targets())

    def steps_for(self, iterations: int) -> int:
        return self._start.leg_start or self._iterations

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        if not self._start.leg_start:
            yield from self._start.leg(self._iterations, seconds)


class TableSpace(DataSpace):
    """A table's coordinates, to which the generator's noise is fitted once."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        super().__init__(model, data, seed)
        assert isinstance(model.generator, ResidualMLP)
        noise, key = model.generator.noise, (lineage(model.recipe),)
        if key in data.shared:
            noise.load_state_dict(data.shared[key])
        else:
            noise.fit(data.points, data.labels, data.disclosure)
        state = noise.state_dict().items()
        data.share(key, {name: tensor.to("cpu", copy=True) for name, tensor in state})


class CodeSpace(DataSpace):
    """An autoencoder's codes. It takes some steps for each iteration, up to `MAX_EPOCHS`."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        super().__init__(model, data, seed)
        assert isinstance(model.generator, ResidualMLP)
        recipe, self._noise = model.recipe, model.generator.noise
        self.learners["autoencoder"] = self._autoencoder = Autoencoder(model, data, seed)
        self._history: Key = (lineage(recipe), seed, 0)

    def steps_for(self, iterations: int) -> int:
        rows = len(self.data.points)
        least = MIN_STEPS_ON_FEW if rows < FEW_IMAGES else MIN_STEPS_AT_LIMIT
        limit = max(least, MAX_EPOCHS * rows // BATCH_SIZE)
        return min(STEPS_PER_ITERATION * iterations, limit)

    def learn(self, iterations: int, seconds: float) -> Iterator[None]:
        autoencoder, stop = self._autoencoder, self.steps_for(iterations)
        if stop <= autoencoder.leg_start:
            return
        # Equal settings and equal legs give equal weights, so another trial's will do. One that
        # was loaded or is short of time has no such known history.
        shareable = self._history[-1] == autoencoder.steps and seconds == float("inf")
        key = (*self._history, stop)
        if shareable and key in self.data.shared:
            autoencoder.load(self.data.shared[key])
        else:
            yield from autoencoder.leg(stop, seconds)
        if shareable:
            self._history = key
            self.data.share(key, autoencoder.state())

    @torch.no_grad()
    def targets(self) -> tuple[Tensor, float]:
        """The generator's noise is fitted to them too."""
        blocks = self.data.components.split(4_096)
        codes = _standardise(torch.cat([self._autoencoder.encoder(block) for block in blocks]))
        try:
            median = median_distance(codes)
        except ValueError as error:
            raise DivergedError("the autoencoder's codes collapsed or overflowed") from error
        self._noise.fit(codes, self.data.labels, self.data.disclosure)
        return codes, median


class Autoencoder(Learner):
    """An encoder and the model's decoder, trained by cross-entropy through a noisy code."""

    def __init__(self, model: Model, data: TrainingSet, seed: int) -> None:
        assert model.decoder is not None
        sizes = [data.components.shape[1], *ENCODER_WIDTHS, model.recipe.latent_size]
        with seeded(seed + 1):
            self.encoder = MLP(sizes, "relu")
        self._decoder = model.decoder
        self._code_noise, self._code_size = model.recipe.code_noise, model.recipe.latent_size
        spans = data.high - data.low
        self._clip = -model.recipe.error_clip * spans, model.recipe.error_clip * spans
        self._weights = spans / (BATCH_SIZE * data.median**2)  # In the same units for all data.
        net = nn.ModuleDict({"encoder": self.encoder, "decoder": self._decoder})
        super().__init__(net, data, seed, learning_rate=LEARNING_RATE, weight_decay=WEIGHT_DECAY)

    def prepare(self, step: int) -> None:
        self.draw(Stream.AUTOENCODER, step)

    def draws(self) -> tuple[Tensor, Tensor]:
        data, random = self.data, self.random[Stream.AUTOENCODER]
        rows = torch.randint(len(data.points), (BATCH_SIZE,), generator=random, device=data.device)
        return torch.randn(BATCH_SIZE, self._code_size, generator=random, device=data.device), rows

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        data = self.data
        with self.autocast:
            codes = _standardise(self.encoder(data.components.index_select(0, rows)))
            logits = self._decoder.logits(codes.add(noise, alpha=self._code_noise))
        # The cross-entropy's gradient by the logits is the error itself. Unclipped, it draws the
        # output to the mean of the rows that share a code; clipped, nearer to their median.
        error = self._decoder.bound(logits.detach()).sub_(data.points.index_select(0, rows))
        return logits, error.clamp_(*self._clip).mul_(self._weights)


def _standardise(codes: Tensor) -> Tensor:
    return nn.functional.batch_norm(codes, None, None, training=True)


def lineage(recipe: Recipe) -> tuple[object, ...]:
    """Recipes with the same one learn the same space."""
    if recipe.space == "code":
        return recipe.latent_size, recipe.code_noise, recipe.error_clip, recipe.decoder_width
    return recipe.space, recipe.clusters


def space_for(model: Model, data: TrainingSet, seed: int) -> DataSpace:
    spaces = {"data": DataSpace, "code": CodeSpace, "table": TableSpace}
    space = WarmedSpace if model.recipe.warm_iterations else spaces[model.recipe.space]
    return space(model, data, seed)
