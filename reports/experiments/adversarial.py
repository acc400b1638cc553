"""An adversarial net against MMD nets at equal time, from a cold start and from an MMD net."""

from dataclasses import replace

from mmd import RECIPES, Trainer
from reports.experiments.context import ExperimentContext, ImageBenchmark, sheets
from reports.experiments.page import PAPER, Page
from reports.experiments.recipe_comparison import RecipeComparison

SEARCHED = {
    "gan": ("learning_rate", "critic_rate", "critic_noise", "latent_size"),
    "plain": ("learning_rate", "bandwidth", "latent_size"),
}
WARM_SHARE = 0.4


def run(context: ExperimentContext) -> Page:
    page = Page("Against an adversarial net", f"Sections 2, 5.2 and 6 of {PAPER}.")
    benchmark = ImageBenchmark(context)
    comparison = RecipeComparison.search(benchmark, SEARCHED, entries=4, share=0.45)
    gan, seconds = comparison.tuned["gan"], comparison.final_seconds
    pace = Trainer(benchmark.data, RECIPES["plain"]).forecast().step_times.net
    started_warm = replace(gan, warm_iterations=max(1, int(WARM_SHARE * seconds / pace)))
    cold, warm, pixels, codes = entries = [
        benchmark.enter("Adversarial net", gan, seconds),
        benchmark.enter("Adversarial net, from an MMD net", started_warm, seconds),
        benchmark.enter("MMD net on pixels", comparison.tuned["plain"], seconds),
        benchmark.enter("MMD net on codes, not tuned", RECIPES["code"], seconds),
    ]
    page.finding = (
        f"In {seconds:.0f} s each, the adversarial net scores {cold.nats:.0f} nats, the MMD net on "
        f"pixels {pixels.nats:.0f} and that on codes {codes.nats:.0f}. Started from an MMD net, "
        f"the adversarial net scores {warm.nats:.0f}."
    )
    page.figures = {entry.name: entry.figures() for entry in entries}
    page.section(
        "Scores",
        "The adversarial net has the generator of the MMD net on pixels, and the paper's schedule: "
        "two steps of the discriminator for each of the generator. The warm start's "
        f"{started_warm.warm_iterations:,} iterations as an MMD net come out of its time, and it "
        "has the settings that were tuned for the cold one. The published nets had 7.5 and 5 GPU "
        "hours. The score favours MMD nets, as the paper says, so read the side metrics too. Each "
        "row is one run.",
    )
    page.table([entry.row() for entry in entries] + benchmark.published_rows())
    page.pictures(sheets(entries[:2]))
    page.pictures(sheets(entries[2:]))
    comparison.show_search(page)
    return page
