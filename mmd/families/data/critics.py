"""Generators that are judged through a net: fixed features, learned ones, or a discriminator.

Each is the one training loop with another cost. A critic that learns is a learner of its own, and
takes its steps inside the generator's, so that a state, a seed and a CUDA graph cover both.
"""

import math
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from mmd.discrepancy.edges import Edges
from mmd.discrepancy.estimators import cost_gradient
from mmd.families.generator_step import MMDStep
from mmd.families.nets import Nets
from mmd.nets.mlp import MLP, seeded
from mmd.numerics.distances import MEDIAN_ROWS, median_distance, thin
from mmd.training.loop import Learner, Stream
from mmd.training.training_set import TrainingSet

LEARNED_FEATURES = 16


class FeatureStep(MMDStep):
    """The kernel sees features, and beside them the raw data, which keeps it characteristic."""

    compilable = False

    def features(self, samples: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Of each, at a median distance of about 1."""
        raise NotImplementedError

    def aim(self, targets: Tensor, median: float) -> None:
        self._raw_scale = self._recipe.raw_weight / median
        super().aim(targets, math.hypot(1, self._recipe.raw_weight))

    def samples(self, noise: Tensor) -> Tensor:
        """With a table's categories snapped, and the gradient passing straight through."""
        with self.autocast:
            samples = self._nets.generate(noise)
        snapped = self._nets.snap(plain := samples.detach())
        return samples if snapped is plain else samples + (snapped - plain)

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        raw = self.samples(noise), self._targets.index_select(0, rows)
        made, true = (
            torch.cat([features, self._raw_scale * points], 1) if self._raw_scale else features
            for features, points in zip(self.features(*raw), raw, strict=True)
        )
        self._pair = self._labelled(made.detach(), true.detach(), noise, rows)
        return made, cost_gradient(*self._pair, self.kernel)[:, : made.shape[1]]

    def _latest_pair(self) -> tuple[Tensor, Tensor]:
        return self._pair


class EdgeStep(FeatureStep):
    def __init__(self, nets: Nets, data: TrainingSet, seed: int) -> None:
        super().__init__(nets, data, seed)
        self._edges = Edges(data.shape).to(data.device)
        self._scale = 1 / median_distance(self._edges(thin(data.points, MEDIAN_ROWS)))

    def features(self, samples: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        return self._scale * self._edges(samples), self._scale * self._edges(batch)


class Critic(Learner):
    """A net on samples and data alike, which its generator step's `opposition` trains."""

    def __init__(
        self, generator_step: "CriticGuidedStep", nets: Nets, seed: int, outputs: int
    ) -> None:
        recipe, data, self._generator_step = nets.recipe, generator_step.data, generator_step
        self._dimensions, self._noise = data.points.shape[1], recipe.critic_noise
        inputs = self._dimensions + (nets.classes.count if nets.classes else 0)
        with seeded(seed + 1):
            net = MLP([inputs, recipe.critic_width, recipe.critic_width, outputs], "leaky_relu")
        super().__init__(
            net, data, seed, learning_rate=recipe.critic_rate, optimiser=recipe.optimiser
        )
        self.random = generator_step.random

    def evaluate(self, samples: Tensor, batch: Tensor, noise: Tensor, rows: Tensor) -> Tensor:
        """Its outputs for the samples, and below them for the batch."""
        data, spread = self.data, math.sqrt(2 * self._dimensions) / self.data.median
        points = (torch.cat([samples, batch]) - data.mean) * spread
        if self._noise:
            random = self.random[Stream.CRITIC]
            jitter = torch.randn(points.shape, generator=random, device=data.device)
            points = points.add(jitter, alpha=math.sqrt(2) * self._noise)
        if (classes := self._generator_step.classes) is not None and data.labels is not None:
            labels = torch.cat([classes(noise), data.labels.index_select(0, rows)])
            points = torch.cat([points, self._dimensions**0.5 / 2 * classes.one_hot(labels)], 1)
        with self.autocast:
            outputs: Tensor = self.net(points)
        return outputs

    def prepare(self, step: int) -> None:
        self.draw(Stream.CRITIC, step)

    def draws(self) -> tuple[Tensor, Tensor]:
        data, random, shape = (
            self.data,
            self.random[Stream.CRITIC],
            self._generator_step.noise_shape,
        )
        rows = torch.randint(len(data.points), shape[:1], generator=random, device=data.device)
        return torch.randn(shape, generator=random, device=data.device), rows

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            samples = self._generator_step.samples(noise)
        batch = self.data.points.index_select(0, rows)
        return self._generator_step.opposition(
            self.evaluate(samples, batch, noise, rows), len(noise)
        )


class CriticGuidedStep(FeatureStep):
    """A generator whose critic takes `critic_steps` steps before each of its own."""

    outputs: int

    def __init__(self, nets: Nets, data: TrainingSet, seed: int) -> None:
        super().__init__(nets, data, seed)
        self.classes, self.noise_shape = nets.classes, (nets.recipe.batch_size, nets.noise_size)
        self.critic = Critic(self, nets, seed, self.outputs)

    def opposition(self, judged: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Outputs of the critic, whose first `count` rows are samples, and its cost's gradient."""
        raise NotImplementedError

    def tensors(self) -> dict[str, Tensor]:
        critic = {f"critic.{name}": tensor for name, tensor in self.critic.tensors().items()}
        return super().tensors() | critic

    def _prepare(self, step: int, learning_rate: float) -> None:
        super()._prepare(step, learning_rate)
        self.critic.follow(learning_rate / self._recipe.learning_rate)
        self.critic.prepare(step)

    def _update(
        self, forward: Callable[..., tuple[Tensor, Tensor]], optimise: Callable[..., None]
    ) -> None:
        for _ in range(self._recipe.critic_steps):
            self.critic.step()
        super()._update(forward, optimise)


class LearnedKernelStep(CriticGuidedStep):
    """The kernel's features are trained to raise the MMD that the generator lowers."""

    outputs = LEARNED_FEATURES

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        self._draws = noise, rows
        return super().forward(noise, rows)

    def features(self, samples: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        features = _unit_spread(self.critic.evaluate(samples, batch, *self._draws))
        return cast(tuple[Tensor, Tensor], features.split([len(samples), len(batch)]))

    def opposition(self, judged: Tensor, count: int) -> tuple[Tensor, Tensor]:
        features = _unit_spread(judged)
        made, true = features.detach()[:count], features.detach()[count:]
        slopes = cost_gradient(made, true, self.kernel), cost_gradient(true, made, self.kernel)
        return features, torch.cat(slopes).neg_()


class GANStep(CriticGuidedStep):
    """An adversarial net (Goodfellow et al., 2014). The kernel only draws its learning curve."""

    outputs = 1

    def aim(self, targets: Tensor, median: float) -> None:
        MMDStep.aim(self, targets, median)

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The generator descends -log D, whose gradient does not fade when it is found out."""
        samples = self.samples(noise)
        self._samples, logits = (
            samples.detach(),
            self.critic.evaluate(samples, samples[:0], noise, rows[:0]),
        )
        return logits, (logits.detach().sigmoid() - 1) / len(logits)

    def opposition(self, judged: Tensor, count: int) -> tuple[Tensor, Tensor]:
        slopes = judged.detach().sigmoid()
        slopes[count:] -= 1
        return judged, slopes / count

    def _latest_pair(self) -> tuple[Tensor, Tensor]:
        return self._compared(self._samples, *self.latest[1:])


def _unit_spread(features: Tensor) -> Tensor:
    """Else the critic would win by scaling its features up."""
    standard = nn.functional.batch_norm(features, None, None, training=True)
    return standard / math.sqrt(2 * features.shape[1])


STEPS: dict[str, Callable[[Nets, TrainingSet, int], MMDStep]] = {
    "none": MMDStep,
    "edges": EdgeStep,
    "learned": LearnedKernelStep,
    "discriminator": GANStep,
}
