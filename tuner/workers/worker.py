"""The worker: it holds the data and a few training states, and advances them a turn at a time.

A turn is short, so the coordinator hears of progress, can ask for a checkpoint, and notices a hang.
"""

import time
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import safetensors.torch
import threadpoolctl
import torch
from numpy.typing import NDArray
from torch import Tensor

from mmd import Score, Trainer, TrainingSet
from mmd.families.registry import family_of
from mmd.numerics.devices import device_name
from mmd.training.loop import DivergedError
from mmd.training.training_set import Key
from studies.data.schema import Schema
from studies.errors import InputError
from studies.modalities.registry import modality_of
from tuner.provenance import ModelProvenance
from tuner.storage import states
from tuner.validation import Validator
from tuner.workers.messages import (
    Measurement,
    SharedData,
    Task,
    TaskCommand,
    TaskResult,
    WorkerConfig,
)
from tuner.workers.numerics import NumericSettings
from tuner.workers.streams import TURN, DeviceStream

TRAINING, SCORING = "training", "scoring"


@dataclass
class _Held:
    stream: DeviceStream
    outcome: TaskResult
    state: bytes | None = None
    """From which the trainer is still to be made."""
    trainer: Trainer | None = None
    work: Iterator[str] = field(default_factory=lambda: iter(()))


