"""The texture score: a held-out Parzen log-likelihood of images' texture, plus one of their layout.

A window on pixels rewards blur, since a soft sample lies near many images. Here blur itself is a
coordinate, and a soft sample lies far from all sharp images.
"""

import math
from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from mmd.data_spec import PIXELS
from mmd.metrics.neighbours import COPY_ROWS
from mmd.metrics.parzen import best_width, log_density
from mmd.metrics.registry import QUICK_ROWS
from mmd.metrics.result import SAMPLES
from mmd.metrics.scorer import WIDTH_ROWS, Scorer, ScoringContext, standard_error
from mmd.metrics.texture import ImageFeatures
from mmd.numerics.devices import least_seconds
from mmd.numerics.distances import thin
from mmd.transforms.base import Transform

TIMED_ROWS = 50
MOST_VALUES = 2**25  # Of the samples that are scored, though one set always is.


class ImageScorer(Scorer):
    def __init__(
        self,
        coding: Transform,
        train: Tensor,
        points: Tensor,
        validation: Tensor,
        joint_window: bool = False,
    ) -> None:
        super().__init__(coding, train, points, validation, PIXELS)
        self.features = ImageFeatures(points, validation.shape[1:], joint_window)
        self.texture_samples = min(SAMPLES, max(QUICK_ROWS, MOST_VALUES // points[0].numel()))
        self.validation_features = self.features(thin(self.validation_points, QUICK_ROWS))

    def context(self, samples: Tensor, held_out: Tensor | None, quick: bool) -> "ImageContext":
        return ImageContext(self, samples, held_out, quick)

    def seconds_to_score(self, sample: Callable[[int], Tensor]) -> float:
        """The texture score adds the features of its samples."""
        part = self.points[:TIMED_ROWS]
        features = least_seconds(part.device, lambda: self.features(part))
        return super().seconds_to_score(sample) + features * self.texture_samples / len(part)


class ImageContext(ScoringContext):
    scorer: ImageScorer

    def texture_score(self) -> float:
        """Copies of training images would score as real ones do, so they carry no density."""
        new = 1 if self.quick else max(1 - self.copy_rate(), 1 / COPY_ROWS)
        return self._logs.mean().item() + math.log(new)

    def by_row(self, key: str) -> Tensor | None:
        return self._logs if key == "texture_score" else super().by_row(key)

    def remarks(self) -> dict[str, float]:
        return super().remarks() | {"texture_error": standard_error(self._logs)}

    @cached_property
    def _logs(self) -> Tensor:
        features, validation = self.scorer.features, self.scorer.validation_features
        true = validation if self.held_out is None else features(thin(self.true, QUICK_ROWS))
        made = features(self.made[: self.scorer.texture_samples])
        parts = zip(made, true, validation, strict=True)
        return torch.stack([_mean_log_density(*part) for part in parts]).sum(0)


def _mean_log_density(made: Tensor, rows: Tensor, validation: Tensor) -> Tensor:
    """Over sets of `QUICK_ROWS` samples. One set's luck is as large as a good search's gain."""
    sets = made.split(QUICK_ROWS)[: max(1, len(made) // QUICK_ROWS)]
    width = best_width(validation[:WIDTH_ROWS], sets[0])
    return torch.stack([log_density(rows, one, width) for one in sets]).mean(0)
