"""Mixtures of narrow Gaussians, on which generators are known to drop modes or to bridge them."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from benchmarks.timing import Row, run_python

ANGLES = np.arange(8) * np.pi / 4
MIXTURES = {
    "ring of 8": (2 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], 1), 0.02),
    "grid of 25": (2.0 * np.mgrid[-2:3, -2:3].reshape(2, -1).T, 0.05),
}


def rows() -> Iterator[Row]:
    random = np.random.default_rng(0)
    for name, (centres, spread) in MIXTURES.items():
        for count in (1_000, 10_000):
            with tempfile.TemporaryDirectory() as scratch:
                data, run, made = (Path(scratch, file) for file in ("data.npy", "run", "made.npy"))
                np.save(data, random.normal(random.choice(centres, count), spread))
                run_python("cli.py", "tune", data, "--time-budget", "40s", "--out", run)
                run_python("cli.py", "sample", run, "-n", 10_000, "-o", made)
                distances = cdist(np.load(made), centres) / spread
            near = (distances <= 3).mean(0)
            yield {
                "data": name,
                "rows": f"{count:,}",
                "within 3σ of a mode": f"{near.sum():.1%}",
                "the rarest mode, of an even share": f"{near.min() * len(centres):.0%}",
                "spread, of the true": f"{np.median(distances.min(1)) / np.sqrt(np.log(4)):.2f}",
            }
