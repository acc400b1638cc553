"""Any data that a user gives, as a data set: a path, a data frame, an array or a tensor."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.errors import InputError, suggestion
from studies.modalities.arrays.assembly import refuse_resizing
from studies.modalities.images import idx
from studies.modalities.registry import MODALITIES, modality_holding
from studies.modalities.transfer import Raw, ReadRequest


@dataclass(frozen=True, kw_only=True)
class Source:
    """Each is a path or is in memory."""

    data: Any
    validation: Any = None
    test: Any = None
    labels: Any = None
    """Of the rows of an array in memory."""


def load(source: Source, reading: ReadOptions) -> Dataset:
    """Held-out data that is given takes the place of any that the source has."""
    held_out = [
        (1, "the validation data", source.validation, reading.validation),
        (2, "the test data", source.test, reading.test),
    ]
    others = [
        (i, name, path if one is None else one)
        for i, name, one, path in held_out
        if path or one is not None
    ]
    if _is_path(source.data) and not others and idx.holds_both_splits(Path(source.data)):
        dataset = idx.read_folder(Path(source.data), reading.label, unasked=True)
        refuse_resizing(reading, dataset.shape, source.data)
        return replace(dataset, shows_images=reading.real_images is not False)
    parts = read(source.data, reading, "the data", labels=source.labels)
    for index, name, data in others:
        more = read(data, reading, name, like=parts[0])
        parts = [part for part in parts if part.split != index]
        parts += [replace(part, split=index) for part in more]
    return modality_holding(parts).assemble(parts, reading)


def read(data: Any, reading: ReadOptions, name: str, **more: Any) -> list[Raw]:
    """The arguments are those of a `ReadRequest`."""
    try:
        if _is_path(data):
            data = Path(data).expanduser()
            if not data.exists():
                raise InputError(
                    f"{data} does not exist; give the path of a table, an array or a folder"
                )
            if not data.is_dir() and (not data.is_file() or data.stat().st_size == 0):
                raise InputError(f"{data} is empty; give a file with data")
        request = ReadRequest(data=data, reading=reading, name=name, **more)
        for modality in MODALITIES:
            if parts := modality.read(request):
                return [*parts]
    except OSError as error:
        raise InputError(f"{data} cannot be read ({error.strerror or error}); check it") from error
    known = [suffix for modality in MODALITIES for suffix in modality.readable_suffixes()]
    raise InputError(f"{data} has a suffix that is not read; {suggestion('', known)}")


def _is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)
