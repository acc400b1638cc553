"""How often the verdict catches a planted fault and passes fresh real data, beside SDMetrics.

Each data set is halved at random. One half is the data, and the other stands in for samples.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks import planted
from benchmarks.table_judge import Table
from benchmarks.timing import Row
from mmd.audit.checks import Check
from mmd.audit.verdict import failures
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.modalities.sample_set import SampleSet
from studies.modalities.tables.table import read_like
from studies.sources.load import Source, load, read
from tuner.evaluation.audit import audit
from tuner.evaluation.scoring import scorer_of
from tuner.request import find_data

ROWS, SAMPLES, IMAGES = 8_000, 4_000, 3_000
FRESH = "none: fresh real data"
FRESH_DRAWS = 3  # For each seed.
PEER_MARGIN = 0.01  # Below its lowest score for that table's fresh data, SDMetrics has caught it.


def rows(
    tables: Sequence[Table], images: Sequence[str], seeds: Sequence[int], peer: bool = True
) -> Iterator[Row]:
    results: dict[tuple[str, str], list[tuple[bool, ...]]] = defaultdict(list)
    for kind, cases in (
        *(("tables", _of_table(one, seeds, peer)) for one in tables),
        *(("images", _of_images(one, seeds)) for one in images),
    ):
        for fault, *outcome in cases:
            results[kind, fault].append(tuple(outcome))
            results[kind, "all faults"] += [tuple(outcome)] * (fault != FRESH)
    for (kind, fault), own in sorted(results.items()):
        flagged, named, *peers = np.sum(own, 0)
        yield {
            "data": kind,
            "fault": fault,
            "cases": str(len(own)),
            "unsound": str(flagged),
            "culprit first": "" if fault == FRESH else str(named),
            "SDMetrics flags": "".join(map(str, peers)),
        }


def _halvings(
    count: int, seeds: Sequence[int]
) -> Iterator[tuple[Any, Any, np.random.Generator, bool]]:
    """The rows of the data and of the samples, and whether faults are planted in this one."""
    for seed in seeds:
        for draw in range(FRESH_DRAWS):
            random = np.random.default_rng([seed, draw])
            data, fresh = np.array_split(random.permutation(count), 2)
            yield data[:ROWS], fresh[:SAMPLES], random, draw == 0


def _of_table(table: Table, seeds: Sequence[int], peer: bool) -> Iterator[tuple[Any, ...]]:
    every = pd.concat([table.train, table.test]).drop_duplicates(ignore_index=True)
    cases = []
    for first, second, random, plant in _halvings(len(every), seeds):
        data, fresh = (every.iloc[part].reset_index(drop=True) for part in (first, second))
        judge = _judge(dataset := load(Source(data=data), ReadOptions()))
        faults = (
            [*planted.in_table(fresh, data.iloc[dataset.rows], dataset, random)] if plant else []
        )
        for fault, samples, culprits in [(FRESH, fresh, set()), *faults]:
            sheet: Any = read(samples, ReadOptions(), "samples")[0]
            found = judge(read_like(sheet, dataset))
            scores = _sdmetrics(data, samples) if peer else ()
            cases.append((fault, bool(found), _is_named(found, culprits), scores))
    least = np.min([scores for fault, *_, scores in cases if fault == FRESH], 0) - PEER_MARGIN
    for *own, scores in cases:
        yield (*own, bool((scores < least).any())) if peer else tuple(own)


def _of_images(source: str, seeds: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    whole = find_data(source).load()
    every = np.concatenate([whole.train, whole.validation])
    for first, second, random, plant in _halvings(len(every), seeds):
        judge = _judge(dataset := load(Source(data=every[first[:IMAGES]]), ReadOptions()))
        fresh = every[second[:IMAGES]]
        faults = [*planted.in_images(fresh, dataset.train, random)] if plant else []
        for fault, samples, culprits in [(FRESH, fresh, set()), *faults]:
            found = judge(samples.astype(np.float32))
            yield fault, bool(found), _is_named(found, culprits)


def _judge(dataset: Dataset) -> Callable[[Any], list[Check]]:
    scorer = scorer_of(dataset)

    def judge(samples: Any) -> list[Check]:
        sample_set = SampleSet(torch.from_numpy(samples), dataset)
        found = audit(sample_set, scorer, scorer.score(sample_set.samples))
        return failures([*found.checks, *found.symptoms.checks()])

    return judge


def _is_named(found: list[Check], culprits: set[str]) -> bool:
    """A culprit is a column, or where the fault has none, a finding's name."""
    return bool(found and culprits & {found[0].name, *found[0].columns})


def _sdmetrics(data: pd.DataFrame, samples: pd.DataFrame) -> tuple[float, ...]:
    """Each property of its quality and its diagnostic report. It gives scores, and no verdict."""
    from sdmetrics.reports.single_table import DiagnosticReport, QualityReport

    numbers = data.select_dtypes("number")
    kinds = {name: {"sdtype": "numerical" if name in numbers else "categorical"} for name in data}
    scores = []
    for report in (QualityReport(), DiagnosticReport()):
        report.generate(data, samples, {"columns": kinds}, verbose=False)
        scores += report.get_properties()["Score"].fillna(1).tolist()
    return tuple(scores)
