"""The one training loop, which both MMD nets and autoencoders run.

Training goes in legs. Under the `anneal` schedule each leg warms the learning rate up, holds it
and lowers it to zero, so a model is fit to be scored after any leg and can always go on.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from enum import IntEnum
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from mmd.numerics.devices import tensor_float32
from mmd.training import cuda_graphs
from mmd.training.optimiser import Optimiser
from mmd.training.training_set import TrainingSet

WARM_UP_STEPS = 100
DECAY_SHARE = 0.7
CHECK_PERIOD = 200
SMALL_NET = 25_000  # Parameters. Below this the casts to bfloat16 cost more than they save.


class DivergedError(ArithmeticError):
    """The weights or the samples are no longer finite."""


class Stream(IntEnum):
    """The independent sources of randomness in training."""

    NOISE = 0
    BATCHES = 1
    AUTOENCODER = 2
    CRITIC = 3


class Learner(ABC):
    """A net with its optimiser. Subclasses say what a step draws and what it descends.

    A step's random draws depend only on the seed and the step's number, so a learner that is
    saved and loaded at any step goes on exactly as if it had never stopped.
    """

    def __init__(
        self,
        net: nn.Module,
        data: TrainingSet,
        seed: int,
        *,
        learning_rate: float,
        optimiser: str = "adam",
        schedule: str = "anneal",
        weight_decay: float = 0.0,
    ) -> None:
        self.net = net.to(data.device)
        self.data = data
        self.seed = seed
        self.steps = 0
        self.leg_start = 0
        self._learning_rate = learning_rate
        self._schedule = schedule
        self.random = {stream: torch.Generator(data.device) for stream in Stream}
        large = sum(parameter.numel() for parameter in net.parameters()) > SMALL_NET
        self.precision = data.precision if large else torch.float32
        self.autocast = torch.autocast(
            data.device.type,
            torch.bfloat16,
            enabled=self.precision == torch.bfloat16,
            cache_enabled=False,  # CUDA graphs do not allow it.
        )
        self.tf32 = False
        self.compiles = False
        """Whether so many steps are to come that compiling them pays, where a graph is taken."""
        self._optimiser = Optimiser(net, optimiser, weight_decay)

    @abstractmethod
    def prepare(self, step: int) -> None:
        """Seed the draws of this step. Only here may one step differ from another."""

    @abstractmethod
    def draws(self) -> tuple[Tensor, ...]:
        """The prepared step's random inputs, such as noise and the indices of rows."""

    @abstractmethod
    def forward(self, *draws: Any, **_: Any) -> tuple[Tensor, Tensor]:
        """The net's outputs, and the cost's gradient with respect to them."""

    def observe(self) -> None:  # noqa: B027
        """Look at step number `self.steps`, whose outputs and draws are `self.latest`."""

    def leg(self, stop: int, seconds: float = math.inf) -> Iterator[None]:
        """Yields after each step up to `stop`. If that would take over `seconds`, anneal sooner."""
        length = stop - self.leg_start
        warm_up = min(WARM_UP_STEPS, 0.05 * length)
        started, first = time.perf_counter(), self.steps
        parts: list[Callable[..., Any]] = [self.forward, self._optimiser.step]
        update = cuda_graphs.captured_or_eager(
            partial(self._update, *parts),
            self._prepare,
            [*self.tensors().values()],
            [*self.random.values()],
            (lambda: partial(self._update, *map(cuda_graphs.compiled, parts)))
            if self.compiles
            else None,
        )
        while self.steps < stop:
            done = self.steps - self.leg_start
            left = min(1 - done / length, 1 - (time.perf_counter() - started) / seconds)
            if left <= 0 and self.steps > first:
                break
            factor = max(0, min((done + 1) / warm_up, 1, left / DECAY_SHARE))
            rate = self._learning_rate * (factor if self._schedule == "anneal" else 1)
            self._prepare(self.steps, rate)
            update()
            self.observe()
            self.steps += 1
            if self.steps % CHECK_PERIOD == 0:
                self._check_finite()
            yield
        self._check_finite()
        self.leg_start = self.steps

    def draw(self, stream: Stream, number: int) -> torch.Generator:
        """A stream's generator, seeded for its draw of this number."""
        return self.random[stream].manual_seed(hash((self.seed, stream, number)) % 2**63)

    def state(self) -> dict[str, Tensor]:
        """A copy, on the CPU, of all that training needs to go on."""
        state = {name: tensor.to("cpu", copy=True) for name, tensor in self.tensors().items()}
        return state | {"position": torch.tensor([self.leg_start, self.steps])}

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.tensors().items():
            tensor.copy_(state[name])
        self.leg_start, self.steps = state["position"].tolist()

    def follow(self, share: float) -> None:
        """For a learner that steps within another's steps: take that share of its learning rate."""
        self._optimiser.set_learning_rate(share * self._learning_rate)

    def step(self) -> None:
        self._update(self.forward, self._optimiser.step)

    def _prepare(self, step: int, learning_rate: float) -> None:
        self._optimiser.set_learning_rate(learning_rate)
        self.prepare(step)

    def _update(
        self, forward: Callable[..., tuple[Tensor, Tensor]], optimise: Callable[..., None]
    ) -> None:
        """The prepared step. It runs the same operations every time, and never waits."""
        draws = self.draws()
        with tensor_float32() if self.tf32 else nullcontext():
            outputs, slopes = forward(*draws)
            parameters = self._optimiser.parameters
            optimise(torch.autograd.grad(outputs, parameters, slopes, materialize_grads=True))
        self.latest = outputs.detach(), *draws

    def tensors(self) -> dict[str, Tensor]:
        """All that a step changes."""
        return self.net.state_dict() | self._optimiser.tensors()

    def _check_finite(self) -> None:
        if not torch.stack([p.detach().sum() for p in self.net.parameters()]).isfinite().all():
            raise DivergedError(f"the weights were no longer finite at step {self.steps:,}")
