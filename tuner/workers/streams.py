"""Several trials at once on one GPU, which a single trial's small kernels leave half idle.

Each has a CUDA stream of its own. One thread queues their steps in turns, so that no graph is
captured while another trial launches.
"""

from contextlib import AbstractContextManager, nullcontext

import torch

STREAMS = {"cpu": 1, "cuda": 4}
"""Trials at once, by the type of device. On an H100, eight gain little over four."""
TURN = {"cpu": 1, "cuda": 10}
"""Steps that a trial takes before the next one's turn."""


class DeviceStream:
    def __init__(self, device: torch.device) -> None:
        self._stream = None
        if device.type == "cuda":
            self._stream = torch.cuda.Stream(device)
            self._stream.wait_stream(torch.cuda.default_stream(device))  # For the shared data.

    def entered(self) -> AbstractContextManager[object]:
        return nullcontext() if self._stream is None else torch.cuda.stream(self._stream)
