"""The run folder: its files and its lock."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import optuna
import psutil
import safetensors
import sqlalchemy

from studies.config.settings import Settings
from studies.data.schema import Schema
from studies.errors import InputError, RunError
from studies.files import PARTIAL, partial_path
from studies.modalities.registry import modality_of
from tuner.provenance import ModelProvenance

STUDY_NAME = "mmd-tune"
BUSY_SECONDS = 120  # That a reader or the writer of the database waits for the other.
LOCK_SECONDS = 0.5  # A reader that asks whether the run is live holds the lock for a moment.
DATABASE_ERRORS = (sqlalchemy.exc.SQLAlchemyError, optuna.exceptions.StorageInternalError)
# The dashboard renames a study by copying and deleting it. This holds whichever tool tries.
KEEP_STUDY = (
    "CREATE TRIGGER IF NOT EXISTS keep_study BEFORE DELETE ON studies "
    f"WHEN OLD.study_name = '{STUDY_NAME}' "
    "BEGIN SELECT RAISE(ABORT, 'this study is the record of a run; delete its folder'); END"
)
NOTHING_LOST = "No finished trial is lost: make room, and repeat the command."


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "study.toml"
        self.database = path / "study.db"
        self.model = path / "model.safetensors"
        self.summary = path / "summary.json"
        self.report = path / "report.html"
        self.examples = path / "examples.npz"
        self.inspection = path / "inspection.json"
        self.inputs = path / "inputs.json"
        self.checkpoints = path / "checkpoints"
        self.artifacts = path / "artifacts"
        self._lock = path / ".lock"

    def picture(self, trial: int, iterations: int) -> Path:
        """A PNG file. The dashboard serves only names of hexadecimal digits and dashes."""
        return self.artifacts / f"{trial}-{iterations}"

    def pictures(self, trial: int) -> dict[int, Path]:
        """Those of a trial and of its full run, by rising iteration."""
        found = {path.name.partition("-")[2]: path for path in self.artifacts.glob(f"{trial}-*")}
        return dict(sorted((int(at), path) for at, path in found.items() if at.isdecimal()))

    def model_hash(self) -> str:
        return hashlib.sha256(self.model.read_bytes()).hexdigest()

    def model_notes(self) -> dict[str, str]:
        try:
            with safetensors.safe_open(self.model, "numpy") as file:
                return dict(file.metadata())
        except safetensors.SafetensorError as error:
            raise self.model_lost() from error

    def read_schema(self) -> Schema:
        """A model of format 1 has none: it makes grey images."""
        if "form" in (notes := self.model_notes()):
            return Schema.from_json(notes["form"])
        return Schema(shape=tuple(json.loads(notes["model"])["shape"]))

    def read_provenance(self) -> ModelProvenance | None:
        return (
            ModelProvenance.from_json(self.model_notes()["origin"]) if self.model.exists() else None
        )

    def has_model(self) -> bool:
        try:
            return self.model.exists() and "origin" in self.model_notes()
        except InputError:
            return False

    def model_lost(self) -> InputError:
        return InputError(
            f"{self.model} is damaged or gone; repeat the run's command with --out {self.path}, "
            "which rebuilds it from the checkpoints"
        )

    def read_settings(self) -> Settings:
        if not self.settings.is_file():
            problem = "has no study.toml" if self.path.is_dir() else "is not a folder"
            raise InputError(f"{self.path} {problem}; give the folder that tune or train wrote")
        return Settings.read(self.settings, self._column_kinds)

    def _column_kinds(self) -> dict[str, str]:
        schema = self.read_schema() if self.has_model() else Schema()
        return {str(one.name): one.kind for one in modality_of(schema).named_columns(schema)}

    def settings_to_continue(self) -> Settings | None:
        """The run that is here, or None if there is room for one. Anything else is refused."""
        if self.settings.exists():
            return self.read_settings()
        way_out = "give --out a new or empty folder, or a run to go on with"
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file; {way_out}")
        for entry in sorted(self.path.glob("*")):
            if entry != self._lock and not entry.match(f".{self.settings.name}*{PARTIAL}"):
                raise InputError(f"{self.path} holds {entry.name} and is not a run; {way_out}")
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer. The system frees the lock when its holder dies."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = filelock.FileLock(self._lock).acquire(timeout=LOCK_SECONDS)
        except filelock.Timeout:
            raise self._in_use() from None
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error.strerror}); choose another --out"
            ) from error
        with held:
            self.sweep()
            try:
                yield
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise
                problem = f"{error.filename or self.path} cannot be written ({error.strerror})"
                raise RunError(f"{problem}. {NOTHING_LOST}") from error

    def sweep(self) -> None:
        """Delete the half-written files of processes that were killed."""
        for folder in (self.path, self.checkpoints, self.artifacts):
            for path in folder.glob(f".*{PARTIAL}*"):
                writer = path.with_suffix("").suffix.removeprefix(".")
                if not (writer.isdecimal() and _is_another_process(int(writer))):
                    path.unlink(missing_ok=True)

    def refuse_if_live(self) -> None:
        if self.is_live():
            raise self._in_use()

    def is_live(self) -> bool:
        if not self._lock.exists():
            return False
        try:
            with filelock.FileLock(self._lock, timeout=LOCK_SECONDS / 5):
                return False
        except OSError as error:  # A folder that is read-only to us tells nothing.
            return isinstance(error, filelock.Timeout)

    def create_database(self) -> None:
        """Under another name at first, so that no reader or later run meets half of its tables."""
        if not self.database.exists():
            partial = partial_path(self.database)
            with self._database_errors():
                optuna.storages.RDBStorage(_url(partial)).engine.dispose()
            partial.replace(self.database)
        with self.storage() as storage, storage.engine.begin() as connection:
            connection.exec_driver_sql(KEEP_STUDY)

    @contextmanager
    def storage(self) -> Iterator[optuna.storages.RDBStorage]:
        try:
            storage = optuna.storages.RDBStorage(
                _url(self.database),
                engine_kwargs={"connect_args": {"timeout": BUSY_SECONDS}},
                skip_table_creation=True,
            )
        except DATABASE_ERRORS as error:
            raise InputError(
                f"{self.database} is damaged or cannot be opened; restore it from a copy"
            ) from error
        try:
            with self._database_errors():
                yield storage
        finally:
            storage.engine.dispose()

    def read_summary(self) -> dict[str, Any] | None:
        if not self.summary.exists():
            return None
        try:
            summary: dict[str, Any] = json.loads(self.summary.read_bytes())
        except ValueError as error:
            raise InputError(
                f"{self.summary} is damaged ({error}); delete it and repeat the run's command"
            ) from error
        return summary

    @contextmanager
    def _database_errors(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_ERRORS as error:
            cause = getattr(error.__cause__ or error, "orig", error.__cause__)
            advice = NOTHING_LOST if "disk is full" in str(cause) or "I/O" in str(cause) else ""
            raise RunError(f"{self.database} cannot be used ({cause}). {advice}".strip()) from error

    def _in_use(self) -> InputError:
        return InputError(
            f"another mmd-tune is running in {self.path}; wait for it or choose another --out"
        )


def study_name(storage: optuna.storages.BaseStorage) -> str | None:
    """Ours, or the one that it was given in the dashboard before that was refused."""
    names = optuna.get_all_study_names(storage)
    return STUDY_NAME if STUDY_NAME in names else next(iter(names), None)


def _is_another_process(number: int) -> bool:
    return number != os.getpid() and bool(psutil.pid_exists(number))


def _url(database: Path) -> str:
    return sqlalchemy.URL.create("sqlite", database=str(database.absolute())).render_as_string()
