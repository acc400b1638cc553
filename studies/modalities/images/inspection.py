"""The sheets of images that an inspection holds."""

import base64

import torch
from torch import Tensor

from mmd.metrics.neighbours import exact_neighbours
from mmd.numerics.distances import thin
from studies.modalities.images.png import sheet_png, side_for
from studies.modalities.sample_set import SampleSet

# The widths at which the report shows them. Large images are fewer, which keeps it light.
SHEET_PIXELS, STRIP_PIXELS = 400, 800
PATHS, WITNESS_ROWS = 3, 2


def sheets(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> dict[str, str]:
    """`missing` are real images and `excess` samples, each in the witness's order."""
    samples, train, shape = sample_set.samples, sample_set.train, sample_set.dataset.schema.shape
    side, across = side_for(shape, SHEET_PIXELS), side_for(shape, STRIP_PIXELS)
    distances, neighbours = sample_set.nearest
    # The least distances would all be of the plainest images, such as ones among digits.
    second = exact_neighbours(sample_set.made[: len(distances)], sample_set.points, 2)[0]
    ratios = distances / second.clamp_min(1e-12)

    def beside_neighbours(chosen: Tensor) -> tuple[Tensor, int]:
        return torch.cat([samples[chosen], train[neighbours[chosen]]]), across

    layouts = {
        "samples": (samples[: side**2], side),
        "real": (thin(train, side**2), side),
        "neighbours": beside_neighbours(torch.arange(across)),
        "closest": beside_neighbours(ratios.argsort()[:across]),
        "paths": (sample_set.model.paths(PATHS, across), across),
        "missing": (missing[: side * WITNESS_ROWS], side),
        "excess": (excess[: side * WITNESS_ROWS], side),
    }
    return {
        name: base64.b64encode(sheet_png(images.numpy(), columns)).decode()
        for name, (images, columns) in layouts.items()
    }
