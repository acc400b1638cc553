"""`compare`: a two-sample test on any two data sets, and the rows that differ most."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from mmd import two_sample_test
from mmd.discrepancy.two_sample import PERMUTATIONS
from studies.data.read_options import ReadOptions
from studies.errors import user_input
from studies.log import log, printable
from studies.modalities.registry import modality_holding
from studies.modalities.transfer import Raw
from studies.sources.load import read
from tuner.request import find_data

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
    """Test whether two data sets come from one distribution.

    Args:
        a, b: Anything that `tuner.tune` takes as data, both of one kind.
        reading: How files are read.
        permutations: The least p-value is 1 / (permutations + 1).
        seed: Of those permutations.

    Returns:
        What `mmd-tune compare --json` prints: the p-value, and the rows that differ most.

    Raises:
        ValueError: If either cannot be read, or the two do not compare.
    """
    first = _read(a, reading or ReadOptions(), "A", None)
    second = _read(b, reading or ReadOptions(), "B", first[0][0])
    notes: list[str] = []
    sides = modality_holding([*first[0], *second[0]]).pair([first, second], notes)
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
    data: Any, reading: ReadOptions, name: str, like: Raw | None
) -> tuple[list[Raw], ReadOptions]:
    if not isinstance(data, str | os.PathLike):
        return read(data, reading, name), reading
    where = find_data(str(data), reading=reading.options())
    return where.read(name, like), replace(where.reading, label="")
