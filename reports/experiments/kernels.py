"""Three kernels at equal budgets, each at the median heuristic and at a tuned bandwidth."""

from dataclasses import replace
from typing import Any

from optuna.distributions import FloatDistribution

from mmd import RECIPES
from reports.experiments.context import (
    ExperimentContext,
    ImageBenchmark,
    best_of,
    sheets,
    trials_in,
)
from reports.experiments.page import PAPER, Page, lines

KERNELS: dict[Any, str] = {
    "rbf": "RBF",
    "rational_quadratic": "Rational quadratic",
    "laplacian": "Laplacian",
}
TRIALS, SHORTEST_TRIAL = 7, 3.0
SEARCH_SHARE = 0.5
RECIPE = replace(RECIPES["plain"], bandwidth=0.35)


def run(context: ExperimentContext) -> Page:
    page, benchmark = Page("Three kernels", f"Section 5.2 of {PAPER}."), ImageBenchmark(context)
    trials = trials_in(SEARCH_SHARE * context.left / len(KERNELS), TRIALS, SHORTEST_TRIAL)
    each = benchmark.training_time(RECIPE, trials * len(KERNELS), 2 * len(KERNELS)) / len(KERNELS)
    tuned, median, slices = [], [], {}
    for kernel, name in KERNELS.items():
        recipe = replace(RECIPE, kernel=kernel)
        space = {"bandwidth": FloatDistribution(0.1, 1.0, log=True)}
        study = benchmark.tune(recipe, dict(space), trials, SEARCH_SHARE * each / trials)
        slices[name] = sorted((t.params["bandwidth"], t.value) for t in study.trials if t.value)
        best, seconds = best_of(recipe, study), (1 - SEARCH_SHARE) * each / 2
        tuned.append(benchmark.enter(f"{name}, tuned: {best.bandwidth:.2f}", best, seconds))
        median.append(
            benchmark.enter(f"{name}, median: 1", replace(recipe, bandwidth=1.0), seconds)
        )

    winner = max(tuned, key=lambda entry: entry.validation)
    gains = [ours.nats - theirs.nats for ours, theirs in zip(tuned, median, strict=True)]
    page.finding = (
        f"On validation data the {KERNELS[winner.recipe.kernel]} kernel is best, and it scores "
        f"{winner.nats:.0f} nats on the test set. The paper found the RBF best. Against the "
        f"median heuristic, tuning gains {min(gains):.0f} to {max(gains):.0f} nats."
    )
    page.figures = {entry.name: entry.figures() for entry in tuned + median}
    page.section(
        "Scores",
        f"Bandwidths are multiples of the median distance, {benchmark.data.median:.2f}. The net is "
        "the plain recipe's, on pixels, since the paper's own learns too little in seconds to tell "
        "kernels apart. The paper gives no score for its other kernels. Each row is one run.",
    )
    rows = [entry.row() for pair in zip(tuned, median, strict=True) for entry in pair]
    page.table(rows + benchmark.published_rows()[-1:])
    page.pictures(sheets(tuned))
    page.pictures(sheets(median))
    page.section(
        "The search",
        f"Each kernel had {trials} trials of {SEARCH_SHARE * each / trials:.1f} s. Where a kernel "
        "is too narrow, samples lose the data and the score falls off the chart.",
    )
    chart = lines(slices, "bandwidth", "validation score (nats)", log="x", mode="lines+markers")
    top = max(score for points in slices.values() for _, score in points)
    page.charts({"Trials": chart.update_yaxes(range=[top - 200, top + 20])})
    return page
