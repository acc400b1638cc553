import io

import numpy as np
from PIL import Image

from studies.modalities.images.png import sheet_png


def test_sheet_keeps_order_and_grey_levels():
    images = np.linspace(0, 1, 3, dtype=np.float32)[:, None, None] * np.ones((48, 48), np.float32)
    sheet = np.asarray(Image.open(io.BytesIO(sheet_png(images))))
    assert [sheet[25, 25], sheet[25, 75], sheet[75, 25]] == [0, 128, 255]
