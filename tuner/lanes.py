"""Several trials at once on one GPU, which a single trial's small kernels leave half idle.

Each has a CUDA stream of its own. One thread queues their steps in turns, so the study keeps its
one writer, no graph is captured while another trial launches, and a seed repeats the whole search.
"""

from collections.abc import Iterator
from contextlib import nullcontext

import torch

LANES = {"cpu": 1, "cuda": 4}
"""Trials at once, by the type of device. On an H100, eight gain little over four."""
TURN = {"cpu": 1, "cuda": 10}
"""Steps that a trial takes before the next one's turn."""


class Lanes:
    def __init__(self, device: torch.device) -> None:
        self._free = [_stream(device) for _ in range(LANES[device.type])]
        self._jobs: dict[int, tuple[Iterator[None], torch.cuda.Stream | None]] = {}

    @property
    def has_room(self) -> bool:
        return bool(self._free)

    @property
    def numbers(self) -> list[int]:
        return [*self._jobs]

    def start(self, number: int, job: Iterator[None]) -> None:
        """`job` yields at the end of each turn."""
        self._jobs[number] = job, self._free.pop()

    def finish_one(self) -> None:
        """Give turns until a job ends."""
        while True:
            for number, (job, stream) in self._jobs.items():
                try:
                    with nullcontext() if stream is None else torch.cuda.stream(stream):
                        next(job)
                except StopIteration:
                    del self._jobs[number]
                    self._free.append(stream)
                    return


def _stream(device: torch.device) -> torch.cuda.Stream | None:
    if device.type != "cuda":
        return None
    stream = torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))  # For the data that all trials read.
    return stream
