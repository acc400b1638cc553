"""Long tables of 20 mixed columns: how soon training starts, and the memory that it takes."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.timing import Row, run_python

ROWS = 10_000_000
# The command line, stopped where the first trial would begin.
UNTIL_TRAINING = (
    "import sys, cli, tuner.run.launch; tuner.run.launch.search = lambda *_, **__: sys.exit();"
    "cli.main(sys.argv[1:])"
)


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, table = Path(scratch), pa.Table.from_pandas(made_up(ROWS))
        for count in (ROWS // 100, ROWS // 10, ROWS):
            pyarrow.csv.write_csv(table[:count], folder / f"{count:,} rows.csv")
        pyarrow.parquet.write_table(table, parquet := folder / f"{ROWS:,} rows.parquet")
        del table
        for index, data in enumerate(sorted(folder.iterdir(), key=lambda one: len(one.name))):
            words = ("-c", UNTIL_TRAINING, "tune", data, "--out", folder / str(index))
            yield _row(f"until training starts, {data.name}", *words)
        run, budget = (
            folder / "run",
            ("--trials", 2, "--iterations", 2_000, "--final-iterations", 4_000),
        )
        yield _row(
            f"a short `tune`, {parquet.name}", "cli.py", "tune", parquet, *budget, "--out", run
        )
        for count in (ROWS // 100, ROWS // 2):
            yield _row(
                f"`sample -n {count}`", "cli.py", "sample", run, "-n", count, "-o", folder / "s.csv"
            )


def made_up(count: int) -> pd.DataFrame:
    """Floats at full precision, prices, counts, categories, flags and dates, on five factors."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(count, 5))
    columns: dict[str, object] = {"id": np.arange(count)}
    for index in range(19):
        z = factors @ random.normal(size=5) / 3 + random.normal(size=count) / 2
        if index < 5:
            columns[f"float_{index}"] = z
        elif index < 9:
            columns[f"price_{index}"] = np.where(z > 1.5, np.nan, (40 * np.exp(z)).round(2))
        elif index < 13:
            columns[f"count_{index}"] = random.poisson(np.exp(z))
        elif index < 17:
            names = np.array([f"kind {level}" for level in range(3 + 5 * (index - 13))], object)
            columns[f"kind_{index}"] = names[(4 * z).astype(int) % len(names)]
        elif index < 18:
            columns[f"flag_{index}"] = z > 0
        else:
            columns[f"time_{index}"] = np.datetime64("2020-01-01", "s") + (2e7 * z).astype(int)
    return pd.DataFrame(columns)


def _row(job: str, *arguments: object) -> Row:
    """The memory is that of all the command's processes, with shared pages counted once."""
    peak, over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not over.wait(0.25):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_full_info().pss for child in children))

    threading.Thread(target=watch, daemon=True).start()
    done = run_python(*arguments)
    over.set()
    return {"job": job, "seconds": f"{done.seconds:.0f}", "peak MB": f"{peak / 1e6:,.0f}"}
