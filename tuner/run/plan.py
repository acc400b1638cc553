"""The second step of a run: give the workers the data, time them, and divide the budget."""

import platform
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from studies.config.budgets import Budget, Costs, plan_search, plan_training
from studies.config.settings import Settings
from studies.errors import user_input
from tuner.run.read import Job, Start
from tuner.storage.checkpoints import Checkpoints
from tuner.storage.records import ARITHMETIC
from tuner.workers.hosts import WorkerAllocation
from tuner.workers.messages import Measurement, SharedData, WorkerConfig
from tuner.workers.numerics import NumericSettings
from tuner.workers.pool import WorkerPool

# A worker has hung when it is silent for this long, and for this many times a scoring.
HANG_SECONDS = 60.0
HANG_SCORINGS = 20
HANG_SHARE = 0.15  # Of a time budget, which takes the place of the seconds where it is less.


@dataclass(frozen=True)
class Plan:
    settings: Settings
    """With the budget that the run will have."""
    pool: WorkerPool
    measurement: Measurement
    costs: Costs

    def machine(self) -> dict[str, Any]:
        versions = {"python": platform.python_version()}
        for name in ("mmd-tune", "torch", "optuna", "numpy"):
            with suppress(PackageNotFoundError):  # `cli.py` also runs from a bare clone.
                versions[name] = version(name)
        return {
            "device": self.measurement.device,
            "hardware": self.measurement.hardware,
            "workers": self.costs.workers,
            "threads": self.pool.threads,
            "precision": self.measurement.arithmetic.precision,
            "versions": versions,
        }


def plan(job: Job, start: Start, allocation: WorkerAllocation, started: float) -> Plan:
    with user_input(start.location.source):
        pool = _pool(job, allocation)
        measurement = pool.measure()
    costs = Costs(
        training=measurement.forecast.seconds_to,
        scoring=measurement.scoring,
        opening=time.monotonic() - started,
        workers=allocation.workers,
        gain=allocation.gain,
    ).affording(start.budget.seconds)
    settings = job.settings
    if job.record is None:
        given = start.request.requested, start.location.budget, costs
        tuning, flexible = settings.command == "tune", "trials" in settings.flexible
        budget = plan_search(*given, flexible) if tuning else plan_training(*given)
        settings = replace(settings, budget=budget)
    pool.patience = _patience(allocation, costs, settings.budget)
    return Plan(settings, pool, measurement, costs)


def _pool(job: Job, allocation: WorkerAllocation) -> WorkerPool:
    dataset, record, settings = job.dataset, job.record, job.settings
    arithmetic = record.attributes.get(ARITHMETIC) if record else None
    points = dataset.points.numpy()
    rows = SharedData(
        train=dataset.train,
        validation=dataset.validation,
        points=None if np.may_share_memory(points, dataset.train) else points,
        labels=dataset.labels,
        disclosure=dataset.disclosure,
        codes=dataset.codes,
    )
    config = WorkerConfig(
        coding=dataset.coding,
        label_column=dataset.label_column,
        schema=dataset.schema.to_json(),
        recipe=job.recipe,
        seed=settings.seed,
        objective=settings.objective,
        own_objective=job.runtime.objective,
        parts=job.runtime.parts,
        precision=job.runtime.precision,
        arithmetic=NumericSettings(**arithmetic) if arithmetic else None,
        alone=len(allocation.hosts) == 1,
    )
    return WorkerPool(allocation, rows, config, Checkpoints(job.folder))


def _patience(allocation: WorkerAllocation, costs: Costs, budget: Budget) -> float:
    longest_step = costs.scoring + costs.training(1)
    least = min(HANG_SECONDS, HANG_SHARE * budget.seconds)
    return allocation.crowding * max(least, HANG_SCORINGS * longest_step)
