"""Figures 2 and 3: the paper's net, its samples before and after a period of fixed noise."""

import time

import torch

from mmd import Recipe, Trainer
from reports.experiments.context import SHOWN, Entry, ImageBenchmark
from reports.experiments.page import Page, lines

EARLY = 2_000  # Iterations, in the paper's first learning curve.
EARLY_GAP = 10
LATE_POINTS = 300
FURTHER_SHARE = 0.25  # Of a small budget, the most for the further iterations.


def train_and_show(page: Page, benchmark: ImageBenchmark, recipe: Recipe, iterations: int) -> Entry:
    """Up to the paper's `iterations`, which no CPU reaches in minutes."""
    trainer = Trainer(benchmark.data, recipe, benchmark.context.seed)
    generator_step, forecast = trainer.generator_step, trainer.forecast()
    seconds, period = benchmark.training_time(recipe, 0, 1), recipe.noise_period
    further = max(1, min(period, int(FURTHER_SHARE * seconds / forecast.step_times.net)))
    seconds = max(1e-3, seconds - forecast.seconds_to(further))
    reach = min(iterations, seconds / forecast.step_times.net)
    late_gap, curve, started = max(EARLY_GAP, int(reach / LATE_POINTS)), [], time.monotonic()
    trainer.expect(int(reach))
    for _ in trainer.leg(iterations, seconds):
        if (step := trainer.iterations - 1) % (EARLY_GAP if step <= EARLY else late_gap) == 0:
            curve.append((step, generator_step.latest_terms().mmd2))
    entry = benchmark.score("Ours: the paper's net", trainer, time.monotonic() - started)

    # On to the next draw of the noise, which the net has never seen.
    start = generator_step.steps = generator_step.leg_start = (
        trainer.iterations // period + 1
    ) * period
    generator_step.prepare(start)
    noise = generator_step.draws()[0][:SHOWN]
    with torch.no_grad():
        before = trainer.model(noise)
    trainer.advance(start + further)
    with torch.no_grad():
        after = trainer.model(noise)

    page.figures = entry.figures() | {"further_iterations": further}
    page.section(
        "Samples", "The two sheets of samples come from the same noise, and are not selected."
    )
    page.pictures(
        {
            "Training data": benchmark.real,
            f"After {further:,} more, on that noise": after,
            f"New samples, after {entry.iterations:,} iterations": before,
        }
    )
    page.section(
        "Learning curves",
        f"The unbiased MMD² of single minibatches. The noise is drawn again every {period} "
        "iterations, and in between the net fits those very points.",
    )
    parts = {
        f"The first {min(EARLY, entry.iterations):,} iterations": [
            p for p in curve if p[0] <= EARLY
        ],
        f"From iteration {EARLY:,}": [point for point in curve if point[0] > EARLY],
    }
    page.charts({name: lines({"": c}, "iteration", "MMD²") for name, c in parts.items() if c})
    if entry.iterations <= EARLY:
        page.text("The budget did not reach the paper's second curve, which starts at 2,000.")
    return entry
