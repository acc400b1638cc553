"""What experiments share: the clock, the data, and models trained for a set time."""

import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optuna
import torch
from optuna.trial import TrialState
from torch import Tensor

from mmd import Recipe, Score, Trainer, TrainingSet
from mmd.data_spec import PIXELS
from mmd.metrics.registry import metrics_for
from mmd.metrics.result import SAMPLES
from mmd.training.loop import DivergedError
from reports.terminal.text import format_parameters
from studies.config.budgets import MAX_COUNT, largest
from studies.config.search_spaces import Space, inside, parameters_of, with_parameters
from studies.data.read_options import NO_LABEL
from studies.errors import InputError, RunError
from studies.log import log
from studies.modalities.images import Images
from studies.modalities.registry import modality_of
from studies.sources.location import locate
from studies.sources.published import PUBLISHED, Published
from tuner.search.sampler import RankSampler
from tuner.validation import Validator

SHOWN = 64
CLOSING_SECONDS = 2.0
LEAST_SECONDS = 0.01
OVERREACH = 2  # A timed leg asks for too much, so that the clock sets its schedule.


@dataclass(frozen=True, kw_only=True)
class ExperimentContext:
    end: float
    path: Path | None
    device: torch.device
    seed: int

    @property
    def left(self) -> float:
        return max(0, self.end - time.monotonic() - CLOSING_SECONDS)

    def repeats(self, most: int, least: int) -> Iterator[int]:
        """Count to `most`, or as far past `least` as the time allows."""
        end = time.monotonic() + self.left
        for number in range(most):
            if number >= least and time.monotonic() > end:
                return
            yield number

    def random(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One model of a comparison. Its test score is taken once all choices have been made."""

    name: str
    recipe: Recipe
    seconds: float
    iterations: int
    validation: float
    test: Score | None
    """None if it diverged."""
    samples: Tensor | None

    def row(self) -> dict[str, str]:
        row = {"model": self.name, "seconds": f"{self.seconds:.0f}"}
        row["iterations"] = f"{self.iterations:,}"
        if (test := self.test) is None:
            return row | {"test score": "diverged"} | {one.label: "" for one in metrics_for(PIXELS)}
        row["test score"] = f"{test.log_likelihood:.0f} ± {test.standard_error:.0f}"
        return row | {one.label: f"{test.measures()[one.key]:.2f}" for one in metrics_for(PIXELS)}

    def figures(self) -> dict[str, Any]:
        about = {"seconds": round(self.seconds, 1), "iterations": self.iterations}
        test = self.test and self.test.measures()
        return about | {"params": parameters_of(self.recipe), "test": test}

    @property
    def nats(self) -> float:
        return self.test.log_likelihood if self.test else -math.inf


class ImageBenchmark:
    """A set of images, on which models are tuned by validation data and scored on test data."""

    def __init__(
        self, context: ExperimentContext, preset: str = "mnist", image_size: str = ""
    ) -> None:
        self.context, reading = context, {"label": NO_LABEL, "image_size": image_size}
        self.dataset = dataset = locate(preset, context.path, reading).load()
        if not isinstance(modality_of(dataset.schema), Images):
            raise InputError(
                f"{context.path} holds no images; give --data a folder or array of some"
            )
        self.data = TrainingSet(torch.from_numpy(dataset.train), context.device)
        self._validator = Validator(self.data, torch.from_numpy(dataset.validation), dataset.schema)
        self.real = torch.from_numpy(dataset.train[:SHOWN])

    @property
    def published(self) -> tuple[Published, ...]:
        return PUBLISHED.get(self.dataset.fingerprint, ())

    def published_rows(self) -> list[dict[str, str]]:
        return [
            {
                "model": f"Published: {one.model} ({one.source})",
                "test score": f"{one.log_likelihood:g} ± {one.standard_error:g}",
            }
            for one in self.published
            if one.model in ("Adversarial net", "MMD net on pixels")
        ]

    def training_time(self, recipe: Recipe, trials: int, entries: int) -> float:
        """What is left for training, once so many trials and entries have been scored."""
        model, started = Trainer(self.data, recipe).model, time.monotonic()
        self._validator.estimate(model, "kde")
        estimate = time.monotonic() - started
        test = self._validator.scorer.seconds_to_score(model.sample)
        return max(0, self.context.left - (trials + entries) * estimate - 1.3 * entries * test)

    def train(self, recipe: Recipe, seconds: float) -> Trainer:
        """For so many seconds, set-up and all. Raises `DivergedError`."""
        started, trainer = time.monotonic(), Trainer(self.data, recipe, self.context.seed)
        if trainer.stage.steps_for(2) > trainer.stage.steps_for(1):  # Both stages need time.
            forecast = trainer.forecast()
            count = largest(lambda n: forecast.seconds_to(n) <= seconds, MAX_COUNT)
            trainer.advance(max(1, OVERREACH * count), _left(seconds, started))
        else:
            deque(trainer.stage.learn(1, math.inf), 0)
            trainer.generator_step.aim(*trainer.stage.targets())
            deque(trainer.generator_step.leg(MAX_COUNT, _left(seconds, started)), 0)
        return trainer

    def tune(self, recipe: Recipe, space: Space, trials: int, seconds: float) -> optuna.Study:
        """A study of the product's own sampler, in which each trial has `seconds`."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = RankSampler(space, inside(space, parameters_of(recipe)), self.context.seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for _ in range(trials):
            trial = study.ask(dict(space))
            try:
                score = self._validate(self.train(with_parameters(recipe, trial.params), seconds))
            except DivergedError:
                study.tell(trial, state=TrialState.FAIL)
            else:
                study.tell(trial, score)
                log.info("  %s: %.0f nats, %s", recipe.name, score, format_parameters(trial.params))
        if not study.get_trials(False, [TrialState.COMPLETE]):
            raise RunError(f"all {trials} trials of the {recipe.name} recipe diverged")
        return study

    def enter(self, name: str, recipe: Recipe, seconds: float) -> Entry:
        started = time.monotonic()
        try:
            trainer = self.train(recipe, seconds)
            return self.score(name, trainer, time.monotonic() - started)
        except DivergedError:
            nothing: dict[str, Any] = {"test": None, "samples": None, "validation": -math.inf}
            return Entry(name=name, recipe=recipe, seconds=seconds, iterations=0, **nothing)

    def score(self, name: str, trainer: Trainer, seconds: float) -> Entry:
        validation, samples = self._validate(trainer), trainer.model.sample(SAMPLES)
        test = self._validator.scorer.score(samples, torch.from_numpy(self.dataset.test))
        log.info("%s: %.0f nats on the test set", name, test.log_likelihood)
        return Entry(
            name=name,
            recipe=trainer.model.recipe,
            seconds=seconds,
            iterations=trainer.iterations,
            validation=validation,
            test=test,
            samples=samples[:SHOWN].clone(),
        )

    def _validate(self, trainer: Trainer) -> float:
        return self._validator.estimate(trainer.model, "kde")[0]


def trials_in(seconds: float, most: int, shortest: float) -> int:
    """A small budget buys fewer trials before it buys useless ones."""
    return max(1, min(most, int(seconds / shortest)))


def best_of(recipe: Recipe, study: optuna.Study) -> Recipe:
    return with_parameters(recipe, study.best_params)


def sheets(entries: list[Entry]) -> Mapping[str, Tensor]:
    return {entry.name: entry.samples for entry in entries if entry.samples is not None}


def _left(seconds: float, started: float) -> float:
    return max(LEAST_SECONDS, seconds - (time.monotonic() - started))
