"""Where to compute, and in what precision."""

import functools
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import joblib
import torch

BFLOAT16_GAIN = 1.5  # The speed-up of a bare matmul that pays for the casts around it.
TF32_EPS = 2.0**-10


def choose_device(name: str = "auto") -> torch.device:
    """`auto` (CUDA when there is one), `cpu`, `cuda` or `cuda:N`."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    usable = ["cpu"] + ["cuda"] * bool(gpus) + [f"cuda:{index}" for index in range(gpus)]
    if name in usable:
        return torch.device(name)
    cause = "is not a known device"
    if name.startswith("cuda"):
        cause = f"needs a GPU, but torch {torch.__version__} finds {gpus or 'none'}"
    raise ValueError(f"{name!r} {cause}; choose from auto, {', '.join(usable)}")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine())


def limit_threads() -> int:
    """To the cores that may be used. Beyond a container's share, threads slow torch many times."""
    torch.set_num_threads(threads := min(torch.get_num_threads(), joblib.cpu_count()))
    return int(threads)


@functools.cache
def probe_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where its matmuls are clearly faster. On many processors they are slower."""
    if device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.float32
    gain = _matmul_seconds(device, torch.float32) / _matmul_seconds(device, torch.bfloat16)
    return torch.bfloat16 if gain > BFLOAT16_GAIN else torch.float32


@contextmanager
def tensor_float32() -> Iterator[None]:
    """Inside, CUDA rounds the factors of float32 matmuls to `TF32_EPS`, for its tensor cores."""
    matmul = torch.backends.cuda.matmul
    # Of torch's two switches, this one can always be read, and the other sets both.
    before = matmul.fp32_precision == "tf32"
    matmul.allow_tf32 = True
    try:
        yield
    finally:
        matmul.allow_tf32 = before


def clock(device: torch.device) -> float:
    """The time, once the device has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def least_seconds(device: torch.device, work: Callable[[], object]) -> float:
    """The shortest of a few timings, which other processes disturb least."""
    times: list[float] = []
    while len(times) < 3 or (len(times) < 20 and sum(times) < 0.05):
        start = clock(device)
        work()
        times.append(clock(device) - start)
    return min(times)


def _matmul_seconds(device: torch.device, dtype: torch.dtype) -> float:
    side = 1024 if device.type == "cuda" else 512
    matrix = torch.full((side, side), 0.5, device=device, dtype=dtype)
    return least_seconds(device, lambda: torch.nn.functional.linear(matrix, matrix))
