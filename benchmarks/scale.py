"""Long tables of 50 mixed columns: how soon training starts, and the memory that it takes."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import Finished, Row, run_python

ROWS = 1_000_000
# The command line, stopped where the first trial would begin.
UNTIL_TRAINING = (
    "import sys, cli, tuner.run.launch; tuner.run.launch.search = lambda *_, **__: sys.exit();"
    "cli.main(sys.argv[1:])"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, table = Path(scratch), pa.Table.from_pandas(made_up(ROWS))
        pyarrow.csv.write_csv(table[: ROWS // 10], folder / "100,000 rows.csv")
        pyarrow.csv.write_csv(table, folder / "1,000,000 rows.csv")
        pyarrow.parquet.write_table(table, folder / "1,000,000 rows.parquet")
        del table
        for index, data in enumerate(sorted(folder.iterdir())):
            done = run_python("-c", UNTIL_TRAINING, "tune", data, "--out", folder / str(index))
            yield _row(f"until training starts, {data.name}", done)
        data, run = folder / "1,000,000 rows.csv", folder / "run"
        done = run_python("cli.py", "tune", data, "--time-budget", "90s", "--out", run)
        yield _row(f"`tune --time-budget 90s`, {data.name}", done)
        for count, suffix in ((ROWS, "parquet"), (ROWS // 10, "csv"), (10 * ROWS, "csv")):
            done = run_python("cli.py", "sample", run, "-n", count, "-o", folder / f"s.{suffix}")
            yield _row(f"`sample -n {count}` to .{suffix}", done)


def made_up(count: int) -> pd.DataFrame:
    """Floats at full precision, prices, counts, categories, flags and dates, on five factors."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(count, 5))
    columns: dict[str, object] = {"id": np.arange(count)}
    for index in range(49):
        z = factors @ random.normal(size=5) / 3 + random.normal(size=count) / 2
        if index < 14:
            columns[f"float_{index}"] = z
        elif index < 24:
            columns[f"price_{index}"] = np.where(z > 1.5, np.nan, (40 * np.exp(z)).round(2))
        elif index < 34:
            columns[f"count_{index}"] = random.poisson(np.exp(z))
        elif index < 44:
            names = np.array([f"kind {level}" for level in range(3 + 2 * (index - 34))], object)
            columns[f"kind_{index}"] = names[(4 * z).astype(int) % len(names)]
        elif index < 47:
            columns[f"flag_{index}"] = z > 0
        else:
            columns[f"time_{index}"] = np.datetime64("2020-01-01", "s") + (2e7 * z).astype(int)
    return pd.DataFrame(columns)


def _row(job: str, done: Finished) -> Row:
    return {"job": job, "seconds": f"{done.seconds:.0f}", "peak MB": f"{done.megabytes:,.0f}"}
