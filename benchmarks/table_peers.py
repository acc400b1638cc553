"""Other generators of tables, as a script, since TabularARGN pins other versions of our libraries.

    python table_peers.py PEER TRAIN.csv SAMPLES.csv COUNT

It prints the seconds that fitting took, and those that sampling took.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

LEAF_ROWS = 5  # The default of synthpop, which made the method known.


class SequentialCART:
    """Each cell is that of a random training row in the same leaf of a tree on earlier columns."""

    def fit(self, table: pd.DataFrame) -> None:
        self._table, self._trees = table, []
        numbers = table.select_dtypes("number")
        codes = table.apply(lambda cells: pd.factorize(cells, use_na_sentinel=False)[0])
        self._codes = codes.assign(**numbers.fillna(numbers.min() - 1)).to_numpy(np.float32)
        for index, name in enumerate(table.columns[1:], 1):
            kind = DecisionTreeRegressor if name in numbers else DecisionTreeClassifier
            tree = kind(min_samples_leaf=LEAF_ROWS, random_state=0)
            self._trees.append(tree.fit(self._codes[:, :index], self._codes[:, index]))

    def sample(self, count: int) -> pd.DataFrame:
        random = np.random.default_rng(0)
        donors = [random.integers(len(self._table), size=count)]
        made = self._codes[donors[0]]
        for index, tree in enumerate(self._trees, 1):
            real, own = (tree.apply(rows[:, :index]) for rows in (self._codes, made))
            order = real.argsort()
            ends = (np.searchsorted(real[order], own, side) for side in ("left", "right"))
            donors.append(order[random.integers(*ends)])
            made[:, index] = self._codes[donors[-1], index]
        pairs = zip(self._table.items(), donors, strict=True)
        return pd.DataFrame({name: cells.to_numpy()[rows] for (name, cells), rows in pairs})


def _argn() -> SequentialCART:
    from mostlyai.engine import TabularARGN

    peer: SequentialCART = TabularARGN(random_state=0)
    return peer


PEERS: dict[str, Callable[[], SequentialCART]] = {"TabularARGN": _argn, "CART": SequentialCART}

if __name__ == "__main__":
    name, train, samples, count = sys.argv[1:]
    peer, table, started = PEERS[name](), pd.read_csv(train), time.perf_counter()
    peer.fit(table)
    fitted = time.perf_counter()
    made = peer.sample(int(count))
    print(fitted - started, time.perf_counter() - fitted)
    made.to_csv(samples, index=False)
