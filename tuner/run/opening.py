"""What a run writes into its folder before it trains, or finds there already."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import optuna
import torch

from mmd.numerics.distances import thin
from studies.config.settings import Settings
from studies.data.dataset import Dataset
from studies.errors import InputError
from studies.files import replacing, write
from studies.log import log
from tuner.evaluation.inspector import inspect
from tuner.run.manual_promotion import ManualPromotion
from tuner.run.read import Job
from tuner.storage.folder import RunFolder
from tuner.storage.inputs import record_inputs
from tuner.storage.inspection import Inspection
from tuner.storage.mirror import Mirror
from tuner.storage.records import Record

EXAMPLES = 100


def is_finished(job: Job, mirror: Mirror | None) -> bool:
    """If so, whatever else the folder lacks has been added."""
    folder, settings = job.folder, job.settings
    if (record := job.record) is None:
        return False
    if mirror is not None and folder.database.exists():  # It may have trials enqueued.
        with folder.locked(), folder.storage() as storage:
            mirror.finish(storage)
        record = Record.read(folder)
    over = replace(record, settings=settings).is_over and folder.has_model()
    if not over or job.promotion != ManualPromotion.stored(record):
        return False
    folder.sweep()
    if settings.reading.real_images != record.settings.reading.real_images:
        with folder.locked():
            _write_inputs(folder, settings, job.dataset)
    if not ((known := Inspection.of(folder, folder.model_hash(), "test")) and known.checks):
        inspect(folder, job.dataset, job.runtime.parts).write(folder)
    log.info("%s is finished already.", folder.path)
    return True


@contextmanager
def opened(job: Job, settings: Settings) -> Iterator[optuna.storages.RDBStorage]:
    """The study's database, in a folder that is locked and has the run's inputs."""
    with (folder := job.folder).locked():
        if folder.settings_to_continue() != (job.record and job.record.settings):
            raise InputError(f"another mmd-tune has just written {folder.path}; try again")
        if not folder.has_model() and (folder.model.exists() or folder.summary.exists()):
            log.warning("%s is lost, so it is rebuilt from the checkpoints.", folder.model)
            folder.model.unlink(missing_ok=True)
        _write_inputs(folder, settings, job.dataset)
        with folder.storage() as storage:
            yield storage


def _write_inputs(folder: RunFolder, settings: Settings, dataset: Dataset) -> None:
    write(folder.settings, settings.to_toml())
    record_inputs(folder, settings)
    if (earlier := Inspection.read(folder)) and earlier.pictures:
        if not dataset.shows_images:
            earlier.without_real_images().write(folder)
        elif "real" not in earlier.pictures:
            folder.inspection.unlink()
    if not dataset.shows_images:
        folder.examples.unlink(missing_ok=True)
    else:
        with replacing(folder.examples) as file:
            examples = thin(torch.from_numpy(dataset.train), EXAMPLES)
            np.savez_compressed(file, images=examples.numpy())
    folder.create_database()
