"""The classes of labelled data. The last column of a model's noise picks a sample's class."""

import torch
from torch import Tensor, nn

MARGIN = 1e-6  # Keeps a float32 draw inside its class on the way to a normal score and back.


class Classes(nn.Module):
    """`column` is the table's column that holds the class, if there is one."""

    cumulative_shares: Tensor

    def __init__(self, count: int, column: int | None = None) -> None:
        super().__init__()
        self.count, self.column = count, column
        self.register_buffer("cumulative_shares", torch.ones(count))

    @classmethod
    def fit(cls, labels: Tensor, column: int | None = None) -> "Classes":
        sizes = labels.bincount()
        if not sizes.all():
            raise ValueError(f"labels must count from 0 without a gap, got {labels.unique()}")
        classes = cls(len(sizes), column)
        classes.cumulative_shares.copy_(sizes.cumsum(0) / len(labels))
        return classes

    def forward(self, noise: Tensor) -> Tensor:
        return torch.bucketize(torch.special.ndtr(noise[:, -1]), self.cumulative_shares[:-1])

    def one_hot(self, labels: Tensor) -> Tensor:
        return (labels[:, None] == torch.arange(self.count, device=labels.device)).float()

    def interval(self, label: int) -> tuple[float, float]:
        """The part of [0, 1] in which a uniform draw picks this class."""
        low, high = [0.0, *self.cumulative_shares.tolist()][label : label + 2]
        return low + MARGIN, high - MARGIN
