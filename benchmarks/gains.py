"""What a study's search and its full run gain on validation data, and whether it ends sound."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.timing import Row, run_python


def rows(commands: Sequence[str] | None, seeds: int) -> Iterator[Row]:
    """By default of the README's first command."""
    for command, seed in product(commands or ["tune"], range(seeds)):
        with tempfile.TemporaryDirectory() as run:
            done = run_python("cli.py", *command.split(), "--seed", seed, "--out", run)
            summary = json.loads(Path(run, "summary.json").read_text())
        about = {"command": f"`{command}`", "seed": str(seed), "seconds": f"{done.seconds:.0f}"}
        yield about | outcome(summary)


def outcome(summary: dict[str, Any]) -> Row:
    gains, row = summary["gains"] or {}, {}
    for part in ("search", "promotion"):
        one = gains.get(part)
        row[f"gain by {part} (noise)"] = f"{one['gain']:.2f} ({one['noise']:.2f})" if one else ""
    return row | {"sound": "yes" if summary["verdict"]["sound"] else "no"}
