"""Synthetic rows against test rows that their generator never saw. No code is the product's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from sklearn import ensemble, metrics, model_selection, neighbors

ROWS = 6_000  # A side. A classifier finds more in more rows.
CATEGORIES = 200


@dataclass(frozen=True)
class Table:
    """`NAME.csv.gz=TARGET`, with its test rows beside it in `NAME.test.csv.gz`."""

    path: Path
    target: str
    train: pd.DataFrame
    test: pd.DataFrame

    @classmethod
    def read(cls, word: str) -> "Table":
        name, _, target = word.partition("=")
        test = name.replace(".csv", ".test.csv")
        return cls(Path(name).resolve(), target, pd.read_csv(name), pd.read_csv(test))

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    def typed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Shuffled, with floats for numbers and pandas' categories for all else."""
        rows = rows[self.train.columns].sample(frac=1, random_state=0, ignore_index=True)
        for name in self.train.select_dtypes(exclude="number"):
            known = self.train[name].astype(str).fillna("").value_counts().index[:CATEGORIES]
            words = rows[name].astype(str).fillna("")
            rows[name] = pd.Categorical(words.where(words.isin(known)), known)
        return rows.astype(dict.fromkeys(self.train.select_dtypes("number"), float))

    def detection(self, made: pd.DataFrame) -> float:
        """The AUC of boosted trees that tell samples from test rows, over three folds."""
        count = min(ROWS, len(made), len(self.test))
        both = pd.concat([self.typed(rows)[:count] for rows in (self.test, made)])
        trees = ensemble.HistGradientBoostingClassifier(early_stopping=False, random_state=0)
        areas = model_selection.cross_val_score(
            trees, both, np.arange(2 * count) // count, cv=3, scoring="roc_auc"
        )
        return float(areas.mean())

    def exposure(self, made: pd.DataFrame) -> float:
        """The chance that a training row has a nearer sample than a test row has."""
        numbers, count = self.train.select_dtypes("number"), min(ROWS, len(self.test))

        def points(rows: pd.DataFrame) -> pd.DataFrame:
            rows = self.typed(rows)
            scores = ((rows[numbers.columns] - numbers.mean()) / numbers.std()).clip(-4, 4)
            return pd.get_dummies(rows.assign(**scores.fillna(0)), dtype=float)

        index = neighbors.NearestNeighbors(n_neighbors=1).fit(points(made))
        unseen, seen = (
            index.kneighbors(points(rows)[:count])[0][:, 0] for rows in (self.test, self.train)
        )
        return float(mannwhitneyu(unseen.round(4), seen.round(4)).statistic / count**2)

    def utility(self, made: pd.DataFrame) -> float:
        """On the test rows, of boosted trees that learned the target from samples: AUC or R²."""
        made, test = (self.typed(rows).dropna(subset=self.target) for rows in (made, self.test))
        y, true = made.pop(self.target), test.pop(self.target)
        if y.dtype == float:
            trees = ensemble.HistGradientBoostingRegressor(random_state=0)
            return float(trees.fit(made, y).score(test, true))
        trees = ensemble.HistGradientBoostingClassifier(random_state=0).fit(made, y.cat.codes == 0)
        return float(metrics.roc_auc_score(true.cat.codes == 0, trees.decision_function(test)))

    def judge(self, made: pd.DataFrame) -> dict[str, float]:
        measures = {"detection": self.detection, "exposure": self.exposure, "utility": self.utility}
        return {name: measure(made) for name, measure in measures.items()}
