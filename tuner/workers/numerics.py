"""The two choices that are made by timing, and that change how numbers round.

A run keeps them, since on a busy machine a probe can fall the other way, and the run would then
go on otherwise than an unbroken one.
"""

import platform
import zlib
from dataclasses import dataclass

import torch

from mmd.numerics import matmul
from mmd.numerics.devices import probe_precision

PRECISIONS = ("auto", "float32", "bfloat16")


@dataclass(frozen=True, kw_only=True)
class NumericSettings:
    machine: int
    """A hash of where they were timed."""
    precision: str
    onednn: bool

    @classmethod
    def settle(
        cls, device: torch.device, precision: str, earlier: "NumericSettings | None"
    ) -> "NumericSettings":
        """Choose for this process: as before on the same machine, and else by the probes."""
        machine = zlib.crc32(f"{platform.node()} {device.type} {torch.__version__}".encode())
        known = earlier if earlier is not None and earlier.machine == machine else None
        if precision == "auto":
            precision = known.precision if known else str(probe_precision(device))
        matmul.use_onednn = known.onednn if known else matmul.onednn_is_faster()
        return cls(
            machine=machine, precision=precision.removeprefix("torch."), onednn=matmul.use_onednn
        )
