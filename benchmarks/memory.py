"""Peak memory of whole processes, of which importing torch takes a fixed part."""

from collections.abc import Iterator

from benchmarks.timing import Row, run_python

SETS = "x, y = torch.randn(2, 100_000, 32);"
TRAIN = (
    "recipe = dataclasses.replace(mmd.RECIPES['data'], widths=(4,), latent_size=2, batch_size=8);"
    "trainer = mmd.Trainer(mmd.TrainingSet(torch.randn(100, 2)), recipe);"
    "trainer.advance({});"
    "print(len(trainer.generator_step.curve), 'curve points')"
)
JOBS = {
    "importing `mmd`": "",
    "exact MMD², 100,000 points a side in 32 dimensions": SETS + "mmd.mmd2(x, y, mmd.RBF(5))",
    "Parzen density of the same": SETS + "mmd.metrics.parzen.log_density(x, y, 1)",
    "a tiny net, 10,000 iterations": TRAIN.format(10_000),
    "the same, 1,000,000 iterations": TRAIN.format(1_000_000),
}


def rows() -> Iterator[Row]:
    for label, code in JOBS.items():
        done = run_python("-c", "import dataclasses, mmd, torch;" + code)
        yield {
            "job": f"{label} ({done.output})" if done.output else label,
            "peak MB": f"{done.megabytes:,.0f}",
        }
