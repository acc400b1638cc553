"""Learning curves of random configurations, recorded once so that searches can be replayed."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import optuna
import torch

from benchmarks.timing import Row
from mmd import Trainer, TrainingSet
from mmd.training.loop import DivergedError
from studies.config.budgets import REDUCTION, Budget
from studies.config.search_spaces import Space, with_parameters
from tuner.request import Request
from tuner.run.read import Start, read
from tuner.validation import Validator

FOLDER = Path(__file__).with_name("curves")
CONFIGURATIONS = 64
TASKS = {  # By a preset's or a table's name: the recipe, the objective and a trial's iterations.
    "credit": ("auto", "kde", 180),
    "adult": ("auto", "kde", 135),
    "digits": ("plain", "kde", 180),
    "mnist": ("code", "kde", 90),
}


@dataclass(frozen=True)
class Curves:
    """Of one data set. Each run has a score and its seconds so far at each stop.

    Run 0 is the default. The stops are a trial's rungs, and one more leg for the full run.
    """

    name: str
    space: Space
    stops: list[int]
    runs: list[dict[str, Any]]

    @classmethod
    def all(cls) -> list["Curves"]:
        return [cls._read(path) for path in sorted(FOLDER.glob("*.jsonl"))]

    @classmethod
    def _read(cls, path: Path) -> "Curves":
        head, *runs = map(json.loads, path.read_text().splitlines())
        space: Any = {
            name: optuna.distributions.json_to_distribution(text)
            for name, text in head["space"].items()
        }
        return cls(path.stem, space, head["stops"], runs)

    def table(self, key: str) -> np.ndarray:
        return np.array([run[key] for run in self.runs])


def record(tables: list[Path], mnist: Path | None) -> Iterator[Row]:
    """Anew, for the presets and for those of the tables that `TASKS` names."""
    sources = {path.name.partition(".")[0]: str(path) for path in tables}
    sources |= {"digits": "digits", "mnist": "mnist"}
    jobs = [
        (name, sources[name], mnist if name == "mnist" else None)
        for name in TASKS
        if name in sources
    ]
    yield from joblib.Parallel(-1)(joblib.delayed(record_one)(*job) for job in jobs)


def record_one(name: str, source: str, data: Path | None) -> Row:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    recipe, objective, iterations = TASKS[name]
    request = Request(
        source=source, data=data, out=FOLDER / name, recipe=recipe, objective=objective
    )
    job = read(Start.read(request))
    rows = job.dataset
    train = TrainingSet(
        torch.from_numpy(rows.train),
        coding=rows.coding,
        points=rows.points,
        disclosure=rows.disclosure,
    )
    validator = Validator(train, torch.from_numpy(rows.validation), rows.schema)
    stops = [*Budget(iterations=iterations).rungs, REDUCTION * iterations]
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.enqueue_trial({key: job.settings.parameters[key] for key in job.space})
    space = {key: optuna.distributions.distribution_to_json(one) for key, one in job.space.items()}
    lines: list[dict[str, Any]] = [{"space": space, "stops": stops}]
    Trainer(train, job.recipe).advance(1)  # What all trials share is not the first one's cost.
    while len(lines) <= CONFIGURATIONS:
        parameters, started = study.ask(dict(job.space)).params, time.process_time()
        train.shared.clear()
        trainer, scores, seconds = Trainer(train, with_parameters(job.recipe, parameters)), [], []
        try:
            for stop in stops:
                trainer.advance(stop)
                scores.append(round(validator.estimate(trainer.model, objective)[0], 4))
                seconds.append(round(time.process_time() - started, 3))
        except DivergedError:
            continue
        lines.append({"parameters": parameters, "scores": scores, "seconds": seconds})
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return {"data": name, "curves": str(len(lines) - 1)}
