"""Figure 2."""

from mmd import RECIPES
from reports.experiments.context import ExperimentContext, ImageBenchmark
from reports.experiments.page import PAPER, Page
from reports.experiments.paper_net import train_and_show
from studies.sources.presets import PRESETS


def run(context: ExperimentContext) -> Page:
    page, benchmark = (
        Page("The MMD net on MNIST", f"Figure 2 and section 5.2 of {PAPER}."),
        ImageBenchmark(context),
    )
    iterations = PRESETS["mnist"].budget.final_iterations
    entry = train_and_show(page, benchmark, RECIPES["paper"], iterations)
    page.finding = (
        f"After {entry.iterations:,} iterations, the paper's net scores {entry.nats:.0f} nats. "
    ) + (
        f"The paper reports 315 after {iterations:,}, with a tuned bandwidth and widths."
        if benchmark.published
        else "This is not MNIST, so the paper's score does not compare."
    )
    page.section(
        "Scores",
        "The paper does not give its widths, bandwidth, noise or learning rate. These are the "
        "defaults of the paper recipe, with no search.",
    )
    page.table([entry.row(), *benchmark.published_rows()])
    return page
