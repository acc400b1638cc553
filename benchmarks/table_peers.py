"""CTGAN and TVAE, trained for a given time at their default settings.

The `ctgan` package takes no missing numbers, and neither clips nor rounds. It is helped with all
three, as its makers' SDV helps it.
"""

import time
from collections.abc import Iterable, Iterator
from unittest import mock

import pandas as pd

PEERS = ("CTGAN", "TVAE")


def fit_and_sample(name: str, table: pd.DataFrame, seconds: float, count: int) -> pd.DataFrame:
    import ctgan

    numeric = list(table.select_dtypes("number"))
    gaps = {f"{column} missing": column for column in numeric if table[column].isna().any()}
    filled = table.assign(**{flag: table[column].isna() for flag, column in gaps.items()})
    filled = filled.fillna(table[numeric].mean()).fillna("missing")
    peer, deadline = getattr(ctgan, name)(epochs=10**9), time.monotonic() + seconds
    peer.set_random_state(0)

    def until_deadline(epochs: Iterable[int], **_: object) -> Iterator[int]:
        for epoch in epochs:
            yield epoch
            if time.monotonic() > deadline:
                return

    # The progress bar around its epochs is the only place where training can be stopped.
    with mock.patch(f"{type(peer).__module__}.tqdm", until_deadline):
        peer.fit(filled, [column for column in filled if column not in numeric])
    samples: pd.DataFrame = peer.sample(count)
    for column in numeric:
        real = table[column].dropna()
        decimals = next((places for places in range(9) if real.round(places).equals(real)), 9)
        samples[column] = samples[column].clip(real.min(), real.max()).round(decimals)
    for flag, column in gaps.items():
        samples[column] = samples[column].mask(samples[flag].astype(bool))
    return samples[table.columns].mask(lambda cells: cells == "missing")
