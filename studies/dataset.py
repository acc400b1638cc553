"""A data set, split three ways."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from studies.errors import InputError

MIN_ROWS = 5  # In each split: the neighbour metrics look at a row's third neighbour.


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Images as float32 in [0, 1]. Trials see `train` and `validation`, and never `test`."""

    train: NDArray[np.float32]
    validation: NDArray[np.float32]
    test: NDArray[np.float32]
    fingerprint: str
    """A hash of the three splits, the same however their files were packed or named."""

    @classmethod
    def from_pixels(
        cls,
        train: NDArray[np.uint8],
        validation: NDArray[np.uint8],
        test: NDArray[np.uint8],
        white: int = 255,
    ) -> "Dataset":
        digest = hashlib.sha256()
        splits = {"train": train, "validation": validation, "test": test}
        for name, pixels in splits.items():
            if len(pixels) < MIN_ROWS:
                raise InputError(
                    f"each split needs at least {MIN_ROWS} images, but the {name} split has "
                    f"{len(pixels)}; give more data"
                )
            if pixels.shape[1:] != train.shape[1:]:
                raise InputError(
                    f"all images need one size, but the training images are {train.shape[1:]} and "
                    f"the {name} images {pixels.shape[1:]}; use files of the same data set"
                )
            if np.array_equal(pixels.min(0), pixels.max(0)):
                raise InputError(f"all {len(pixels)} {name} images are the same; give varied data")
            digest.update(repr(pixels.shape).encode())
            digest.update(np.ascontiguousarray(pixels).data)
        scaled = {
            name: np.divide(pixels, white, dtype=np.float32) for name, pixels in splits.items()
        }
        return cls(**scaled, fingerprint=digest.hexdigest()[:16])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.train.shape[1:]
