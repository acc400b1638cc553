"""Fresh real data with one fault each: its name, the samples, and what a verdict should name."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.ndimage
from sklearn.cluster import KMeans

from mmd.transforms.table import TableTransform
from studies.data.dataset import Dataset

Case = tuple[str, Any, set[str]]
RELATED = 0.4  # A column's rank correlation with another, without which shuffling it is no fault.
COPYING = {"copying"}


def in_table(
    fresh: pd.DataFrame, train: pd.DataFrame, dataset: Dataset, random: np.random.Generator
) -> Iterator[Case]:
    """Each in a column that is drawn from those which can have it."""
    count, columns = len(fresh), dataset.schema.columns
    judged = [str(one.name) for one in columns if one.kind not in ("identifier", "text")]
    numbers = [name for name in fresh.select_dtypes("number") if name in judged]
    smooth = [name for name in numbers if fresh[name].value_counts(normalize=True).max() < 0.2]
    words = [name for name in judged if name not in numbers and fresh[name].nunique() > 1]
    ranks = pd.DataFrame(dataset.train, columns=[*fresh]).rank()[judged].corr().abs()
    related = [name for name in judged if ranks[name].drop(name).max() > RELATED]

    def some(share: float) -> Any:
        return random.permutation(count) < share * count

    def changed(fault: str, name: str, values: Any) -> Case:
        return fault, fresh.assign(**{name: values}), {name}

    name = random.choice(related)
    yield changed("a shuffled column", name, random.permutation(fresh[name]))
    yield "all columns shuffled", fresh.apply(random.permutation), {*judged}
    name = random.choice(smooth)
    yield changed("a column moved by half its spread", name, fresh[name] + fresh[name].std() / 2)
    name = random.choice(smooth)
    yield changed("a column's spread halved", name, (fresh[name] + fresh[name].median()) / 2)
    name = random.choice(smooth)
    yield changed(
        "a tenth of a column in another unit",
        name,
        fresh[name].mask(some(0.1), fresh[name] * 1_000),
    )
    name = random.choice(numbers)
    yield changed("a fifth of a column empty", name, fresh[name].mask(some(0.2)))
    shares = {name: fresh[name].value_counts(normalize=True) for name in words}
    name = random.choice([name for name in words if shares[name].iloc[1] > 0.03])
    rare = shares[name][shares[name] > 0.03].index[-1]
    yield "a lost category", fresh[fresh[name] != rare], {name}
    name = random.choice(words)
    yield changed(
        "an invented category in a tenth",
        name,
        fresh[name].astype(object).mask(some(0.1), "n.a.n.y"),
    )
    assert isinstance(dataset.coding, TableTransform)
    if rules := dataset.coding.rules.rules:
        rule = rules[random.integers(len(rules))]
        first, *_, last = names = [str(columns[index].name) for index in rule.columns]
        other = random.permutation(fresh[last])
        other = fresh[first] - 1 if rule.kind == "at_most" else other
        moved = fresh[last].mask(some(0.05), other)
        yield "a rule broken in 5%", fresh.assign(**{last: moved}), {*names}
    copies = train.sample(count // 100, random_state=random)
    yield "1% of copies", pd.concat([copies, fresh[len(copies) :]]), COPYING
    copies = train.sample(count // 20, random_state=random)
    nudged = {
        n: copies[n] + 0.003 * fresh[n].std() * random.normal(size=len(copies)) for n in smooth
    }
    yield "5% of near copies", pd.concat([copies.assign(**nudged), fresh[len(copies) :]]), COPYING
    noisy = {name: fresh[name] + fresh[name].std() * random.normal(size=count) for name in smooth}
    yield "noise on the numbers", fresh.assign(**noisy), {*smooth}
    yield "30 rows repeated", fresh[:30].sample(count, replace=True, random_state=random), {*judged}


def in_images(fresh: np.ndarray, train: np.ndarray, random: np.random.Generator) -> Iterator[Case]:
    count, flat = len(fresh), fresh.reshape(len(fresh), -1)
    blurred = scipy.ndimage.uniform_filter(fresh, (1, 3, 3, 1)[: fresh.ndim])
    yield "blur", blurred, {"blurred", "wrong contrast"}
    yield "blur in half", np.concatenate([blurred[::2], fresh[1::2]]), {"blurred", "wrong contrast"}
    noise = random.normal(0, 0.6 * fresh.std(), fresh.shape)
    yield "noise", (fresh + noise).clip(0, 1), {"noisy", "smeared"}
    yield "half the contrast", (fresh + fresh.mean()) / 2, {"wrong contrast", "blurred"}
    yield "too bright", fresh + 0.25 * (1 - fresh), {"wrong brightness"}
    groups = KMeans(8, n_init=1, random_state=0).fit_predict(flat)
    yield "half of the kinds lost", fresh[groups < 4], {"collapsed"}
    yield (
        "30 images repeated",
        fresh[random.integers(30, size=count)],
        {"collapsed", "detectable", "blurred"},
    )
    copies = train[random.permutation(len(train))[: count // 100]]
    yield "1% of copies", np.concatenate([copies, fresh[len(copies) :]]), COPYING
    copies = train[random.permutation(len(train))[: count // 20]]
    copies = (copies + random.normal(0, 0.01, copies.shape)).clip(0, 1)
    yield "5% of near copies", np.concatenate([copies, fresh[len(copies) :]]), COPYING
