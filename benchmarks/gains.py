"""What a study's search and its full run gain on validation data, and whether it ends sound."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from benchmarks.timing import Row, run_study


def rows(commands: Sequence[str] | None, seeds: int) -> Iterator[Row]:
    """By default of the README's first command."""
    for command, seed in product(commands or ["tune"], range(seeds)):
        done, summary = run_study(*command.split(), "--seed", seed)
        about = {"command": f"`{command}`", "seed": str(seed), "seconds": f"{done.seconds:.0f}"}
        yield about | outcome(summary)


def outcome(summary: dict[str, Any]) -> Row:
    gains, row = summary["gains"] or {}, {}
    for part in ("search", "promotion"):
        one = gains.get(part)
        row[f"gain by {part} (noise)"] = f"{one['gain']:.2f} ({one['noise']:.2f})" if one else ""
    return row | {"sound": "yes" if summary["verdict"]["sound"] else "no"}
