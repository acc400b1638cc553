"""`compare`: a two-sample test on any two data sets, and the rows that differ most."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmd import two_sample_test
from mmd.discrepancy.two_sample import PERMUTATIONS
from studies.data.read_options import ReadOptions
from studies.errors import user_input
from studies.log import log, printable
from studies.modalities.array_files import RawArray
from studies.modalities.images import idx
from studies.modalities.images.folders import Levels
from studies.modalities.pairs import Raw, pair
from studies.sources.load import read
from studies.sources.presets import PRESETS
from tuner.request import Request, locate, with_study_file

LISTED = 5
LEVEL = 0.05
LINE_WIDTH = 150


def compare(
    a: Any,
    b: Any,
    reading: ReadOptions | None = None,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
) -> dict[str, Any]:
    """Each is anything that `tuner.tune` takes. The result is what `compare --json` prints."""
    first, reading_a = _read(a, reading or ReadOptions(), "A")
    reading = reading or ReadOptions()
    if isinstance(first, list) and first[0].pictures and not reading.size and _is_folder(b):
        height, width = first[0].values.shape[1:3]
        reading = replace(reading, image_size=f"{width}x{height}")
    levels = first[0].levels if isinstance(first, list) else ()
    second, reading_b = _read(b, reading, "B", levels)
    notes: list[str] = []
    sides = pair([first, second], [reading_a, reading_b], notes)
    for note in notes:
        log.info("%s", note)
    points = sides[0].points, sides[1].points
    with user_input():
        test = two_sample_test(*points, permutations=permutations, seed=seed)
    most = [
        [
            side.describe(index) | {"witness": float(values[index])}
            for index in (sign * values).topk(min(LISTED, len(values))).indices.tolist()
        ]
        for side, values, sign in zip(sides, test.witnesses(*points), (1, -1), strict=True)
    ]
    return {
        "mmd2": test.mmd2,
        "p_value": test.p_value,
        "rows": [*map(len, points)],
        "permutations": permutations,
        "kernels": [*map(asdict, test.kernels)],
        "witness_kernel": test.kernels.index(test.best),
        "most_in_a": most[0],
        "most_in_b": most[1],
    }


def describe_comparison(result: Mapping[str, Any]) -> str:
    p, permutations = result["p_value"], result["permutations"]
    verdict = (
        "They differ, at the 5% level."
        if p <= LEVEL
        else "No difference was found at the 5% level, which does not show that there is none."
    )
    least = ", the least that they can give" * (p * (permutations + 1) < 1.5)
    lines = [
        verdict,
        "rows      {:,} and {:,}".format(*result["rows"]),
        f"p-value   {p:.3g}, over {len(result['kernels'])} kernels and {permutations:,} "
        f"permutations{least}",
        f"MMD²      {result['mmd2']:.3g}, by the RBF kernel at the median distance",
    ]
    for key, title in (
        ("most_in_a", "A has most, and B least"),
        ("most_in_b", "B has most, and A least"),
    ):
        lines.append(f"\nWhere {title}" + " (perhaps by chance)" * (p > LEVEL) + ":")
        for row in result[key]:
            cells = " ".join(f"{name}={value}" for name, value in row.get("values", {}).items())
            cells = " ".join(cells.split())
            cells = cells[:LINE_WIDTH] + "..." * (len(cells) > LINE_WIDTH)
            lines.append(f"  {row['witness']:+.4f}  {row['place']}  {cells}".rstrip())
    return printable("\n".join(lines))


def _read(
    data: Any, reading: ReadOptions, name: str, levels: Levels = ()
) -> tuple[Raw, ReadOptions]:
    if not isinstance(data, str | os.PathLike):
        return read(data, reading, name), reading
    source = f"./{data}" if data in PRESETS and Path(data).exists() else str(data)
    request = Request(command="", source=source, out=Path(), reading=reading.options())
    where = locate(with_study_file(request), None)
    reading = replace(where.reading, label="")
    preset = where.source in PRESETS and (PRESETS[where.source].load or not where.data)
    if not (preset or idx.holds_both_splits(Path(where.data))):
        return read(where.data, reading, name, levels=levels), reading
    dataset = replace(where, reading=ReadOptions()).load()
    images = np.concatenate([dataset.train, dataset.validation, dataset.test])
    return [RawArray(origin=str(data), values=images, pictures=True)], reading


def _is_folder(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).expanduser().is_dir()
