"""The multi-layer perceptrons that generators, encoders and decoders are made of."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from mmd.nets.clusters import ClusteredNoise
from mmd.nets.parts import Body

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "sigmoid": nn.Sigmoid,
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "leaky_relu": lambda: nn.LeakyReLU(0.2),
}


class _Gain(nn.Module):
    """A last layer that treats each output alone, so that any net can start where ours do."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(size)), nn.Parameter(torch.zeros(size))

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs * self.weight + self.bias


class MLP(nn.Module):
    """Linear layers of these sizes, from input to output, with an activation between them.

    `body` makes a user's own net, which takes the place of those layers.
    """

    output: nn.Linear | _Gain

    def __init__(self, sizes: Sequence[int], activation: str, body: Body | None = None) -> None:
        super().__init__()
        self.input_size = sizes[0]
        self.body = body(sizes[0], tuple(sizes[1:-1]), sizes[-1]) if body else None
        if body:
            self.hidden, self.output = nn.ModuleList(), _Gain(sizes[-1])
            return
        *hidden, output = [nn.Linear(*pair) for pair in pairwise(sizes)]
        self.output, self.hidden = output, nn.ModuleList(hidden)
        self.activation = ACTIVATIONS[activation]()
        # Torch's default weights are smaller, and let little noise through three layers.
        for layer in hidden:
            if activation == "sigmoid":
                nn.init.xavier_uniform_(layer.weight, gain=4)  # The sigmoid's slope is 1/4.
            else:
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.layers(inputs).to(self.output.weight.dtype)  # Back from bfloat16.

    def layers(self, inputs: Tensor) -> Tensor:
        """In autocast's type, if that is on."""
        if self.body is not None:
            inputs = self.body(inputs)
        for layer in self.hidden:
            inputs = self.activation(layer(inputs))
        outputs: Tensor = self.output(inputs)
        return outputs


class BoundedMLP(MLP):
    """An MLP whose sigmoid outputs span each column's range, so a constant stays constant."""

    low: Tensor
    high: Tensor

    def __init__(self, sizes: Sequence[int], activation: str, body: Body | None = None) -> None:
        super().__init__(sizes, activation, body)
        self.register_buffer("low", torch.zeros(sizes[-1]))
        self.register_buffer("high", torch.ones(sizes[-1]))

    @torch.no_grad()
    def start_from(self, low: Tensor, mean: Tensor, high: Tensor) -> None:
        """Take the data's ranges, and begin near its mean."""
        self.low.copy_(low)
        self.high.copy_(high)
        self.output.bias.copy_(((mean - low) / (high - low)).nan_to_num(0.5).logit(eps=0.01))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.bound(self.logits(inputs))

    def logits(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs)

    def bound(self, logits: Tensor) -> Tensor:
        return torch.lerp(self.low, self.high, logits.sigmoid())


class ResidualMLP(MLP):
    """Clustered noise plus a correction, which starts at zero."""

    def __init__(
        self, sizes: Sequence[int], activation: str, noise: ClusteredNoise, body: Body | None = None
    ) -> None:
        super().__init__(sizes, activation, body)
        self.noise, self.input_size = noise, noise.input_size
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.corrected(self.noise(inputs))

    def corrected(self, noise: Tensor) -> Tensor:
        return noise + super().forward(noise)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed what is drawn on the CPU inside, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
