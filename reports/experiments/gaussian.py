"""Figure 1: the generator μ + σw, and an affine one in two dimensions."""

import math
from dataclasses import dataclass

import plotly.graph_objects as go
import torch
from torch import Tensor, nn

from mmd import RBF, TrainingSet, mmd2
from mmd.discrepancy.estimators import cost_gradient
from mmd.training.loop import Learner
from reports.charts.style import ORANGE, figure
from reports.experiments.context import ExperimentContext
from reports.experiments.page import PAPER, Page, lines

DATA_POINTS, NOISE_POINTS = 200, 50
START = 2.5, 0.1
LEARNING_RATE, ITERATIONS = 0.5, 250
REPEATS = 200
GRID = 31
PLANE_MEAN, PLANE_FACTOR = (2.0, 1.0), ((1.0, 0.0), (0.6, 0.4))


class Affine(Learner):
    """Plain gradient descent on the whole data, with noise that is drawn once."""

    def __init__(self, data: Tensor, noise: Tensor, shift: float, scale: float) -> None:
        self.layer = nn.Linear(data.shape[1], data.shape[1])
        with torch.no_grad():
            self.layer.weight.copy_(scale * torch.eye(data.shape[1]))
            self.layer.bias.fill_(shift)
        super().__init__(
            self.layer,
            TrainingSet(data, precision=torch.float32),
            seed=0,
            learning_rate=LEARNING_RATE,
            optimiser="sgd",
            schedule="constant",
        )
        self.noise, self.kernel = noise, RBF(self.data.median)

    def prepare(self, step: int) -> None:
        pass

    def draws(self) -> tuple[Tensor, Tensor]:
        return self.noise, torch.arange(len(self.data.points))

    def forward(self, noise: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        samples = self.layer(noise)
        return samples, cost_gradient(samples.detach(), self.data.points[rows], self.kernel)

    @torch.no_grad()
    def samples(self) -> Tensor:
        samples: Tensor = self.layer(self.noise)
        return samples


@dataclass(frozen=True)
class Descent:
    learner: Affine
    path: list[tuple[float, float]]


def descend(random: torch.Generator) -> Descent:
    data, noise = (torch.randn(n, 1, generator=random) for n in (DATA_POINTS, NOISE_POINTS))
    learner = Affine(data, noise, *START)
    layer = learner.layer
    path = [(layer.bias.item(), layer.weight.item()) for _ in learner.leg(ITERATIONS)]
    return Descent(learner, [START, *path])


def run(context: ExperimentContext) -> Page:
    page, random = (
        Page("A Gaussian generator", f"Figure 1 and section 5.1 of {PAPER}."),
        context.random(),
    )
    first = descend(random)
    (mu, sigma), learner = first.path[-1], first.learner
    plane = _plane(random)
    others = [descend(random).path[-1] for _ in context.repeats(REPEATS, least=5)]
    ends = torch.tensor(others)
    ends[:, 1].abs_()
    means, spreads = ends.mean(0).tolist(), ends.std(0).tolist()
    # Those of matching the sample's mean and standard deviation, which no estimator beats.
    error = math.sqrt(1 / DATA_POINTS + 1 / NOISE_POINTS)
    errors = error, error / math.sqrt(2)
    distances = abs(mu) / errors[0], abs(abs(sigma) - 1) / errors[1]
    page.finding = (
        f"From μ = {START[0]} and σ = {START[1]}, descent ends at μ = {mu:.2f} and σ = "
        f"{sigma:.2f}: {distances[0]:.1f} and {distances[1]:.1f} standard errors from the true 0 "
        "and 1."
    )
    page.figures = {
        "mu": mu,
        "sigma": sigma,
        "standard_errors": errors,
        "repeats": len(others),
        "means": means,
        "spreads": spreads,
    }
    page.section(
        "One dimension",
        f"As in the paper: {DATA_POINTS} standard normal data points, {NOISE_POINTS} fixed noise "
        f"points, a learning rate of {LEARNING_RATE} and {ITERATIONS} steps. It gives no "
        f"bandwidth; ours is the median distance, {learner.data.median:.2f}.",
    )
    grid = torch.linspace(-4, 4, 401).tolist()
    densities = {
        name: [
            (x, math.exp(-(((x - m) / s) ** 2) / 2) / abs(s) / math.sqrt(2 * math.pi)) for x in grid
        ]
        for name, (m, s) in {
            "data": (0, 1),
            "at the end": (mu, sigma),
            "at the start": START,
        }.items()
    }
    page.charts(
        {
            "MMD², and the path of descent": _surface(first),
            "The generator's density": lines(densities, "x", "density").update_yaxes(
                range=[0, 0.8]
            ),
        }
    )
    page.table(
        [
            {
                "": name,
                "true": f"{true}",
                "published": "a figure only",
                "this run": f"{found:.3f}",
                "standard error": f"{errors[index]:.3f}",
                f"mean of {len(others)} other runs": f"{means[index]:.3f}",
                "their spread": f"{spreads[index]:.3f}",
            }
            for index, (name, true, found) in enumerate([("μ", 0, mu), ("σ", 1, sigma)])
        ]
    )
    page.text(
        "The standard error is that of matching the mean and spread of these two finite samples. "
        "The noise is never drawn again, so its own error stays in the result."
    )
    page.section(
        "Two dimensions",
        "The paper gives no settings for this one. Ours has the same, with a 2×2 matrix for σ, "
        f"{DATA_POINTS} noise points and standard normal samples at the start.",
    )
    page.charts(plane)
    return page


def _surface(descent: Descent) -> go.Figure:
    learner = descent.learner
    mus, sigmas = torch.linspace(-1, 3, GRID).tolist(), torch.linspace(-0.2, 2.6, GRID).tolist()
    heights = [
        [mmd2(mu + sigma * learner.noise, learner.data.points, learner.kernel) for mu in mus]
        for sigma in sigmas
    ]
    x, y = zip(*descent.path, strict=True)
    traces = [
        go.Contour(x=mus, y=sigmas, z=heights, colorscale="Blues", ncontours=20, line_width=0.3),
        go.Scatter(
            x=x, y=y, mode="lines+markers", marker={"color": ORANGE, "size": 4}, name="path"
        ),
    ]
    return figure(traces, {"title": "μ"}, {"title": "σ"})


def _plane(random: torch.Generator) -> dict[str, go.Figure]:
    data, noise = torch.randn(2, DATA_POINTS, 2, generator=random)
    data = data @ torch.tensor(PLANE_FACTOR).T + torch.tensor(PLANE_MEAN)
    learner = Affine(data, noise, shift=0, scale=1)
    curve = [(0, mmd2(learner.samples(), data, learner.kernel))]
    for _ in learner.leg(ITERATIONS):
        curve.append((learner.steps, mmd2(learner.samples(), data, learner.kernel)))
    clouds = {"data": data, "at the end": learner.samples(), "at the start": noise}
    return {
        "Samples": lines({n: c.tolist() for n, c in clouds.items()}, "x₁", "x₂", mode="markers"),
        "Learning curve": lines({"MMD²": curve}, "iteration", "MMD²"),
    }
