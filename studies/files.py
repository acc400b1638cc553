"""Writes that either finish or leave no trace."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from studies.errors import InputError

PARTIAL = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    partial = partial_path(path)
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def partial_path(path: Path) -> Path:
    """With the writer's process number, since two commands may write one report at once."""
    return path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")


def refuse_above(limit: int, count: int, suffix: str, other: str) -> None:
    if count > limit:
        raise InputError(
            f"a {suffix} holds at most {limit:,} samples, got {count:,}; write a {other} file"
        )


def require_room(count: int, least_bytes: int, path: Path) -> None:
    size, free = count * least_bytes, shutil.disk_usage(path.parent).free
    if size > free:
        raise InputError(
            f"{count:,} samples take at least {size / 1e9:,.1f} GB, but {path.parent} has "
            f"{free / 1e9:,.1f} GB free; lower -n"
        )
