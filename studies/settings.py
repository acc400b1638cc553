"""A run's resolved settings, as `study.toml` holds them."""

import tomllib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import tomli_w

from studies.budgets import Budget
from studies.errors import InputError
from studies.objectives import OBJECTIVES

FORMAT = 1
GROWING = ("--trials", "--final-iterations", "--time-budget in seconds")

RECIPE_NOTES = {
    "paper": "the paper's sigmoid MMD net on raw data, trained by its Algorithm 1",
    "data": "an MMD net on raw data, trained our way and not as in the paper",
    "code": "an MMD net on an autoencoder's codes, not a reproduction of the paper's on pixels",
}
"""What stands beside every score, since scores of different recipes mean different things."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    command: str
    """`tune` or `train`."""
    source: str
    data: str = ""
    """The folder given by `--data`, if any."""
    fingerprint: str
    recipe: str
    """Never `auto`, but what it stood for."""
    objective: str = "kde"
    seed: int
    budget: Budget
    parameters: dict[str, float | int | str] = field(default_factory=dict)
    """The whole recipe: the first trial's values, and those that the search leaves alone."""

    def __post_init__(self) -> None:
        for name in ("source", "data", "fingerprint"):
            if not isinstance(value := getattr(self, name), str):
                raise InputError(f"{name} must be text, got {value!r}")
        choices = {"command": ("tune", "train"), "recipe": RECIPE_NOTES, "objective": OBJECTIVES}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} must be one of {', '.join(allowed)}, got {value!r}")
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**32):
            raise InputError(f"seed must be a whole number below 2^32, got {self.seed!r}")

    @property
    def data_folder(self) -> Path | None:
        return Path(self.data) if self.data else None

    def to_toml(self) -> str:
        return tomli_w.dumps({"format": FORMAT} | asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Settings":
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            if (version := content.pop("format")) > FORMAT:
                raise InputError(
                    f"its format is {version} and this release reads up to {FORMAT}; "
                    "upgrade mmd-tune"
                )
            return cls(budget=Budget(**content.pop("budget")), **content)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} cannot be read as a run's settings: {cause}") from error

    def continued_as(self, wanted: "Settings", path: Path) -> "Settings":
        """The settings for going on with this run. Its budgets may grow; nothing else changes."""
        old, new = self._comparable(), wanted._comparable()
        growing = GROWING if self.command == "tune" else ()
        differences = [
            f"{name} is {old.get(name)} there and {value} here"
            for name, value in new.items()
            if value != old.get(name) and not (name in growing and value > old[name])  # type: ignore[operator]
        ]
        if differences:
            raise InputError(
                f"{path} holds another run ({'; '.join(differences[:3])}). Choose another --out, "
                "or repeat that run's options. A study's --trials, --final-iterations and "
                "--time-budget can be raised."
            )
        return replace(self, data=wanted.data, budget=wanted.budget)

    def _comparable(self) -> dict[str, object]:
        return {
            "the command": self.command,
            "the source": self.source,
            "the data's fingerprint": self.fingerprint,
            "--recipe": self.recipe,
            "--objective": self.objective,
            "--seed": self.seed,
            "--trials": self.budget.trials,
            "--iterations": self.budget.iterations,
            "--final-iterations": self.budget.final_iterations,
            "--time-budget in seconds": self.budget.seconds,
            **self.parameters,
        }
