"""The witness function, and MMD as a scoring rule, on a ring of eight modes."""

import math
import time
from dataclasses import replace

import plotly.graph_objects as go
import torch
from torch import Tensor

from mmd import RBF, RECIPES, Kernel, Trainer, TrainingSet, mmd2_terms, witness
from reports.charts.style import figure
from reports.experiments.context import LEAST_SECONDS, ExperimentContext
from reports.experiments.page import ESSAY, Page, lines

MODES, RADIUS, SPREAD = 8, 2.0, 0.2
POINTS, DRAWN = 2_000, 400
ITERATIONS = 3_000
KERNEL = RBF(0.3)
GRID = torch.linspace(-3, 3, 61)
FACTORS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.4, 2.0, 3.0, 4.0)


def ring(modes: Tensor, random: torch.Generator, spread: float = SPREAD) -> Tensor:
    angles = 2 * math.pi * modes / MODES
    centres = RADIUS * torch.stack([angles.cos(), angles.sin()], 1)
    return centres + spread * torch.randn(centres.shape, generator=random)


def run(context: ExperimentContext) -> Page:
    page, random = Page("The witness and the score", f"Two ideas of {ESSAY}."), context.random()
    modes = torch.arange(POINTS) % MODES
    train, held_out = ring(modes, random), ring(modes, random)
    planted = ring(torch.where(modes == 0, MODES // 2, modes), random)
    places = torch.cartesian_prod(GRID, GRID)
    values = witness(places, held_out, planted, KERNEL)
    peaks = places[[values.argmax(), values.argmin()], :].round(decimals=1) + 0  # No −0.
    missing, excess = peaks.tolist()
    terms = [mmd2_terms(ring(modes, random, f * SPREAD), held_out, KERNEL) for f in FACTORS]
    best = FACTORS[max(range(len(terms)), key=lambda index: terms[index].score)]

    recipe = replace(RECIPES["plain"], widths=(128, 128, 128), bandwidth=0.2)
    trainer, started = (
        Trainer(TrainingSet(train, context.device), recipe, context.seed),
        time.monotonic(),
    )
    trainer.advance(ITERATIONS, max(LEAST_SECONDS, 0.9 * context.left))
    seconds, samples = time.monotonic() - started, trainer.model.sample(POINTS).cpu()

    page.finding = (
        f"With the mode at ({RADIUS:g}, 0) moved onto the one at (−{RADIUS:g}, 0), the witness "
        f"finds mass missing at ({missing[0]:.1f}, {missing[1]:.1f}) and in excess at "
        f"({excess[0]:.1f}, {excess[1]:.1f}). The kernel score is highest at {best:g} times the "
        "true spread."
    )
    page.figures = {"missing": missing, "excess": excess, "best_spread": best}
    page.section(
        "Where a model has too little or too much mass",
        "The witness is the function that tells samples from held-out data best: the mean kernel "
        "to the data, less that to the samples. Red is too little mass, and blue too much. Dots "
        "are samples, and both maps have one scale.",
    )
    limit = float(values.abs().max())
    page.charts(
        {
            "A planted fault": _map(places, held_out, planted, KERNEL, limit),
            f"An MMD net, after {trainer.iterations:,} iterations ({seconds:.0f} s)": _map(
                places, held_out, samples, KERNEL, limit
            ),
        }
    )
    page.section(
        "MMD as a proper scoring rule",
        "The kernel score is attraction, 2 E k(sample, data), plus entropy, −E k(sample, another). "
        "Attraction alone would shrink each mode to a point, and entropy alone would scatter it. "
        "Their sum is highest for the data's own distribution.",
    )
    parts = {
        name: [(factor, getattr(one, name)) for factor, one in zip(FACTORS, terms, strict=True)]
        for name in ("attraction", "entropy", "score")
    }
    history = trainer.generator_step.terms
    during = {
        "attraction": [(step + 1, attraction) for step, attraction, _ in history],
        "entropy": [(step + 1, entropy) for step, _, entropy in history],
        "score": [(step + 1, attraction + entropy) for step, attraction, entropy in history],
    }
    page.charts(
        {
            "Modes of the wrong spread": lines(
                parts, "spread, over the true one", "", log="x", mode="lines+markers"
            ),
            "During that net's training": lines(during, "iteration", "", log="x"),
        }
    )
    return page


def _map(places: Tensor, data: Tensor, samples: Tensor, kernel: Kernel, limit: float) -> go.Figure:
    heights = witness(places, data, samples, kernel).view(len(GRID), -1).T
    axis, (x, y) = GRID.tolist(), samples[:DRAWN].T.tolist()
    traces = [
        go.Heatmap(
            x=axis,
            y=axis,
            z=heights.round(decimals=4).tolist(),
            colorscale="RdBu_r",
            zmin=-limit,
            zmax=limit,
            zsmooth="best",
        ),
        go.Scatter(x=x, y=y, mode="markers", marker={"color": "#333", "size": 2}, name="samples"),
    ]
    return figure(traces, {"constrain": "domain"}, {"scaleanchor": "x"}, height=400)
