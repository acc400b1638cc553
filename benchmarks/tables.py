"""Tables: `tune` by itself, our recipe against its peers, and how well the score ranks models."""

import io
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from scipy.stats import spearmanr

from benchmarks.table_judge import Table
from benchmarks.table_peers import PEERS
from benchmarks.timing import ROOT, Row, run_python
from mmd import RECIPES, Trainer, TrainingSet
from mmd.families.registry import family_of
from mmd.metrics.registry import SCORE
from mmd.metrics.result import SAMPLES
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.modalities.registry import spec_of
from studies.modalities.tables.samples import as_frame
from studies.sources.load import Source, load
from tuner.evaluation.scoring import scorer_of

STUDY = "tune --time-budget 5m"
MOST_SAMPLES = 20_000
PEER_SHARE = 0.2  # Of the strongest peer's time, what ours gets.
VARIED: list[tuple[str, dict[str, Any]]] = [
    ("columns", {}),
    ("columns", {"learning_rate": 1e-3}),
    ("columns", {"widths": (8, 8, 8)}),
    ("columns", {"kernel_weight": 0.0}),
    ("table", {}),
    ("table", {"clusters": 1}),
]
STOPS = (5, 20, 60, 180, 540)


def studies(
    tables: Sequence[Table], commands: Sequence[str] | None, seeds: int, keep: Path | None
) -> Iterator[Row]:
    """Medians over the seeds, with the range in brackets."""
    for table, (index, command) in product(tables, enumerate(commands or [STUDY])):
        results = []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as scratch:
                run = Path(keep or scratch, f"{table.name}-{index}-seed-{seed}").resolve()
                run_python("cli.py", *command.split(), table.path, "--seed", seed, "--out", run)
                run_python("cli.py", "sample", run, "-n", _count(table), "-o", run / "samples.csv")
                results.append(table.judge(pd.read_csv(run / "samples.csv")))
        spans = {
            name: "{:.3f} ({:.3f} to {:.3f})".format(*values.quantile([0.5, 0, 1]))
            for name, values in pd.DataFrame(results).items()
        }
        yield {"table": table.name, "command": f"`{command}`", **spans}


def peers(tables: Sequence[Table], python: str) -> Iterator[Row]:
    """Times are from a table to a model, and from that to a data frame, without any imports."""
    for table in tables:
        times = {}
        for peer in PEERS:
            with tempfile.TemporaryDirectory() as scratch:
                words = [
                    ROOT / "benchmarks/table_peers.py",
                    peer,
                    table.path,
                    "made.csv",
                    _count(table),
                ]
                output = subprocess.check_output(
                    [python, "-P", *map(str, words)], cwd=scratch, text=True
                )
                times[peer] = [*map(float, output.split()[-2:])]
                yield _timed(table, peer, times[peer], pd.read_csv(Path(scratch, "made.csv")))
        started = time.perf_counter()
        dataset = load(Source(data=table.path), ReadOptions())
        trainer = _trainer(dataset, "columns", {})
        left = PEER_SHARE * times["TabularARGN"][0] - (time.perf_counter() - started)
        trainer.generator_step.aim(*trainer.stage.targets())
        deque(trainer.generator_step.leg(10**6, left), 0)
        fitted = time.perf_counter()
        made = as_frame(dataset.schema, trainer.model.sample(_count(table)).numpy(), 0)
        own = [fitted - started, time.perf_counter() - fitted]
        yield _timed(table, "columns", own, _as_saved(dataset, made))


def ranks(tables: Sequence[Table]) -> Iterator[Row]:
    """Spearman's correlation between the validation score and detection, over 30 models."""
    for table in tables:
        dataset = load(Source(data=table.path), ReadOptions())
        joint = replace(dataset, schema=replace(dataset.schema, joint_window=True))
        scorers, results = [*map(scorer_of, (dataset, joint))], []
        for name, changes in VARIED:
            trainer = _trainer(dataset, name, changes)
            for stop in STOPS:
                trainer.advance(stop)
                samples = trainer.model.sample(SAMPLES)
                made = _as_saved(dataset, as_frame(dataset.schema, samples.numpy(), 0))
                scores = [scorer.estimate(samples, [SCORE])[0] for scorer in scorers]
                results.append([-table.detection(made), *scores])
        columns, one = spearmanr(results).statistic[0, 1:]
        yield {
            "table": table.name,
            "column by column": f"{columns:.2f}",
            "one window": f"{one:.2f}",
        }


def _trainer(dataset: Dataset, name: str, changes: dict[str, Any]) -> Trainer:
    recipe = family_of(RECIPES[name]).start(RECIPES[name], spec_of(dataset), "kde")
    train = torch.from_numpy(dataset.train)
    data = TrainingSet(
        train, coding=dataset.coding, points=dataset.points, disclosure=dataset.disclosure
    )
    return Trainer(data, replace(recipe, **changes))


def _as_saved(dataset: Dataset, made: pd.DataFrame) -> pd.DataFrame:
    """As pandas reads it from the file that `sample` writes."""
    padded = {
        one.name: {word.strip(): word for word in one.spelling.padded}
        for one in dataset.schema.columns
        if one.spelling.padded
    }
    return pd.read_csv(io.StringIO(made.replace(padded).to_csv(index=False)))


def _timed(table: Table, name: str, seconds: Sequence[float], made: pd.DataFrame) -> Row:
    times = {"seconds to fit": f"{seconds[0]:.1f}", "to sample": f"{seconds[1]:.2f}"}
    figures = {key: f"{value:.3f}" for key, value in table.judge(made).items()}
    return {"table": table.name, "generator": name, **times, **figures}


def _count(table: Table) -> int:
    return min(MOST_SAMPLES, len(table.train))
