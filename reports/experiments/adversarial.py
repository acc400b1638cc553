"""An adversarial net against MMD nets at equal time, from a cold start and from an MMD net."""

from dataclasses import replace

from mmd import RECIPES, Trainer
from reports.experiments.contest import Contest
from reports.experiments.lab import Bench, Lab, sheets
from reports.experiments.page import PAPER, Page

SEARCHED = {
    "gan": ("learning_rate", "critic_rate", "critic_noise", "latent_size"),
    "data": ("learning_rate", "bandwidth", "latent_size"),
}
WARM_SHARE = 0.4


def run(lab: Lab) -> Page:
    page = Page("Against an adversarial net", f"Sections 2, 5.2 and 6 of {PAPER}.")
    bench = Bench(lab)
    contest = Contest.search(bench, SEARCHED, entries=4, share=0.45)
    gan, seconds = contest.tuned["gan"], contest.final_seconds
    pace = Trainer(bench.data, RECIPES["data"]).forecast().pace.net
    started_warm = replace(gan, warm_iterations=max(1, int(WARM_SHARE * seconds / pace)))
    cold, warm, pixels, codes = entries = [
        bench.enter("Adversarial net", gan, seconds),
        bench.enter("Adversarial net, from an MMD net", started_warm, seconds),
        bench.enter("MMD net on pixels", contest.tuned["data"], seconds),
        bench.enter("MMD net on codes, not tuned", RECIPES["code"], seconds),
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
    page.table([entry.row() for entry in entries] + bench.published_rows())
    page.pictures(sheets(entries[:2]))
    page.pictures(sheets(entries[2:]))
    contest.show_search(page)
    return page
