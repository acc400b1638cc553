"""Folders of image files, grey or colour, at any depth."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from studies.arrays import MOST_VALUES, SPLIT_WORDS, Block
from studies.errors import InputError
from studies.splits import subsample

SUFFIXES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".webp", ".tif", ".tiff", ".gif")
FORMATS = ("PNG", "JPEG", "PPM", "BMP", "WEBP", "TIFF", "GIF")
DEFAULT_VALUES = 64 * 64 * 3  # Images with more are shrunk, unless a size is given.
PROBED = 64
TURNED = (5, 6, 7, 8)  # The EXIF orientations that swap width and height.


def find_pictures(folder: Path) -> list[Path]:
    paths = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent).resolve()
        # Hidden files, archives' leftovers, runs, and links that lead back up are no data.
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX"))
            and not (here / name / "study.db").exists()
            and not here.is_relative_to((here / name).resolve())
        ]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in paths if path.suffix.lower() in SUFFIXES)


def read_pictures(folder: Path, paths: Sequence[Path], size: tuple[int, int] | None) -> list[Block]:
    """Subfolders called train, val and test are splits. Any others are classes."""
    notes: list[str] = []
    size = size or _default_size(paths)
    most = MOST_VALUES // (3 * math.prod(size))
    paths = [paths[index] for index in subsample(len(paths), most, str(folder), notes)]
    with ThreadPoolExecutor() as pool:
        loaded = list(pool.map(lambda path: _load(path, size), paths))
    if resized := sum(own != size for _, own in loaded):
        notes.append(
            f"{resized:,} of {len(paths):,} images are resized to {size[0]}x{size[1]}, and cropped "
            "at the centre if their shape differs; --image-size chooses another size."
        )
    pixels = np.stack([pixels for pixels, _ in loaded])
    if (pixels[..., :1] == pixels[..., 1:]).all():
        pixels = pixels[..., 0]

    root = Path(os.path.commonpath([path.parent for path in paths]))
    folders = [path.parent.relative_to(root).parts for path in paths]
    tops = [parts[0].lower() if parts else "" for parts in folders]
    divided = set(tops) <= set(SPLIT_WORDS) and any(SPLIT_WORDS[top] == 0 for top in tops)
    splits = np.array([SPLIT_WORDS[top] if divided else 0 for top in tops])
    labels = np.array(["".join(parts[divided : divided + 1]) for parts in folders])
    return [
        Block(
            origin=str(folder),
            values=pixels[splits == split],
            labels=labels[splits == split] if all(labels[splits == split]) else None,
            split=split,
            pictures=True,
            names=[paths[index] for index in np.flatnonzero(splits == split)],
            notes=notes if split == 0 else [],
        )
        for split in np.unique(splits).tolist()
    ]


def _default_size(paths: Sequence[Path]) -> tuple[int, int]:
    """The usual size among some of the images, shrunk to `DEFAULT_VALUES`."""
    probed = [_load(path, (16, 16)) for path in paths[:: max(1, len(paths) // PROBED)]]
    colour = any((pixels[..., :1] != pixels[..., 1:]).any() for pixels, _ in probed)
    sizes = [own for _, own in probed]
    (width, height), count = Counter(sizes).most_common(1)[0]
    if count < len(sizes) / 4:
        width, height = np.median(sizes, axis=0).tolist()
    shrink = min(1, math.sqrt(DEFAULT_VALUES / (width * height * (3 if colour else 1))))
    return max(2, int(width * shrink + 1e-6)), max(2, int(height * shrink + 1e-6))


def _load(path: Path, size: tuple[int, int]) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """(height, width, 3) pixels, upright and on white, and the image's own size."""
    with _opened(path) as file:
        turned = file.getexif().get(ExifTags.Base.Orientation) in TURNED
        own = (file.height, file.width) if turned else file.size
        file.draft(None, (2 * max(size),) * 2)
        image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I") or image.mode == "F":  # Converting would clip these.
            levels = np.asarray(image) / (1 if image.mode == "F" else 65_535)
            image = Image.fromarray(np.rint(255 * levels.clip(0, 1)).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        image = image.convert("RGB")
        if image.size != size:
            image = ImageOps.fit(image, size, Image.Resampling.LANCZOS)
        return np.asarray(image), own


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}); mend or remove it"
        ) from error
