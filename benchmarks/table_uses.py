"""What else a table's model does: filling cells against an imputer, and rare conditions."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import tuner
from benchmarks.table_judge import Table
from benchmarks.timing import Row, race

HOLES = 0.1  # Of the test rows' numbers.
ROUNDS, TREES = 3, 50
RARE, COUNT = 0.999, 5_000


def rows(tables: Sequence[Table], runs: Sequence[Path]) -> Iterator[Row]:
    """Errors are root mean squares, in each column's standard deviations."""
    from sklearn.ensemble import ExtraTreesRegressor
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    for table, run in zip(tables, runs, strict=True):
        model, true = tuner.load(run).model, table.test.select_dtypes("number")
        names = [
            one.name for one in model.schema.columns if one.name in true and not one.categories
        ]
        true, random = true[names], np.random.default_rng(0)
        hidden = (random.random(true.shape) < HOLES) & true.notna()
        holes = table.test.assign(**true.mask(hidden))

        # The imputer learns only to fill columns that it has seen with a gap.
        known = table.train.assign(
            **table.train[names].mask(np.eye(len(table.train), len(names), dtype=bool))
        )
        both = pd.get_dummies(pd.concat([known, holes]), dtype=float)
        forest = ExtraTreesRegressor(TREES, min_samples_leaf=3, n_jobs=-1, random_state=0)
        imputer = IterativeImputer(forest, max_iter=ROUNDS, skip_complete=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):  # It would like more rounds.
            imputer.set_output(transform="pandas").fit(both[: len(known)])
        fillers = {
            "ours": partial(model.fill, holes, names),
            "imputer": partial(imputer.transform, both[len(known) :]),
        }
        row, times = {"table": table.name}, race(fillers)
        for name, fill in fillers.items():
            errors = ((fill()[names] - true) / true.std()).where(hidden) ** 2
            row[f"error, {name}"] = f"{errors.mean().pow(0.5).mean():.3f}"
            row[f"ms, {name}"] = f"{times[name]:.0f}"

        column = true.nunique().idxmax()
        where = {column: {">=": model.sample(50_000)[column].quantile(RARE)}}
        draws = race(
            {
                "plain": partial(model.sample, COUNT),
                "rare": partial(model.sample, COUNT, where=where),
            }
        )
        yield row | {"cost of a rare condition": f"{draws['rare'] / draws['plain']:.1f}×"}
