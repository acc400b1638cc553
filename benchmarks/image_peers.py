"""A DCGAN and a small flow-matching model beside our default, each with one core for equal time.

The peers are tuned by the judge itself, at no cost to their time: each learning rate gets the
whole time, and the best counts. Both are sampled from a moving average of their weights.
"""

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.image_judge import COUNT, ImageJudge
from benchmarks.timing import Row
from mmd import RECIPES, Trainer, TrainingSet
from mmd.families.registry import family_of
from mmd.numerics.planes import as_flat, as_planes
from studies.modalities.registry import spec_of
from tuner.request import find_data
from tuner.run.promotion import OVERREACH
from tuner.workers.numerics import NumericSettings

BATCH, NOISE, WIDTH, FLOW_STEPS, AVERAGING = 32, 64, 32, 16, 0.995
RATES = {
    "DCGAN": (3e-4, 1e-3),
    "flow matching": (3e-3,),
    "mmd-tune": (RECIPES["convolutional"].learning_rate,),
}
Sampler = Callable[[int], Tensor]


def rows(source: str, seconds: float) -> Iterator[Row]:
    jobs = [(name, rate) for name, rates in RATES.items() for rate in rates]
    yield from joblib.Parallel(2)(joblib.delayed(_row)(source, seconds, *job) for job in jobs)


