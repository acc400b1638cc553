"""A training state as bytes: safetensors, with a checksum among its tensors."""

import zlib

import safetensors
import safetensors.torch
import torch
from torch import Tensor

CHECKSUM = "crc32"
POSITION = "generator/position"


def pack(state: dict[str, Tensor]) -> bytes:
    checksum = _checksum(safetensors.torch.save(state))
    return safetensors.torch.save(state | {CHECKSUM: torch.tensor(checksum)})


def unpack(content: bytes) -> dict[str, Tensor]:
    """Raises `ValueError` for a damaged one. One without a checksum is taken on its structure."""
    try:
        state = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(str(error)) from error
    if POSITION not in state:
        raise ValueError("it holds no training state")
    if CHECKSUM in state and state.pop(CHECKSUM) != _checksum(content):
        raise ValueError("its checksum is wrong")
    return state


def _checksum(content: bytes) -> int:
    checksum = 0
    for name, tensor in sorted(safetensors.deserialize(content)):
        if name != CHECKSUM:
            checksum = zlib.crc32(tensor["data"], zlib.crc32(name.encode(), checksum))
    return checksum
