"""The picture of a model in training, which the dashboard and the report show."""

import numpy as np
from torch import Tensor

from mmd import Model
from mmd.disclosure import Disclosure
from mmd.metrics.projection import CELLS, Projection2D
from mmd.transforms.base import Transform
from studies.data.schema import Schema
from studies.modalities.images.png import png, sheet_png, side_for
from tuner.validation import SEED

SHEET_PIXELS = 200
DOTS, DOT_PIXELS, DOTS_A_CELL = 500, 2, 3
BLUE, ORANGE = (59, 130, 214), (232, 115, 12, 255)


class Previewer:
    """Images go on a sheet, from the same noise each time. Rows are dots over real ones."""

    def __init__(
        self, schema: Schema, coding: Transform, train: Tensor, disclosure: Disclosure
    ) -> None:
        self._plane = None if schema.kind == "images" else Projection2D(coding, train, disclosure)
        self._count = DOTS if self._plane else side_for(schema.shape, SHEET_PIXELS) ** 2

    def preview(self, model: Model) -> bytes:
        samples = model.sample(self._count, SEED).cpu()
        if self._plane is None:
            return sheet_png(samples.numpy())
        density = np.sqrt(self._plane.counts.numpy() / (float(self._plane.counts.max()) or 1))
        pixels = np.empty((CELLS * DOTS_A_CELL, CELLS * DOTS_A_CELL, 4), np.uint8)
        pixels[..., :3] = BLUE
        pixels[..., 3] = (220 * density).repeat(DOTS_A_CELL, 0).repeat(DOTS_A_CELL, 1)
        across, up = self._plane.cells(samples, CELLS * DOTS_A_CELL).numpy().T
        pixels[up, across] = ORANGE
        return png(pixels[::-1].repeat(DOT_PIXELS, 0).repeat(DOT_PIXELS, 1))
