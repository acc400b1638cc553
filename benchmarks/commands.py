"""Wall time and peak memory of the commands, on the `digits` demonstration."""

import statistics
import tempfile
from collections.abc import Iterator

from benchmarks.timing import Row, run_python

REPEATS = {
    "tune --out RUN": 1,
    "--help": 5,
    "status RUN": 5,
    "report RUN": 3,
    "evaluate RUN": 3,
    "sample RUN -n 10000 -o RUN/s.npy": 3,
    "sample RUN -n 1000000 -o RUN/s.npy": 1,
}


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for command, repeats in REPEATS.items():
            words = [word.replace("RUN", folder) for word in command.split()]
            runs = [run_python("cli.py", *words) for _ in range(repeats)]
            yield {
                "command": f"`{command}`",
                "seconds": f"{statistics.median(run.seconds for run in runs):.2f}",
                "peak MB": f"{max(run.megabytes for run in runs):,.0f}",
            }
