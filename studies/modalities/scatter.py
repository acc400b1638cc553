"""Rows as dots over the density of real ones: for the report, and as a small picture."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mmd import Model
from mmd.disclosure import Disclosure
from mmd.metrics.projection import CELLS, Projection2D
from mmd.metrics.result import VALIDATION_SEED
from mmd.transforms.base import Transform
from studies.data.schema import Json
from studies.modalities.sample_set import SampleSet

DOTS, DOT_PIXELS, DOTS_A_CELL = 500, 2, 3
BLUE, ORANGE = (59, 130, 214), (232, 115, 12, 255)


class ScatterPreview:
    def __init__(self, coding: Transform, train: Tensor, disclosure: Disclosure) -> None:
        self._plane = Projection2D(coding, train, disclosure)

    def __call__(self, model: Model) -> bytes:
        samples = model.sample(DOTS, VALIDATION_SEED).cpu()
        density = np.sqrt(self._plane.counts.numpy() / (float(self._plane.counts.max()) or 1))
        pixels = np.empty((CELLS * DOTS_A_CELL, CELLS * DOTS_A_CELL, 4), np.uint8)
        pixels[..., :3] = BLUE
        pixels[..., 3] = (220 * density).repeat(DOTS_A_CELL, 0).repeat(DOTS_A_CELL, 1)
        across, up = self._plane.cells(samples, CELLS * DOTS_A_CELL).numpy().T
        pixels[up, across] = ORANGE
        Image.fromarray(pixels[::-1].repeat(DOT_PIXELS, 0).repeat(DOT_PIXELS, 1)).save(
            file := io.BytesIO(), "PNG"
        )
        return file.getvalue()


def scatter(sample_set: SampleSet) -> Json:
    if sample_set.points.shape[1] < 2:
        return {}
    dataset, copies = sample_set.dataset, sample_set.copies
    plane = Projection2D(dataset.coding, sample_set.train, dataset.disclosure)
    places = plane.places(sample_set.samples[: len(copies)])
    jitter = torch.rand(places.shape, generator=torch.Generator().manual_seed(0)) - 0.5
    places += copies[:, None] * jitter * (plane.high - plane.low) / CELLS  # Else it is a real row.
    return {
        "columns": plane.columns,
        "low": plane.low.tolist(),
        "high": plane.high.tolist(),
        "counts": plane.counts.round(decimals=3).tolist(),
        "samples": places[places.isfinite().all(1)].tolist(),
    }
