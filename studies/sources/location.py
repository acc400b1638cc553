"""Which data a name, a path or a stored run stands for."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from studies.config.budgets import Budget
from studies.config.settings import Settings
from studies.data.dataset import Dataset
from studies.data.read_options import ReadOptions
from studies.errors import InputError, suggestion
from studies.modalities.arrays.read import RawArray
from studies.modalities.images import idx
from studies.modalities.transfer import Raw
from studies.sources.presets import PRESETS

if TYPE_CHECKING:
    from studies.sources.load import Source

HELD_OUT = ("validation", "test")
OF_ANY_DATA: dict[str, Any] = {
    name: getattr(ReadOptions(), name)
    for name in (
        *("label", "group", "min_people", "real_images"),
        *("find_rules", "table_memory", "joint_window"),
    )
}


@dataclass(frozen=True, kw_only=True)
class DataLocation:
    """A data set, as `Settings` records it."""

    source: str
    data: str
    reading: ReadOptions

    @property
    def budget(self) -> Budget:
        return PRESETS[self.source].budget if self.source in PRESETS else Budget()

    def load(self, given: "Source | None" = None) -> Dataset:
        if self.source in PRESETS and (load_preset := PRESETS[self.source].load):
            if replace(self.reading, **OF_ANY_DATA) != ReadOptions():
                raise InputError(f"{self.source} has its own split and size; give only --label")
            dataset = load_preset(Path(self.data) if self.data else None, self.reading.label)
            return replace(dataset, shows_images=self.reading.real_images is not False)
        if self.source in PRESETS and not self.data:
            raise InputError(f"{self.source} has no data of its own; give --data a folder or array")
        if given is None and not self.data:
            raise InputError(f"that run's {self.source} was in memory; give --data a file of it")
        from studies.sources.load import Source, load  # It loads pandas, which presets do without.

        return load(given or Source(data=self.data), self.reading)

    def read(self, name: str, like: Raw | None) -> list[Raw]:
        """All of its rows, not split and without classes."""
        from studies.sources.load import read

        preset = self.source in PRESETS and (PRESETS[self.source].load or not self.data)
        if not (preset or idx.holds_both_splits(Path(self.data))):
            return read(self.data, replace(self.reading, label=""), name, like=like)
        dataset = replace(self, reading=ReadOptions()).load()
        images = np.concatenate([dataset.train, dataset.validation, dataset.test])
        return [RawArray(origin=self.data or self.source, values=images, pictures=True)]


def locate(
    source: str | None,
    data: Path | None,
    asked: Mapping[str, Any],
    stored: Settings | None = None,
    given: "Source | None" = None,
) -> DataLocation:
    """`source` is a preset or a path, `data` a preset's folder, and `asked` are read options."""
    options: dict[str, Any] = {
        key: str(Path(value).expanduser().resolve()) if key in HELD_OUT and value else value
        for key, value in asked.items()
    }
    reading = stored.reading if stored else ReadOptions()
    columns = reading.columns | options.pop("columns", {})
    reading = replace(reading, **options, columns=columns)
    if given is not None:
        return DataLocation(source=type(given.data).__name__, data="", reading=reading)
    if source is None and stored is not None and (data is None or stored.source in PRESETS):
        path = str(data.resolve()) if data else stored.data
        return DataLocation(source=stored.source, data=path, reading=reading)
    name = (source or ("" if data else "digits")).lower()
    # Without --data, a preset that has no data gives way to a folder of its name.
    if name in PRESETS and (data or PRESETS[name].load or not Path(source or "").exists()):
        earlier = stored.data if stored and stored.source == name else ""
        return DataLocation(
            source=name, data=str(data.resolve()) if data else earlier, reading=reading
        )
    if source and data:
        raise InputError(f"--data is for presets and study files, and {source} is neither")
    data = data or Path(source or "").expanduser()
    if source and not data.exists() and not data.suffix and os.sep not in source:
        raise InputError(f"{source} is no file, folder or preset; {suggestion(source, PRESETS)}")
    name = data.resolve().name
    # A folder called mnist is not the preset.
    return DataLocation(
        source=name + "/" * (name in PRESETS), data=str(data.resolve()), reading=reading
    )
