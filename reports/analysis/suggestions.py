"""The commands that a report suggests, each of which runs as it stands."""

import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmd import RECIPES
from mmd.data_spec import DataSpec
from mmd.families.registry import choose_recipe, family_of
from reports.analysis.run_view import RunView
from reports.analysis.search_summary import last_gain, measure_of
from studies.config.budgets import MAX_COUNT
from studies.config.objectives import metrics_maximised, objectives_for
from studies.durations import LONGEST, format_duration
from tuner.storage.records import CHOICE, DATA

LONGER = 4


@dataclass(frozen=True)
class Suggestion:
    purpose: str
    command: str


class Suggestions:
    """`name` is the run's folder, as the commands spell it."""

    def __init__(self, view: RunView, name: str) -> None:
        self._view, self._name, self._settings = view, name, view.record.settings
        self._tuning = self._settings.command == "tune"
        self._in_python = bool(self._settings.own) or self._settings.in_memory

    def sample(self) -> Suggestion:
        if "generator" in self._settings.own:
            call = f"tuner.load({self._name!r}, generator=generator).model.sample(100)"
            return Suggestion("Draw samples", call)
        suffix = self._view.kept.modality.suffixes[0] if self._view.kept else ".png"
        return Suggestion(
            "Draw samples", self._line("sample", "-n", "100", "-o", f"samples{suffix}")
        )

    def watch(self) -> Suggestion:
        return Suggestion("Watch it", self._line("dashboard"))

    def inspect(self) -> Suggestion:
        moved = ["--data", "DATA"] * self._settings.in_memory
        return Suggestion("Set the model against its data", self._line("report", *moved))

    def go_on(self) -> Suggestion:
        return Suggestion("Go on", self._run())

    def repeat(self) -> Suggestion:
        command, kept = self._run("again"), self._view.kept
        choice = self._view.record.attributes.get(CHOICE)
        if choice and kept and kept.trial == choice["trial"]:
            out, trial, count = f"{self._name}-again", choice["trial"], choice["iterations"]
            if self._in_python:
                command += "; " + self._call(
                    {"out": out, "promote": trial, "final_iterations": count}
                )
            else:
                words = ["promote", out, "--trial", str(trial), "--final-iterations", str(count)]
                command += " && " + shlex.join(["mmd-tune", *words])
        return Suggestion("Repeat it", command)

    def sharpen(self) -> Suggestion:
        assert self._view.kept is not None
        if not measure_of(self._view.record).rewards_blur:
            return self.learn_better()
        suited = objectives_for(self._view.kept.modality.structure)
        sharp = next(one for one in suited if not metrics_maximised(one)[0].rewards_blur)
        purpose = "Ask for sharp and varied samples, at some cost in score"
        return Suggestion(purpose, self._run(sharp, objective=sharp))

    def train_longer(self) -> Suggestion:
        record, budget = self._view.record, self._settings.budget
        legs = record.full_run["scores"] if record.full_run else []
        reached = legs[-1]["iterations"] if legs and budget.timed else budget.final_iterations
        options = self._more_time(LONGER)
        if (wanted := min(LONGER * reached, MAX_COUNT)) > budget.final_iterations:
            options["final_iterations" if self._tuning else "iterations"] = wanted
        return Suggestion("Train longer", self._run("" if self._tuning else "longer", **options))

    def search_more(self) -> Suggestion:
        if not self._tuning:
            return self.train_longer()
        trials = 2 * max(self._settings.budget.trials, len(self._view.record.trials))
        return Suggestion("Search further", self._run(trials=trials, **self._more_time(LONGER)))

    def learn_better(self) -> Suggestion:
        kept = self._view.kept
        assert kept is not None
        rows = self._view.record.attributes.get(DATA, {"splits": [0]})["splits"][0]
        data = DataSpec(
            rows,
            max(math.prod(kept.schema.shape), len(kept.schema.columns)),
            kept.modality.structure,
        )
        usual = choose_recipe("auto", data, objective=self._settings.objective)
        if self._settings.recipe == usual.name or self._settings.own:
            return self.train_longer() if last_gain(self._view) else self.search_more()
        return Suggestion("Try the default recipe", self._run("auto", recipe="auto"))

    def keep_away(self) -> Suggestion:
        """A search prefers what does not copy, so it needs only more trials."""
        if self._tuning:
            return self.search_more()
        if name := family_of(RECIPES[self._settings.recipe]).capacity:
            fewer = max(1, int(self._view.parameters[name]) // LONGER)
            return Suggestion(f"Use fewer {name}", self._run("coarser", set=f"{name}={fewer}"))
        shorter = max(1, self._view.kept.iterations // LONGER if self._view.kept else 1)
        return Suggestion("Stop earlier", self._run("shorter", iterations=shorter))

    def steady(self) -> Suggestion:
        if self._tuning:
            return self.search_more()
        rate = f"learning_rate={float(self._view.parameters['learning_rate']) / 10:.3g}"
        return Suggestion("Lower the learning rate", self._run("slower", set=rate))

    def _more_time(self, factor: int) -> dict[str, Any]:
        budget = self._settings.budget
        seconds = min(factor * budget.seconds, LONGEST)
        return {"time_budget": format_duration(seconds)} if budget.timed else {}

    def _run(self, suffix: str = "", **options: Any) -> str:
        """This run with these options, or with a suffix a new one from its study file."""
        out = f"{self._name}-{suffix}" if suffix else self._name
        if self._in_python:
            arguments: dict[str, Any] = (
                {"out": out} | (self._as_it_was() if suffix else {}) | options
            )
            if options.keys() & {"recipe", "objective"}:  # Each has parameters of its own.
                del arguments["parameters"]
                arguments.pop("search", None)
            if assignment := arguments.pop("set", None):
                name, value = assignment.split("=")
                arguments["parameters"] = arguments["parameters"] | {name: json.loads(value)}
            return self._call(arguments)
        words = [f"{self._name}/study.toml", "--out", out] if suffix else ["--resume", out]
        for key, value in options.items():
            words += ["--" + key.replace("_", "-"), str(value)]
        return shlex.join(["mmd-tune", self._settings.command, *words])

    def _call(self, arguments: dict[str, Any]) -> str:
        own = [*self._settings.given, *self._settings.own]
        given = [f"{key}={value!r}" for key, value in arguments.items() if key not in own]
        words = ["data", *given, *(f"{part}={part}" for part in own)]
        return f"tuner.{self._settings.command}({', '.join(words)})"

    def _as_it_was(self) -> dict[str, Any]:
        """The arguments of `tuner.tune`, which cannot take data and a study file at once."""
        settings, budget = self._settings, self._settings.budget
        counts = {key: getattr(budget, key) for key in ("trials", "iterations", "final_iterations")}
        chosen = {key: getattr(settings, key) for key in ("recipe", "objective", "seed")}
        reading = {
            key: Path(value).name if key in ("validation", "test") else value
            for key, value in settings.reading.options().items()
            if key not in settings.given
        }
        fixed = {"search": settings.search, "parameters": settings.parameters}
        if not self._tuning:
            counts = {"iterations": budget.iterations}
            del fixed["search"]
        return chosen | (self._more_time(1) or counts) | reading | fixed

    def _line(self, command: str, *words: str) -> str:
        return shlex.join(["mmd-tune", command, self._name, *words])
