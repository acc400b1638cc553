"""Which sources are images, and the data set that they make."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from studies.data.dataset import Dataset
from studies.data.read_options import MAX_PIXELS, ReadOptions
from studies.errors import InputError
from studies.modalities.arrays.assembly import gather, protected_rows
from studies.modalities.arrays.read import RawArray, as_pixels, picture_axes
from studies.modalities.images import folders, idx
from studies.modalities.transfer import ReadRequest


def read_images(request: ReadRequest) -> list[RawArray] | None:
    """Of files and folders. An array in the shape of images is read as any array is."""
    path, like, size = request.data, request.like, request.reading.size
    if not isinstance(path, Path):
        return None
    if idx.is_image_file(path):
        return [idx.read_block(path)]
    if request.suffix in folders.SUFFIXES:
        raise InputError(f"{path} is one image; give the folder that holds all of them")
    if not path.is_dir():
        return None
    levels: folders.Levels = ()
    if isinstance(like, RawArray) and like.pictures:
        size, levels = (like.values.shape[2], like.values.shape[1]), like.levels
    if paths := folders.find_pictures(path):
        return folders.read_pictures(path, paths, size, levels)
    if found := [one for one in sorted(path.iterdir()) if idx.is_image_file(one)]:
        return [idx.read_block(found[-1])]  # Of `t10k` and `train`, the latter.
    raise InputError(f"{path} holds no PNG, JPEG, PGM or IDX images; for a table, give its file")


def assemble_images(blocks: Sequence[RawArray], reading: ReadOptions) -> Dataset:
    first, shape = blocks[0], blocks[0].values.shape[1:]
    sides = [shape[axis] for axis in (picture_axes(shape) or (0, 1))[:2]]
    if math.prod(sides) > MAX_PIXELS:
        raise InputError(
            f"an image may have {MAX_PIXELS:,} pixels (128x128), but those of {first.origin} "
            f"have {sides[1]}x{sides[0]}; shrink them, or give a folder, which is resized"
        )
    images = gather(blocks, reading, "images", lambda block: as_pixels(block.values))
    images.unit, images.schema = "images", replace(images.schema, joint_window=reading.joint_window)
    images.split(personal=not first.pictures)
    if not first.pictures and reading.real_images is None:
        images.notes.append(
            "It is modelled as images, but may be none; --real-images shows real ones."
        )
    shown = first.pictures if reading.real_images is None else reading.real_images
    return images.finish(protected_rows(images), shows_images=shown)
