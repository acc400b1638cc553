"""Figure 3, on the user's faces."""

from mmd import RECIPES
from reports.experiments.context import ExperimentContext, ImageBenchmark
from reports.experiments.page import PAPER, Page
from reports.experiments.paper_net import train_and_show
from studies.config.search_spaces import with_parameters
from studies.modalities.images.folders import find_pictures
from studies.sources.presets import PRESETS

TORONTO_SIZE = "48x48"


def run(context: ExperimentContext) -> Page:
    page = Page("The MMD net on faces", f"Figure 3 and section 5.3 of {PAPER}.")
    files = context.path is not None and context.path.is_dir() and find_pictures(context.path)
    benchmark, preset = (
        ImageBenchmark(context, "faces", TORONTO_SIZE if files else ""),
        PRESETS["faces"],
    )
    recipe = with_parameters(RECIPES[preset.recipe], preset.parameters)
    entry = train_and_show(page, benchmark, recipe, preset.budget.final_iterations)
    rows, (height, width, *_) = len(benchmark.dataset.train), benchmark.dataset.shape
    page.finding = (
        f"After {entry.iterations:,} iterations on {rows:,} faces of {width}×{height} pixels, the "
        f"paper's net scores {entry.nats:.0f} nats. The paper's own faces are not public, so its "
        "score does not compare."
    )
    page.section(
        "Scores",
        "The settings are the paper's: sigmoid layers of 1000, 600 and 1000 units, an RBF kernel, "
        "500 generated points, drawn again every 500 iterations. It trained for "
        f"{preset.budget.final_iterations:,} iterations on the Toronto Face Dataset. A score "
        "depends on the images and their size, so no published one stands beside ours.",
    )
    page.table([entry.row()])
    return page
