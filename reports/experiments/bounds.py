"""The paper's bounds, against simulated draws."""

import numpy as np
import torch
from torch import Tensor

from mmd import bounds
from reports.experiments import normal_family as family
from reports.experiments.context import ExperimentContext
from reports.experiments.page import PAPER, Page, lines

SIZES = (32, 128, 512, 2_048)
DRAWS, BATCH = 1_000, 20
DELTA = 0.05
MUS, SIGMAS = torch.tensor([-0.1, 0.0, 0.1, 0.5, 2.0]), torch.tensor([0.2, 0.9, 1.0, 1.1])
TRUTH = family.true_mmd2(MUS, SIGMAS[:, None]).flatten()
GENERATORS = len(TRUTH)


def simulate(size: int, random: torch.Generator) -> Tensor:
    """For each of `BATCH` draws: one estimate's error, and the regrets of two choices."""
    data, noise = torch.randn(2, BATCH, size, generator=random)
    samples = family.shifted(family.waves(SIGMAS[:, None] * noise[:, None])[:, :, None], MUS)
    estimates = family.estimate(family.waves(data)[:, None], samples.flatten(1, 2), size)
    farthest = TRUTH.argmax()  # Its estimate varies most.
    error = (estimates[:, farthest] - TRUTH[farthest]).abs()
    finite = TRUTH[estimates.argmin(1)] - TRUTH.min()
    return torch.stack([error, finite, family.true_mmd2(*family.fit(data, noise))], 1)


def run(context: ExperimentContext) -> Page:
    page, random = Page("The bounds", f"Section 4 and the appendix of {PAPER}."), context.random()
    batches = [
        torch.stack([simulate(size, random) for size in SIZES])
        for _ in context.repeats(DRAWS // BATCH, least=1)
    ]
    errors, regrets, continuous = torch.cat(batches, 1).unbind(2)
    draws = errors.shape[1]
    limits = {
        "deviation": [bounds.deviation_bound(size, DELTA) for size in SIZES],
        "generalisation": [bounds.generalisation_bound(size, DELTA, GENERATORS) for size in SIZES],
    }
    measured = {"deviation": errors, "generalisation": regrets}
    broken = {name: (torch.tensor(limits[name]) < measured[name].T).sum(0) for name in limits}
    mean_regret = continuous.mean(1).tolist()
    slope = float(np.polyfit(np.log(SIZES), np.log(mean_regret), 1)[0])
    worst = max(int(counts.max()) for counts in broken.values())
    page.finding = (
        f"At its worst size, a bound was exceeded in {worst} of {draws:,} draws, where "
        f"{DELTA:.0%} may. The error of the best generator falls as M to the power {slope:.2f}; "
        "the main theorem promises −0.5."
    )
    page.figures = {"draws": draws, "sizes": SIZES, "slope": slope} | {
        name: {
            "bounds": limits[name],
            "largest": measured[name].amax(1).tolist(),
            "exceeded": broken[name].tolist(),
        }
        for name in limits
    }

    def table(name: str, what: str, possible: float) -> None:
        page.table(
            [
                {
                    "points a side, M": f"{size:,}",
                    "bound": f"{limit:.3f}" + " (says nothing)" * (limit > possible),
                    f"95th percentile of the {what}": f"{values.quantile(0.95):.4f}",
                    "largest": f"{values.max():.4f}",
                    "draws over the bound": f"{count} of {draws:,}",
                }
                for size, limit, values, count in zip(
                    SIZES, limits[name], measured[name], broken[name].tolist(), strict=True
                )
            ]
        )

    page.section(
        "One estimate (Theorem 4)",
        "Data are standard normal, the generator is μ + σw and the kernel an RBF of bandwidth 1, "
        "so the true MMD² is known. With probability 1 − δ, the estimate is within "
        f"4K √(log(2/δ) / M) of it. Here K = 1 and δ = {DELTA}.",
    )
    table("deviation", "error", 2)
    page.section(
        f"The best of {GENERATORS} generators (Theorem 5 and its corollary)",
        "The regret is how much the true MMD² of the generator with the least estimate exceeds "
        "that of the best. Setting (T + 1) · 2 exp(−ε²M / 16K²) = δ and solving for ε bounds it by "
        "2ε = 8K √(log(2(T + 1)/δ) / M).",
    )
    table("generalisation", "regret", float(TRUTH.max() - TRUTH.min()))
    page.section(
        "Any μ and σ (Theorem 1)",
        "Its constants are unknown, so its rate is drawn through the first measured point. The "
        "parameters' error does fall at that rate. But near the optimum the true MMD² is "
        "quadratic in them, so the regret falls twice as steeply.",
    )
    scale = mean_regret[0] / bounds.rate(SIZES[0], 1)
    curves = {
        "measured": [*zip(SIZES, mean_regret, strict=True)],
        "predicted rate": [(size, scale * bounds.rate(size, 1)) for size in SIZES],
    }
    chart = lines(curves, "points a side, M", "mean regret", log="xy", mode="lines+markers")
    page.charts({f"Mean over {draws:,} draws": chart})
    page.section("How many samples?", "For an error of at most ε, with probability 1 − δ.")
    page.table(
        [
            {
                "ε": f"{error}",
                "δ": f"{delta}",
                "one estimate": f"{bounds.samples_needed(error, delta):,}",
                **{
                    f"the best of {count:,}": f"{bounds.samples_needed(error, delta, count):,}"
                    for count in (GENERATORS, 10**6)
                },
            }
            for error in (0.1, 0.01)
            for delta in (0.05, 0.001)
        ]
    )
    return page
