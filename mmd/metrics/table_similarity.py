"""How like real rows a table's samples are: by column, by pair of columns, and to a classifier."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch import Tensor

from mmd.numerics.distances import thin

PAIRED_COLUMNS = 64
BINS = 10
CLASSIFIER_ROWS = 1_500
CLASSIFIER_COLUMNS = 100


def column_shapes(samples: Tensor, real: Tensor, categorical: Sequence[bool]) -> float:
    """One less the mean distance between two tables' columns of cells.

    That is total variation for categories, and the Kolmogorov-Smirnov statistic for numbers, among
    which a missing one counts as the highest.
    """
    distances = []
    for *pair, nominal in zip(samples.T, real.T, categorical, strict=True):
        _, codes = torch.cat(pair).nan_to_num(torch.inf).unique(return_inverse=True)
        made, true = (
            part.bincount(minlength=int(codes.max()) + 1).double() / len(part)
            for part in codes.split([len(samples), len(real)])
        )
        distances.append((made - true).abs().sum() / 2 if nominal else _largest_gap(made - true))
    return 1 - torch.stack(distances).mean().item()


def pair_trends(samples: Sequence[Tensor], real: Sequence[Tensor]) -> float:
    """One less the mean total variation between two tables' joint counts of two columns.

    Each is given as its columns' bins. A lone column has no pair to get wrong.
    """
    chosen = thin(torch.arange(len(real)), PAIRED_COLUMNS).tolist()
    made, true = (torch.stack([table[index] for index in chosen]) for table in (samples, real))
    side = int(max(made.max(), true.max())) + 1
    distances = []
    for column in range(1, len(chosen)):
        first = side * side * torch.arange(column, device=made.device)[:, None]
        joint = [
            (first + side * bins[:column] + bins[column]).flatten().bincount(None, column * side**2)
            / bins.shape[1]
            for bins in (made, true)
        ]
        distances.append((joint[0] - joint[1]).abs().view(column, -1).sum(1) / 2)
    return 1 - torch.cat(distances).mean().item() if distances else 1.0


def deciles(shares: Tensor) -> Tensor:
    """The bin of each level of a numeric column."""
    return ((shares.cumsum(0) - shares / 2) * BINS).long()


def classifier_auc(samples: Tensor, train: Tensor, held_out: Tensor) -> float:
    """How well boosted trees tell samples from held-out rows, having learned on training rows.

    The area under the ROC curve: 0.5 is chance. It is scored on other samples than it learned on.
    """
    columns = thin(torch.arange(train.shape[1]), CLASSIFIER_COLUMNS)
    count = min(CLASSIFIER_ROWS, len(train), len(samples) // 2)

    def features(cells: Tensor) -> np.ndarray:
        return cells.cpu()[:, columns].nan_to_num(-1e300).numpy()

    trees = HistGradientBoostingClassifier(
        learning_rate=0.25, max_iter=25, max_leaf_nodes=16, max_bins=63, random_state=0
    )
    both = torch.cat([thin(train, count), samples[:count]])
    trees.fit(features(both), np.arange(2 * count) // count)
    made, true = (
        torch.from_numpy(trees.decision_function(features(cells)))
        for cells in (samples[count:], held_out)
    )
    return share_below(true, made)


def share_below(first: Tensor, second: Tensor) -> float:
    """The chance that one of the first values is below one of the second. A tie counts half."""
    ordered = first.sort().values
    below = torch.searchsorted(ordered, second) + torch.searchsorted(ordered, second, right=True)
    return below.double().mean().item() / (2 * len(first))


def _largest_gap(differences: Tensor) -> Tensor:
    return differences.cumsum(0).abs().max()
