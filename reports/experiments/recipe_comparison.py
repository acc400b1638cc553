"""Recipes against each other, each with the same time for its search and for its final model."""

from collections.abc import Mapping
from dataclasses import dataclass

import optuna
from optuna.distributions import FloatDistribution

from mmd import RECIPES, Recipe
from mmd.data_spec import DataSpec
from reports.experiments.context import ImageBenchmark, best_of, trials_in
from reports.experiments.page import Page
from reports.terminal.text import format_parameters
from studies.config.search_spaces import Space, search_space

TRIALS, SHORTEST_TRIAL = 8, 4.0
# Of MMD nets. Trials of seconds favour higher ones, which a longer run does not bear.
STEADY_RATES = FloatDistribution(2e-3, 1.5e-2, log=True)


@dataclass(frozen=True, kw_only=True)
class RecipeComparison:
    tuned: dict[str, Recipe]
    studies: dict[str, optuna.Study]
    trial_seconds: float
    final_seconds: float

    @classmethod
    def search(
        cls,
        benchmark: ImageBenchmark,
        searched: Mapping[str, tuple[str, ...]],
        entries: int,
        share: float,
    ) -> "RecipeComparison":
        """Tune these parameters of these recipes, in `share` of the time for training."""
        trials = trials_in(share * benchmark.context.left / len(searched), TRIALS, SHORTEST_TRIAL)
        seconds = benchmark.training_time(RECIPES["plain"], trials * len(searched), entries)
        each = share * seconds / (trials * len(searched))
        studies = {
            name: benchmark.tune(RECIPES[name], _space(name, names), trials, each)
            for name, names in searched.items()
        }
        return cls(
            tuned={name: best_of(RECIPES[name], study) for name, study in studies.items()},
            studies=studies,
            trial_seconds=each,
            final_seconds=benchmark.training_time(RECIPES["plain"], 0, entries) / entries,
        )

    def show_search(self, page: Page) -> None:
        page.section(
            "The searches",
            f"Each trial had {self.trial_seconds:.1f} s, and the first is the recipe's default. "
            "Trials so short favour what learns fast.",
        )
        page.table(
            [
                {
                    "recipe": name,
                    "trials": str(len(study.trials)),
                    "worst on validation": f"{min(t.value for t in study.trials if t.value):.0f}",
                    "best": f"{study.best_value:.0f}",
                    "chosen": format_parameters(study.best_params),
                }
                for name, study in self.studies.items()
            ]
        )


def _space(recipe: str, names: tuple[str, ...]) -> Space:
    usual = search_space(RECIPES[recipe], "kde", DataSpec())
    space = {name: usual[name] for name in names}
    return space | {"learning_rate": STEADY_RATES} if "bandwidth" in usual else space
