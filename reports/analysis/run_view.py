"""All that is known of a run, for its report and its summary. Reading one loads no torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from studies.data.schema import Schema
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection
from tuner.storage.records import Record, tested


@dataclass(frozen=True, kw_only=True)
class StoredModel:
    """The stored model."""

    trial: int
    iterations: int
    schema: Schema
    copies: bool
    validation: dict[str, float]
    test: dict[str, float] | None
    """The same measures, once the run has closed with this model."""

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
        if not folder.has_model():
            return cls(folder=folder, record=record, kept=None, inspection=None)
        notes, model_hash = folder.model_notes(), folder.model_hash()
        origin, final = json.loads(notes["origin"]), tested(record.summary, model_hash)
        measures = {key: one for key, one in origin["verdict"]["score"].items() if one is not None}
        test = final and final | {"log_likelihood": final["test_log_likelihood"]}
        kept = StoredModel(
            trial=origin["trial"],
            iterations=origin["iterations"],
            schema=Schema.from_json(notes["form"]) if "form" in notes else Schema(),
            copies=origin["verdict"]["copies"],
            validation=measures,
            test=test and {key: test[key] for key in measures},
        )
        inspection = Inspection.of(folder, model_hash, kept.split)
        return cls(folder=folder, record=record, kept=kept, inspection=inspection)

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