class Worker:
    def __init__(self, device: str) -> None:
        self._device = torch.device(device)
        self._held: dict[str, _Held] = {}
        self._free: list[DeviceStream] = []
        self._told: set[Key] = set()

    def prepare(self, rows: SharedData, config: WorkerConfig, threads: int) -> None:
        _use_threads(threads)
        # Torch's backward thread says this once on a GPU, and then mends it.
        warnings.filterwarnings("ignore", "Attempting to run cuBLAS")
        if self._device.index is not None:
            torch.cuda.set_device(self._device)
        self._config = config
        self._arithmetic = NumericSettings.settle(self._device, config.precision, config.arithmetic)
        try:
            self._data = TrainingSet(
                _tensor(rows.train),
                self._device,
                getattr(torch, self._arithmetic.precision),
                coding=config.coding,
                points=_tensor(rows.train if rows.points is None else rows.points),
                labels=None if rows.labels is None else _tensor(rows.labels),
                label_column=config.label_column,
                disclosure=rows.disclosure,
                codes=None if rows.codes is None else _tensor(rows.codes),
            )
        except ValueError as error:
            raise InputError(str(error)) from error
        schema, train = Schema.from_json(config.schema), self._data.values
        self._validator = Validator(
            self._data, _tensor(rows.validation), schema, config.own_objective
        )
        self._preview = modality_of(schema).previewer(schema, config.coding, train, rows.disclosure)
        family_of(config.recipe).nets_type().prepare(self._data)

    def measure(self) -> Measurement:
        """On an untrained model of the first recipe."""
        before = time.monotonic()
        probe = Trainer(self._data, self._config.recipe, parts=self._config.parts)
        model, preparation = probe.model, time.monotonic() - before  # A table's clusters and cuts.
        calibration = preparation * model.coding.calibrates * model.nets.calibrated
        return Measurement(
            scoring=self._validator.scorer.seconds_to_score(model.sample) + calibration,
            forecast=probe.forecast(),
            device=self._device.type,
            hardware=device_name(self._device),
            arithmetic=self._arithmetic,
        )

    def turn(
        self, commands: Mapping[str, TaskCommand], seconds: float, threads: int
    ) -> list[TaskResult]:
        """Work until a task is done or `seconds` have passed, and say where each state stands."""
        _use_threads(threads)
        for name in self._held.keys() - commands.keys():
            self._free.append(self._held.pop(name).stream)
        for name, command in commands.items():
            if name not in self._held:
                stream = self._free.pop() if self._free else DeviceStream(self._device)
                self._held[name] = _Held(stream, TaskResult(name=name))
            held = self._held[name]
            held.outcome = TaskResult(name=name)
            for key, state in command.lent.items():
                self._data.shared[key] = safetensors.torch.load(state)
                self._told.add(key)
            if command.state is not None:
                held.state, held.trainer = command.state, None
            if command.task is not None:
                held.work = self._work(held, command.task)
        end = time.monotonic() + seconds
        while seconds and not any(map(self._advance, self._held.values())):
            if time.monotonic() > end:
                break
        for name, held in self._held.items():
            if (trainer := held.trainer) is not None:
                outcome = held.outcome
                outcome.iterations, outcome.leg_start = (
                    trainer.iterations,
                    trainer.generator_step.leg_start,
                )
                if commands[name].save or outcome.verdict is not None:
                    with held.stream.entered():
                        outcome.state = states.pack(trainer.state())
        outcomes, shared = [held.outcome for held in self._held.values()], self._data.shared
        if outcomes and not self._config.alone:
            news = shared.keys() - self._told
            outcomes[0].learned = {key: safetensors.torch.save(shared[key]) for key in news}
            self._told = {*shared}
        return outcomes

    def test(self, samples: NDArray[Any], test: NDArray[Any], threads: int) -> Score:
        """The closing score, which is the only use of the test set."""
        _use_threads(threads)
        return self._validator.scorer.score(_tensor(samples).to(self._device), _tensor(test))

    def _advance(self, held: _Held) -> bool:
        """Do a small part of its task, and say whether that was the last."""
        outcome, started = held.outcome, time.monotonic()
        try:
            with held.stream.entered():
                kind = next(held.work)
        except (DivergedError, MemoryError, RuntimeError) as error:
            outcome.diverged = isinstance(error, DivergedError)
            if not (outcome.diverged or _is_out_of_memory(error)):
                raise
            cause = str(error).partition("\n")[0]
            outcome.failure = cause if outcome.diverged else f"it ran out of memory: {cause}"
            outcome.done, held.trainer, kind = True, None, TRAINING
        outcome.seconds[kind] = outcome.seconds.get(kind, 0) + time.monotonic() - started
        return outcome.done

    def _work(self, held: _Held, task: Task) -> Iterator[str]:
        """Yields what it has just been doing. Whenever it does, the state can be saved."""
        config, turn = self._config, TURN[self._device.type]
        if (trainer := held.trainer) is None:
            # Every trial has the run's seed, so that trials differ by their parameters alone.
            trainer = held.trainer = Trainer(self._data, task.recipe, config.seed, config.parts)
            if held.state is not None:
                trainer.load(states.unpack(held.state))
                held.state = None
        trainer.expect(task.expected)
        for stop in task.stops:
            if stop >= trainer.iterations and stop > trainer.generator_step.leg_start:
                steps = trainer.leg(stop, task.seconds)
                while len([*islice(steps, turn)]) == turn:
                    yield TRAINING
                yield TRAINING
        outcome = held.outcome
        if task.estimate:
            outcome.estimate = self._validator.estimate(trainer.model, config.objective)
        if task.verdict:
            outcome.verdict = verdict = self._validator.validate(trainer.model, config.objective)
            origin = ModelProvenance(
                trial=task.trial, iterations=trainer.iterations, verdict=verdict
            )
            outcome.model = trainer.model.to_bytes(
                {"origin": origin.to_json(), "form": config.schema}
            )
        if task.estimate or task.verdict:
            outcome.picture = self._preview(trainer.model)
        if task.forecast:
            outcome.forecast = trainer.forecast()
        outcome.curve, outcome.terms = (
            [*trainer.generator_step.curve],
            [*trainer.generator_step.terms],
        )
        outcome.done = True
        yield SCORING
        raise ConnectionError("the result of its task was lost on the way")


def _use_threads(count: int) -> None:
    if count != torch.get_num_threads():
        threadpoolctl.threadpool_limits(count)  # For NumPy's and scikit-learn's.
        torch.set_num_threads(count)


def _tensor(array: NDArray[Any]) -> Tensor:
    with warnings.catch_warnings(action="ignore"):  # Shared arrays are read-only, and only read.
        return torch.from_numpy(array)


def _is_out_of_memory(error: Exception) -> bool:
    """For main memory, torch raises a plain `RuntimeError`."""
    plain = "DefaultCPUAllocator" in str(error)
    return plain or isinstance(error, MemoryError | torch.OutOfMemoryError)
