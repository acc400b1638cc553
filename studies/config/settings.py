"""A run's resolved settings, as `study.toml` holds them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from mmd.families.registry import RECIPE_NOTES
from studies.config.budgets import Budget
from studies.config.objectives import OBJECTIVES
from studies.config.study_file import FORMAT, read_study_file
from studies.data.read_options import NO_GROUP, ReadOptions
from studies.errors import InputError, require_choice

GROWING = ("--trials", "--final-iterations", "--time-budget in seconds")
BUILT_IN = ("digits", "mnist")  # The presets that have data of their own.
# An earlier run pooled nothing and grouped no rows. It goes on so, with the same columns.
POOLING_FORMAT = 3
RULES_FORMAT = 4  # An earlier run goes on without rules, and by the score that its trials have.
WINDOWS_FORMAT = 6  # An earlier run scored the texture of colour images by one window.
REQUIRED = ("format", "command", "source", "fingerprint", "recipe", "seed", "budget")


@dataclass(frozen=True, kw_only=True)
class Settings:
    command: str
    """`tune` or `train`."""
    source: str
    """A preset, or the name of the user's data."""
    data: str = ""
    """The path of that data, or of the preset's folder. Data in memory has none."""
    fingerprint: str
    recipe: str
    """Never `auto`, but what it stood for."""
    objective: str = "kde"
    seed: int
    own: list[str] = field(default_factory=list)
    """Which of the kernel, generator, sampler, pruner and objective were the user's own."""
    given: list[str] = field(default_factory=list)
    """Which of `validation`, `test` and `label` were in memory."""
    budget: Budget
    flexible: list[str] = field(default_factory=list)
    """Which of `trials` and `final_iterations` the user left to us, so that they may be cut."""
    parameters: dict[str, float | int | str] = field(default_factory=dict)
    """The whole recipe: the first trial's values, and those that the search leaves alone."""
    search: dict[str, list[Any]] = field(default_factory=dict)
    """Each searched parameter's bounds or choices. Without any, the recipe's own are searched."""
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        choices = {"command": ("tune", "train"), "recipe": RECIPE_NOTES, "objective": OBJECTIVES}
        for name, allowed in choices.items():
            require_choice(name, getattr(self, name), allowed)
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**32):
            raise InputError(f"seed must be a whole number below 2^32, got {self.seed!r}")

    @property
    def in_memory(self) -> bool:
        """Whether the data was given from Python, so that no command can read it again."""
        return not self.data and self.source not in BUILT_IN

    @property
    def paced(self) -> bool:
        """Whether the learning curves divide the time between the search and the full run."""
        return self.command == "tune" and self.budget.timed and "trials" in self.flexible

    def to_toml(self) -> str:
        content, given = asdict(self), self.reading.options()
        del content["reading"]
        content |= {"columns": given.pop("columns", {}), "input": given}
        filled = {key: value for key, value in content.items() if value not in ({}, [])}
        return tomli_w.dumps({"format": FORMAT} | filled)

    @classmethod
    def read(cls, path: Path, kinds: Callable[[], dict[str, str]] = dict) -> "Settings":
        """`kinds` gives what the run's model took each column for."""
        content = read_study_file(path)
        try:
            if missing := [key for key in REQUIRED if key not in content]:
                raise InputError(f"it has no {missing[0]!r}")
            reading = ReadOptions(**content.pop("input", {}), columns=content.pop("columns"))
            if (version := content.pop("format")) < RULES_FORMAT:
                reading = replace(reading, find_rules=False, table_memory=0, joint_window=True)
            if version < WINDOWS_FORMAT and content.get("objective") == "texture":
                reading = replace(reading, joint_window=True)
            if version < POOLING_FORMAT:
                reading = replace(
                    reading,
                    min_people=1,
                    group=NO_GROUP,
                    real_images=True,
                    columns=reading.columns | kinds(),
                )
            return cls(budget=Budget(**content.pop("budget")), reading=reading, **content)
        except InputError as error:
            raise InputError(f"{path} cannot be read as a run's settings: {error}") from error

    def continued_as(self, wanted: "Settings", path: Path) -> "Settings":
        """The settings for going on with this run. Its budgets may grow; nothing else changes."""
        if wanted.fingerprint == self.fingerprint:  # The data may have a new name.
            wanted = replace(wanted, source=self.source)
        old, new = self._comparable(), wanted._comparable()
        growing = GROWING if self.command == "tune" else ()
        differences = [
            f"{name} is {old.get(name)} there and {new.get(name)} here"
            for name in new | old
            if new.get(name) != old.get(name) and not (name in growing and new[name] > old[name])
        ]
        if differences:
            raise InputError(
                f"{path} holds another run ({'; '.join(differences[:3])}). Choose another --out, "
                "or repeat that run's options. A study's --trials, --final-iterations and "
                "--time-budget can be raised."
            )
        flexible = [name for name in wanted.flexible if name in self.flexible]
        return replace(
            self, data=wanted.data, budget=wanted.budget, flexible=flexible, reading=wanted.reading
        )

    def _comparable(self) -> dict[str, Any]:
        return {
            "the command": self.command,
            "the source": self.source,
            "the data's fingerprint": self.fingerprint,
            "--label": self.reading.label or None,
            "--min-people": self.reading.min_people,
            "--rule": self.reading.rules,
            "--drop-rule": self.reading.drop_rules,
            "--find-rules": self.reading.find_rules,
            "--table-memory": self.reading.table_memory,
            "joint_window": self.reading.joint_window,
            "--recipe": self.recipe,
            "--objective": self.objective,
            "--seed": self.seed,
            "the user's own parts": self.own,
            "--trials": self.budget.trials,
            "--iterations": self.budget.iterations,
            "--final-iterations": self.budget.final_iterations,
            "--time-budget in seconds": self.budget.seconds,
            **{f"the search space of {name}": ends for name, ends in self.search.items()},
            **self.parameters,
        }


def data_name(path: Path) -> str:
    """`adult`, for `adult.csv` or `adult.csv.gz`."""
    return (path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path).stem
