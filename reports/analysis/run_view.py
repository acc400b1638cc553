"""All that is known of a run, for its report and its summary. Reading one loads no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmd.audit.checks import Check
from mmd.audit.verdict import as_json
from studies.data.schema import Schema
from studies.modalities.base import Modality
from studies.modalities.registry import modality_of
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection
from tuner.storage.records import Record, tested


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """Or a file of samples, which has no trial."""

    trial: int = 0
    iterations: int = 0
    schema: Schema
    copies: bool = False
    validation: dict[str, float]
    test: dict[str, float] | None
    """The same measures, once the run has closed with this model."""

    @property
    def modality(self) -> Modality:
        return modality_of(self.schema)

    @property
    def split(self) -> str:
        return "test" if self.test else "validation"

    @property
    def score(self) -> dict[str, float]:
        return self.test or self.validation


@dataclass(frozen=True, kw_only=True)
class RunView:
    folder: RunFolder
    record: Record
    kept: StoredModel | None
    inspection: Inspection | None
    """Only if it is of the stored model."""

    @classmethod
    def read(cls, path: str | Path) -> "RunView":
        record = Record.read(folder := RunFolder(Path(path)))
        if not (folder.has_model() and (origin := folder.read_provenance())):
            return cls(folder=folder, record=record, kept=None, inspection=None)
        final, measures = (
            tested(record.summary, model_hash := folder.model_hash()),
            origin.verdict.score.measures(),
        )
        test = final and final | {"log_likelihood": final["test_log_likelihood"]}
        kept = StoredModel(
            trial=origin.trial,
            iterations=origin.iterations,
            schema=folder.read_schema(),
            copies=origin.verdict.copies,
            validation=measures,
            test=test and {key: test[key] for key in measures if key in test},
        )
        inspection = Inspection.of(folder, model_hash, kept.split)
        return cls(folder=folder, record=record, kept=kept, inspection=inspection)

    @property
    def checks(self) -> list[Check]:
        """Empty if the stored model has not met them all."""
        if not (self.kept and self.inspection and self.inspection.checks):
            return []
        return self.inspection.all_checks(self.kept.modality.unit)

    @property
    def verdict(self) -> dict[str, Any] | None:
        return as_json(self.checks) if self.checks else None

    @property
    def name(self) -> str:
        """The folder as a page's commands name it, which is never by an absolute path."""
        path, here = self.folder.path, Path.cwd()
        if here in path.parents and here not in Path.home().parents:
            path = path.relative_to(here)
        name = path.as_posix() if path.name and not path.is_absolute() else path.resolve().name
        return "./" * name.startswith("-") + name

    @property
    def parameters(self) -> dict[str, Any]:
        """Of the stored model."""
        searched = self.record.trials[self.kept.trial : self.kept.trial + 1] if self.kept else []
        return self.record.settings.parameters | (searched[0].params if searched else {})
