"""Models that learn from samples, against the same models that learn from real rows.

Both are tested on held-out real rows. Their skill is the share of a blind guess's squared error
that they avoid: 0 is none, and 1 is all.
"""

from collections.abc import Iterator

import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor

from mmd.audit.binned import Binned
from mmd.audit.checks import ERRORS, USE, Check
from mmd.audit.likeness import dependence
from mmd.numerics.distances import thin

ROWS, TARGETS, FEATURES, TREES = 3_000, 3, 30, 16
TOLERANCE, SKILL_TOLERANCE = 0.05, 0.25  # Of the skill, and of the real model's skill.
VALUES, RIDGE = 256, 0.1


def of_table(table: Binned, label: int | None) -> Iterator[Check]:
    """For the label, or else for the columns that go most with another."""
    if len(table.paired) < 2:
        return
    strengths = dependence(table.joints[1])[0].abs().sum((1, 3)).fill_diagonal_(-1)
    targets = strengths.amax(1).topk(min(TARGETS, len(strengths))).indices.tolist()
    if label is not None and table.places.get(label) in table.paired:
        targets = [table.paired.index(table.places[label])]
    count = min(ROWS, len(table.samples), len(table.train))
    for target in targets:
        features = strengths[target].topk(min(FEATURES, len(strengths) - 1)).indices
        columns = torch.tensor(table.paired)[features]
        sets = zip((table.samples, table.train, table.held_out), table.levels, strict=True)
        pairs = [
            (
                thin(rows, size)[:, columns].nan_to_num(-1e30).clamp(-1e30, 1e30),
                table.one_hot(own) if table.nominal[table.paired[target]] else own.float(),
            )
            for (rows, levels), size in zip(sets, (count, count, ROWS), strict=True)
            for own in [thin(levels, size)[:, [target]]]
        ]
        guesses = [_by_trees(*learned, pairs[2][0]) for learned in pairs[:2]]
        yield _check(guesses, pairs[1][1], pairs[2][1], [table.names[table.paired[target]]])


def of_points(samples: Tensor, train: Tensor, held_out: Tensor) -> Check:
    """A linear model completes the second half of a row from its first."""
    count, values = min(ROWS, len(samples), len(train)), torch.arange(train.shape[1])
    given, wanted = (thin(half, VALUES) for half in values.chunk(2))
    made, real, held = thin(samples, count), thin(train, count), thin(held_out, ROWS)
    guesses = []
    for rows in (made, real):
        x, y = rows[:, given].double(), rows[:, wanted].double()
        covariance = (x - x.mean(0)).T @ (x - x.mean(0)) / count
        ridge = (RIDGE * covariance.diagonal().mean() + 1e-12) * torch.eye(len(given))
        weights = torch.linalg.solve(covariance + ridge, (x - x.mean(0)).T @ y / count)
        guesses.append((held[:, given] - x.mean(0)) @ weights + y.mean(0))
    return _check(guesses, real[:, wanted], held[:, wanted], [])


def _by_trees(features: Tensor, targets: Tensor, asked: Tensor) -> Tensor:
    trees = ExtraTreesRegressor(TREES, min_samples_leaf=5, max_features=0.5, random_state=0)
    trees.fit(features.numpy(), targets.squeeze(1).numpy())
    return torch.from_numpy(trees.predict(asked.numpy())).view(len(asked), -1)


def _check(guesses: list[Tensor], known: Tensor, true: Tensor, columns: list[str]) -> Check:
    blind = float((true - known.mean(0)).square().sum(1).mean()) or 1.0
    made, real = (1 - (one - true).square().sum(1) / blind for one in guesses)
    skill, error = float(real.mean()), float((made - real).std()) / len(true) ** 0.5
    task = "it" if columns else "the second half of a real one from its first"
    return Check(
        question=USE,
        name="less useful",
        label="predicting" if columns else "completing",
        meaning=f"skill of a model that learned from samples to guess {task}; 0% is none",
        value=float(made.mean()),
        real=skill,
        limit=skill - max(TOLERANCE, SKILL_TOLERANCE * skill) - (ERRORS - 1) * error,
        lower=True,
        columns=columns,
        problem="a model that learns from the samples has a skill of {value}, where real "
        "data gives {real}.",
    )
