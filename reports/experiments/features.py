"""The two kernels that the texts propose and do not build, against the pixel kernel."""

from mmd import RECIPES
from reports.experiments.context import ExperimentContext, ImageBenchmark, sheets
from reports.experiments.page import ESSAY, PAPER, Page
from reports.experiments.recipe_comparison import RecipeComparison

SEARCHED = {
    "plain": ("learning_rate", "bandwidth"),
    "edges": ("learning_rate", "bandwidth", "raw_weight"),
    "learned": ("learning_rate", "bandwidth", "raw_weight", "critic_rate", "critic_noise"),
}
NAMES = {"plain": "Pixel kernel", "edges": "Edge kernel", "learned": "Learned kernel"}


def run(context: ExperimentContext) -> Page:
    page = Page("Kernels on features", f"Proposed in section 5.2 of {PAPER}, and in {ESSAY}.")
    benchmark = ImageBenchmark(context)
    comparison = RecipeComparison.search(benchmark, SEARCHED, entries=4, share=0.45)
    seconds = comparison.final_seconds
    entries = [
        benchmark.enter(NAMES[name], recipe, seconds) for name, recipe in comparison.tuned.items()
    ]
    entries.append(benchmark.enter("Kernel on codes (auto), not tuned", RECIPES["code"], seconds))
    pixels, edges, learned, codes = entries
    page.finding = (
        f"In {seconds:.0f} s each, the pixel kernel scores {pixels.nats:.0f} nats, the edge kernel "
        f"{edges.nats:.0f} and the learned kernel {learned.nats:.0f}. The kernel on an "
        f"autoencoder's codes, which auto chooses, scores {codes.nats:.0f}."
    )
    page.figures = {entry.name: entry.figures() for entry in entries}
    page.section(
        "Scores",
        "The edge kernel sees how much edge of each direction lies in each neighbourhood, which a "
        "small shift hardly changes. The learned kernel sees 16 features of a net that is trained "
        "to raise the MMD. Both see the pixels too, by a weight that is tuned. The first three "
        "have the same generator, and each row is one run.",
    )
    page.table([entry.row() for entry in entries] + benchmark.published_rows()[-1:])
    page.pictures(sheets(entries[:2]))
    page.pictures(sheets(entries[2:]))
    comparison.show_search(page)
    return page
