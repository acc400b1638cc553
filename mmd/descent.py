"""The one training loop, which both MMD nets and autoencoders run.

Training goes in legs. Under the `anneal` schedule each leg warms the learning rate up, holds it
and lowers it to zero, so a model is fit to be scored after any leg and can always go on.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from enum import IntEnum

import torch
from torch import Tensor, nn

from mmd.training_set import TrainingSet

WARM_UP_STEPS = 100
DECAY_SHARE = 0.7
CHECK_PERIOD = 200
SMALL_NET = 100_000  # Parameters. Below this the casts to bfloat16 cost more than they save.
RMSPROP_DECAY = 0.9
EPSILON = 1e-10


class DivergedError(ArithmeticError):
    """The weights or the samples are no longer finite."""


class Stream(IntEnum):
    """The independent sources of randomness in training."""

    NOISE = 0
    BATCHES = 1
    AUTOENCODER = 2


class Learner(ABC):
    """A net with its optimiser. Subclasses say how one step's gradients are found.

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
        self._random = torch.Generator(data.device)
        large = sum(parameter.numel() for parameter in net.parameters()) > SMALL_NET
        self.precision = data.precision if large else torch.float32
        self.autocast = torch.autocast(
            data.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16
        )
        self._optimiser = fused_optimiser(net, optimiser, weight_decay)

    @abstractmethod
    def backward(self) -> None:
        """Put the gradients of step number `self.steps` on the net's parameters."""

    def descend(
        self, stop: int, seconds: float = math.inf, tick: Callable[[], None] = lambda: None
    ) -> None:
        """Finish a leg at step `stop` or, if that would take over `seconds`, anneal sooner."""
        length = stop - self.leg_start
        warm_up = min(WARM_UP_STEPS, 0.05 * length)
        started, first = time.perf_counter(), self.steps
        while self.steps < stop:
            done = self.steps - self.leg_start
            left = min(1 - done / length, 1 - (time.perf_counter() - started) / seconds)
            if left <= 0 and self.steps > first:
                break
            factor = max(0, min((done + 1) / warm_up, 1, left / DECAY_SHARE))
            rate = self._learning_rate * (factor if self._schedule == "anneal" else 1)
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.zero_grad()
            self.backward()
            self._optimiser.step()
            self.steps += 1
            if self.steps % CHECK_PERIOD == 0:
                self._check_finite()
            tick()
        self._check_finite()
        self.leg_start = self.steps

    def random(self, stream: Stream, draw: int) -> torch.Generator:
        """The generator for draw number `draw` of a stream."""
        return self._random.manual_seed(hash((self.seed, stream, draw)) % 2**63)

    def state(self) -> dict[str, Tensor]:
        """A copy, on the CPU, of all that training needs to go on."""
        state = {name: tensor.to("cpu", copy=True) for name, tensor in self._tensors().items()}
        return state | {"position": torch.tensor([self.leg_start, self.steps])}

    def load(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])
        self.leg_start, self.steps = state["position"].tolist()

    def _tensors(self) -> dict[str, Tensor]:
        tensors = dict(self.net.state_dict())
        for name, parameter in self.net.named_parameters():
            moments = self._optimiser.state[parameter]
            tensors |= {f"{name}.{key}": tensor for key, tensor in moments.items()}
        return tensors

    def _check_finite(self) -> None:
        if not torch.stack([p.detach().sum() for p in self.net.parameters()]).isfinite().all():
            raise DivergedError(f"the weights were no longer finite at step {self.steps:,}")


def fused_optimiser(net: nn.Module, name: str, weight_decay: float = 0.0) -> torch.optim.Optimizer:
    """Adam or RMSProp as one fused kernel, with its state ready to be saved or loaded.

    Torch has no fused RMSProp. But Adam without momentum is RMSProp, apart from a bias
    correction that vanishes when the step count starts high.
    """
    betas, first_step = {"adam": ((0.9, 0.99), 0.0), "rmsprop": ((0.0, RMSPROP_DECAY), 1e4)}[name]
    optimiser = torch.optim.AdamW(
        net.parameters(), betas=betas, eps=EPSILON, weight_decay=weight_decay, fused=True
    )
    for parameter in net.parameters():
        optimiser.state[parameter] = {
            "step": torch.tensor(first_step, device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimiser
