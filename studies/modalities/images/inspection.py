"""The sheets of images that the report and the dashboard show."""

import base64
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from mmd import Model
from mmd.metrics.neighbours import exact_neighbours
from mmd.metrics.result import VALIDATION_SEED
from mmd.numerics.distances import thin
from studies.errors import InputError
from studies.modalities.arrays.read import UNREADABLE
from studies.modalities.images.png import sheet_png, side_for
from studies.modalities.sample_set import SampleSet

# The widths at which the report shows them. Large images are fewer, which keeps it light.
SHEET_PIXELS, STRIP_PIXELS = 400, 800
PREVIEW_PIXELS, SHEET_IMAGES = 200, 100
PATHS, WITNESS_ROWS = 3, 2


def preview(model: Model) -> bytes:
    """From the same noise each time."""
    count = side_for(model.shape, PREVIEW_PIXELS) ** 2
    return sheet_png(model.sample(count, VALIDATION_SEED).cpu().numpy())


def sheets_without_data(model: Model, examples: Path) -> dict[str, bytes]:
    if not examples.exists():
        return {"samples": sheet_png(model.sample(SHEET_IMAGES).numpy())}
    try:
        with np.load(examples) as file:
            real = file["images"]
    except UNREADABLE as error:
        raise InputError(f"{examples} cannot be read ({error}); restore it from a copy") from error
    return {"samples": sheet_png(model.sample(len(real)).numpy()), "real": sheet_png(real)}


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
        "missing": (missing[: side * WITNESS_ROWS], side),
        "excess": (excess[: side * WITNESS_ROWS], side),
    }
    if sample_set.model is not None:
        layouts["paths"] = sample_set.model.paths(PATHS, across), across
    return {
        name: base64.b64encode(sheet_png(images.numpy(), columns)).decode()
        for name, (images, columns) in layouts.items()
    }
