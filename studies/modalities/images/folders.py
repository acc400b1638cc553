"""Folders of image files, grey or colour, at any depth."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from studies.data.splits import subsample
from studies.errors import InputError
from studies.modalities.arrays.read import MOST_VALUES, SPLIT_WORDS, RawArray

SUFFIXES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".webp", ".tif", ".tiff", ".gif")
FORMATS = ("PNG", "JPEG", "PPM", "BMP", "WEBP", "TIFF", "GIF")
DEFAULT_VALUES = 64 * 64 * 3  # Images with more are shrunk, unless a size is given.
PROBED = 64
DEEP_VALUES = 1_000  # Of each image, from which the usual range of all is taken.
OUTLYING = 0.001

Levels = tuple[float, ...]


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


def read_pictures(
    folder: Path, paths: Sequence[Path], size: tuple[int, int] | None, levels: Levels = ()
) -> list[RawArray]:
    """Subfolders called train, val and test are splits. Any others are classes.

    `levels` are those of the images that these go with.
    """
    notes: list[str] = []
    size = size or _default_size(paths)
    most = MOST_VALUES // (3 * math.prod(size))
    paths = [paths[index] for index in subsample(len(paths), most, str(folder), notes)]
    with ThreadPoolExecutor() as pool:
        if not levels and (levels := _levels([*pool.map(_deep_values, paths)], folder)):
            notes.append(
                "In these images, {:.6g} is taken for black and {:.6g} for white.".format(*levels)
            )
        loaded = list(pool.map(lambda path: _load(path, size, levels), paths))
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
        RawArray(
            origin=str(folder),
            values=pixels[splits == split],
            labels=labels[splits == split] if all(labels[splits == split]) else None,
            split=split,
            pictures=True,
            levels=levels,
            names=[paths[index] for index in np.flatnonzero(splits == split)],
            notes=notes if split == 0 else [],
        )
        for split in np.unique(splits).tolist()
    ]


def _default_size(paths: Sequence[Path]) -> tuple[int, int]:
    """The usual size among some of the images, shrunk to `DEFAULT_VALUES`."""
    probed = [_load(path, (16, 16), (0, 1)) for path in paths[:: max(1, len(paths) // PROBED)]]
    colour = any((pixels[..., :1] != pixels[..., 1:]).any() for pixels, _ in probed)
    sizes = [own for _, own in probed]
    commonest, count = Counter(sizes).most_common(1)[0]
    width, height = np.median(sizes, axis=0).tolist() if count < len(sizes) / 4 else commonest
    shrink = min(1, math.sqrt(DEFAULT_VALUES / (width * height * (3 if colour else 1))))
    return max(2, int(width * shrink + 1e-6)), max(2, int(height * shrink + 1e-6))


def _deep_values(path: Path) -> NDArray[Any] | None:
    """Of an image with more than 8 bits: its least and greatest value, and some others."""
    with _opened(path) as file:
        if _is_deep(file):
            values = np.asarray(file).ravel()
            if not np.isfinite(values).all():
                raise ValueError("it has pixels that are no number")
            some = values[:: 1 + len(values) // DEEP_VALUES]
            return np.append(np.array([values.min(), values.max()], values.dtype), some)
        if file.mode.startswith("RGB") and ";16" in str(getattr(file, "tile", "")):
            return np.array([np.asarray(file.convert("RGB")).max()], np.uint8)  # Its upper byte.
    return None


def _levels(found: Sequence[NDArray[Any] | None], folder: Path) -> Levels:
    """The values of black and white: the type's own, unless the images use under half of those."""
    colour = [one[0] for one in found if one is not None and one.dtype == np.uint8]
    if colour and max(colour) < 64:
        raise InputError(
            f"{folder} has colour images of 16 bits that use only the lower ones, and only the "
            "upper 8 can be read; stretch their contrast, or save them as one .npy array"
        )
    if not (deep := [one for one in found if one is not None and one.dtype != np.uint8]):
        return ()
    white = 1.0 if deep[0].dtype.kind == "f" else 65_535
    low, high = min(one[0].item() for one in deep), max(one[1].item() for one in deep)
    usual = np.quantile(np.concatenate([one[2:] for one in deep]), [OUTLYING, 1 - OUTLYING])
    if 0 < np.ptp(usual) < (high - low) / 4:  # A hot pixel, or a mark for no data.
        low, high = map(type(low), usual)
    whole = low >= 0 and high <= white and (high - low > white / 2 or high == low)
    return (0 * white, white) if whole else (low, high + (high == low))


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith("I") or image.mode == "F"


def _load(
    path: Path, size: tuple[int, int], levels: Levels
) -> tuple[NDArray[np.uint8], tuple[int, int]]:
    """(height, width, 3) pixels, upright and on white, and the image's own size."""
    with _opened(path) as file:
        own = file.size
        file.draft(None, (2 * max(size),) * 2)
        image = ImageOps.exif_transpose(file)
        if (image.width > image.height) != (own[0] > own[1]):
            own = own[::-1]
        if _is_deep(image):  # Converting would clip these.
            shares = np.nan_to_num((np.asarray(image, float) - levels[0]) / (levels[1] - levels[0]))
            image = Image.fromarray(np.rint(255 * shares.clip(0, 1)).astype(np.uint8))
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
        # Given a path, Pillow maps a plain TIFF file, and then scrambles one that is turned.
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image ({error}); mend or remove it"
        ) from error
