"""`inspection.json`."""

import json
import zlib
from dataclasses import dataclass, field, replace
from typing import Any

from mmd.audit.checks import Check
from mmd.audit.symptoms import Diagnostics
from studies.data.schema import Json
from studies.files import write
from tuner.storage.folder import RunFolder

CHECKSUM = "crc32"
REAL_SHEETS = ("real", "neighbours", "closest", "missing")


@dataclass(frozen=True, kw_only=True)
class Inspection:
    model: str
    """The hash of the model file that was inspected."""
    split: str
    """That the baselines are scored on: `test` once the model has been, and else `validation`."""
    symptoms: dict[str, Any]
    """The fields of `Diagnostics`."""
    checks: list[Json] = field(default_factory=list)
    """The fields of each other `Check`. An inspection from before format 5 has none."""
    at_risk: list[Any] = field(default_factory=list)
    """See `Audit`."""
    baselines: dict[str, dict[str, float]]
    """The measures and the number of `samples` of each. Empty if there was no time for them."""
    distances: Json
    """Histograms of the distance to the nearest training row, from samples and from fresh rows."""
    p_value: float
    """Of the two-sample test whose witness is shown."""

    pictures: dict[str, str] = field(default_factory=dict)
    """Sheets of images, as PNG in base64."""
    plane: Json = field(default_factory=dict)
    profile: Json = field(default_factory=dict)
    """Of a wide array."""
    table: Json = field(default_factory=dict)

    @classmethod
    def read(cls, folder: RunFolder) -> "Inspection | None":
        """None if there is none, or a damaged one. It can be made again."""
        try:
            content = json.loads(folder.inspection.read_bytes())
            sound = dict.pop(content, CHECKSUM) == _checksum(content)
            content.pop("faults", None)  # Before format 5. They follow from the symptoms.
            return cls(**content) if sound else None
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    @classmethod
    def of(cls, folder: RunFolder, model_hash: str, split: str) -> "Inspection | None":
        """The folder's, unless that is of an earlier model or from before the test."""
        stored = cls.read(folder)
        return stored if stored and (stored.model, stored.split) == (model_hash, split) else None

    def all_checks(self, unit: str) -> list[Check]:
        own = [Check(**fields) for fields in self.checks]
        return own + Diagnostics(**self.symptoms).checks(unit)

    def without_real_images(self) -> "Inspection":
        made = {name: png for name, png in self.pictures.items() if name not in REAL_SHEETS}
        return replace(self, pictures=made)

    def write(self, folder: RunFolder) -> None:
        write(folder.inspection, json.dumps(vars(self) | {CHECKSUM: _checksum(vars(self))}))


def _checksum(content: Json) -> int:
    return zlib.crc32(json.dumps(content, allow_nan=False, sort_keys=True).encode())
