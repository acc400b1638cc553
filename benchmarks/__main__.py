"""Run benchmarks and print their tables as Markdown. Keep the machine otherwise idle."""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from benchmarks import (
    commands,
    coordinator,
    curves,
    gains,
    gpu,
    image_peers,
    images,
    loss,
    memory,
    models,
    modes,
    replay,
    report,
    scale,
    step,
    table_uses,
    tables,
    tune_or_train,
    two_sample,
    verdicts,
    workers,
)
from benchmarks.table_judge import Table
from benchmarks.timing import Row
from studies.durations import parse_duration


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)

    def given() -> list[Table]:
        return [*map(Table.read, arguments.table)]

    benchmarks: dict[str, Callable[[], Iterator[Row]]] = {
        "loss": loss.rows,
        "step": step.rows,
        "gpu": gpu.rows,
        "search": replay.rows,
        "tune-or-train": lambda: tune_or_train.rows(
            arguments.sources, arguments.time, arguments.seeds
        ),
        "gains": lambda: gains.rows(arguments.run, arguments.seeds),
        "curves": lambda: curves.record([one.path for one in given()], arguments.data),
        "workers": lambda: workers.rows(arguments.data),
        "crowd": workers.crowd,
        "coordinator": coordinator.rows,
        "power": two_sample.power,
        "compare": two_sample.speed,
        "memory": memory.rows,
        "commands": commands.rows,
        "report": report.rows,
        "tables": lambda: tables.studies(given(), arguments.run, arguments.seeds, arguments.keep),
        "table-peers": lambda: tables.peers(given(), arguments.peer_python),
        "table-ranks": lambda: tables.ranks(given()),
        "table-uses": lambda: table_uses.rows(given(), arguments.model),
        "images": lambda: images.studies(arguments.images, arguments.run, arguments.keep),
        "image-peers": lambda: image_peers.rows(arguments.images, parse_duration(arguments.time)),
        "image-ranks": lambda: images.ranks(arguments.images),
        "verdicts": lambda: verdicts.rows(given(), arguments.sources, range(arguments.seeds)),
        "modes": modes.rows,
        "scale": scale.rows,
        "models": lambda: models.rows(
            arguments.run, arguments.seeds, arguments.data, arguments.keep
        ),
    }
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(benchmarks)} (all)")
    parser.add_argument("--data", type=Path, help="MNIST's folder (else downloaded)")
    parser.add_argument("--seeds", type=int, default=3, help="of each run, where it is repeated")
    parser.add_argument(
        "--run",
        action="append",
        metavar="WORDS",
        help="for models, tables, images or gains, in place of their own",
    )
    parser.add_argument(
        "--table",
        nargs="+",
        default=[],
        metavar="NAME.csv=TARGET",
        help="with NAME.test.csv beside it",
    )
    parser.add_argument("--images", help="a folder or an array, with 5,000 test images")
    parser.add_argument(
        "--sources", nargs="+", default=[], help="for tune-or-train, or images for verdicts"
    )
    parser.add_argument("--time", default="1m", help="of a run in tune-or-train and image-peers")
    parser.add_argument("--model", nargs="+", default=[], type=Path, help="a run of each table")
    parser.add_argument("--peer-python", default=sys.executable, help="one with mostlyai-engine")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs of models and tables")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"unknown benchmarks {sorted(unknown)}; choose from {', '.join(benchmarks)}")
    usual = [name for name in benchmarks if name != "curves"]  # That one replaces the recordings.
    names = arguments.names or [name for name in usual if arguments.images or "image" not in name]
    if not arguments.images and any("image" in name for name in names):
        parser.error("the benchmarks of images need --images")
    if arguments.keep and arguments.keep.exists():  # A finished run would only be read again.
        parser.error(f"--keep needs a new folder, but {arguments.keep} exists")
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for name in names:
        print(f"\n## {name}\n")
        for index, row in enumerate(benchmarks[name]()):
            if index == 0:
                print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
            print("| " + " | ".join(row.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