def _row(source: str, seconds: float, name: str, rate: float) -> Row:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dataset = find_data(source).load()
    train, cpu = torch.from_numpy(dataset.train), torch.device("cpu")
    precision = getattr(torch, NumericSettings.settle(cpu, "auto", None).precision)
    sample: Sampler
    if name == "mmd-tune":
        recipe, started = RECIPES["convolutional"], time.perf_counter()
        recipe = family_of(recipe).start(recipe, spec_of(dataset), "texture")
        trainer = Trainer(TrainingSet(train, cpu, precision), recipe)
        left = seconds - (time.perf_counter() - started)
        trainer.advance(int(OVERREACH * left / trainer.forecast().seconds_to(1_000) * 1_000), left)
        sample = trainer.model.sample
    else:
        images = (2 * as_planes(train, train.shape[1:]) - 1).contiguous(
            memory_format=torch.channels_last
        )
        autocast = torch.autocast("cpu", precision, precision != torch.float32)
        draw = (_dcgan if name == "DCGAN" else _flow)(images, seconds, rate, autocast)

        def sample(count: int) -> Tensor:
            with torch.no_grad(), autocast:
                planes = torch.cat([draw(100) for _ in range(count // 100)]).float()
            return as_flat(planes.clamp(-1, 1) / 2 + 0.5, train.shape[1:]).view(
                -1, *train.shape[1:]
            )

    started = time.perf_counter()
    samples, sampling = sample(COUNT), time.perf_counter() - started
    return {
        "generator": name,
        "learning rate": f"{rate:g}",
        "distance": f"{ImageJudge(torch.from_numpy(dataset.test)).distance(samples):.1f}",
        "seconds for 5,000 samples": f"{sampling:.1f}",
    }


def _batches(images: Tensor, seconds: float, rate: float, *optimisers: Any) -> Iterator[Tensor]:
    """The learning rate warms up, and falls to zero over the second half of the time."""
    started = time.perf_counter()
    while (share := (time.perf_counter() - started) / seconds) < 1:
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * min(0.1 + 50 * share, 1, 2 - 2 * share)
        yield images[torch.randint(len(images), (BATCH,))]


def _descend(optimiser: Any, loss: Tensor) -> None:
    optimiser.zero_grad()
    loss.backward(inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def _follow(average: nn.Module, net: nn.Module) -> None:
    for old, new in zip(average.state_dict().values(), net.state_dict().values(), strict=True):
        if old.is_floating_point():
            old.lerp_(new, 1 - AVERAGING)


def _dcgan(images: Tensor, seconds: float, rate: float, autocast: Any) -> Sampler:
    channels, side = images.shape[1], images.shape[2] // 4
    net: Any = nn.Sequential(
        *(nn.Linear(NOISE, 4 * WIDTH * side**2), nn.Unflatten(1, (4 * WIDTH, side, side))),
        *(nn.BatchNorm2d(4 * WIDTH), nn.ReLU(), nn.ConvTranspose2d(4 * WIDTH, WIDTH, 4, 2, 1)),
        *(
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(),
            nn.ConvTranspose2d(WIDTH, channels, 4, 2, 1),
            nn.Tanh(),
        ),
    )
    critic: Any = nn.Sequential(
        *(nn.Conv2d(channels, WIDTH, 4, 2, 1), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(WIDTH, 2 * WIDTH, 4, 2, 1), nn.BatchNorm2d(2 * WIDTH), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(2 * WIDTH, 4 * WIDTH, 3, 2, 1), nn.BatchNorm2d(4 * WIDTH), nn.LeakyReLU(0.2)),
        *(nn.Flatten(), nn.Linear(4 * WIDTH * ((side + 1) // 2) ** 2, 1)),
    )
    net, critic = (one.to(memory_format=torch.channels_last) for one in (net, critic))
    average = copy.deepcopy(net).eval()
    ours, its = (
        torch.optim.Adam(one.parameters(), rate, (0.5, 0.999), fused=True) for one in (net, critic)
    )
    for real in _batches(images, seconds, rate, ours, its):
        with autocast:
            made = net(torch.randn(BATCH, NOISE))
            loss = functional.softplus(-critic(real)) + functional.softplus(critic(made.detach()))
        _descend(its, loss.mean())
        with autocast:
            loss = functional.softplus(-critic(made))
        _descend(ours, loss.mean())
        _follow(average, net)
    return lambda count: average(torch.randn(count, NOISE))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.norm, self.time = nn.GroupNorm(8, width), nn.Linear(16, width)

    def forward(self, planes: Tensor, times: Tensor) -> Tensor:
        hidden = self.first(functional.silu(self.norm(planes))) + self.time(times)[..., None, None]
        change: Tensor = self.second(functional.silu(hidden))
        return planes + change


class _Velocity(nn.Module):
    """A U-Net at a half and a quarter of the image's sides."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.input, self.output = (
            nn.Conv2d(channels, WIDTH, 4, 2, 1),
            nn.Conv2d(WIDTH, 4 * channels, 3, padding=1),
        )
        self.down, self.up = (
            nn.Conv2d(WIDTH, 2 * WIDTH, 3, 2, 1),
            nn.Conv2d(2 * WIDTH, 4 * WIDTH, 1),
        )
        self.blocks = nn.ModuleList(_Block(WIDTH * one) for one in (1, 2, 2, 1))

    def forward(self, planes: Tensor, times: Tensor) -> Tensor:
        waves = (torch.pi * times[:, None] * torch.arange(16)).cos()
        first, second, third, last = self.blocks
        upper = first(self.input(planes), waves)
        lower = third(second(self.down(upper), waves), waves)
        upper = last(upper + functional.pixel_shuffle(self.up(lower), 2), waves)
        return functional.pixel_shuffle(self.output(upper), 2).float()


def _flow(images: Tensor, seconds: float, rate: float, autocast: Any) -> Sampler:
    net: Any = _Velocity(images.shape[1])
    average = copy.deepcopy(net := net.to(memory_format=torch.channels_last))
    optimiser = torch.optim.Adam(net.parameters(), rate, fused=True)
    for real in _batches(images, seconds, rate, optimiser):
        noise, times = torch.randn_like(real), torch.randn(BATCH).sigmoid()
        with autocast:
            velocity = net(noise.lerp(real, times[:, None, None, None]), times)
        _descend(optimiser, functional.mse_loss(velocity, real - noise))
        _follow(average, net)

    def draw(count: int) -> Tensor:
        planes = torch.randn(count, *images.shape[1:])
        for step in range(FLOW_STEPS):
            planes += average(planes, torch.full((count,), step / FLOW_STEPS)) / FLOW_STEPS
        return planes

    return draw
