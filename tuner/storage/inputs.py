"""`inputs.json`: what a run knows of the files that it read, so that no output replaces one.

A path alone would not do, since a project's folder gets moved and copied.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from studies.config.settings import Settings
from studies.errors import InputError
from studies.files import write
from tuner.storage.folder import RunFolder

END_BYTES = 2**20
COMPARED_BYTES = 2 * 10**8  # A larger file is slow to read, and no frame gave the same part of it.
WITNESSES = 16  # Images by which a folder of them is known.

Known = dict[str, list[str]]
"""Of `files`, their digests. Of `places`, paths from the run. Of `images`, a digest and a name."""


def record_inputs(folder: RunFolder, settings: Settings) -> None:
    known = _read(folder)
    for path in _paths(settings):
        if path.is_file():
            known["files"].append(_digest(path))
        elif pictures := _pictures(path):
            for one in pictures[:: max(1, len(pictures) // WITNESSES)]:
                known["images"].append(f"{_digest(one)} {one.relative_to(path).as_posix()}")
        else:
            continue
        with suppress(ValueError):  # On another drive.
            known["places"].append(os.path.relpath(path, folder.path.resolve()))
    write(folder.inputs, json.dumps({key: sorted({*found}) for key, found in known.items()}))


def refuse_to_replace_input(folder: RunFolder, output: Path) -> None:
    if not folder.settings.is_file():
        return
    settings, known = folder.read_settings(), _read(folder)
    places = [*_paths(settings), *(folder.path.resolve() / place for place in known["places"])]
    if output.is_file():
        same = any(place.exists() and place.samefile(output) for place in places)
        if same or _digest(output) in known["files"] or _was_read(output, settings, known):
            raise InputError(f"{output} is this run's real data; give -o another name")
    for parent in (target := output.parent.resolve() / output.name, *target.parents):
        if (parent / folder.database.name).exists():
            return  # A run's folder is no part of the images around it.
        if _holds_the_images(parent, places, known):
            raise InputError(
                f"{parent} holds this run's real images, and a new file would join them; give -o a "
                "place outside it"
            )


def _was_read(path: Path, settings: Settings, known: Known) -> bool:
    """For a run with no digests: one of format 2, or of a frame that was read from this file."""
    paths = _paths(settings)
    of_a_file = settings.in_memory or any(one.suffix and not one.is_dir() for one in paths)
    if known["files"] or not of_a_file:
        return False
    if any(path.name == one.name and not one.exists() for one in paths):
        return True
    if path.stat().st_size > COMPARED_BYTES:
        return False
    from studies.sources.load import Source, load  # It loads pandas and torch.

    with suppress(InputError):
        return load(Source(data=path), settings.reading).fingerprint == settings.fingerprint
    return False


def _holds_the_images(parent: Path, places: list[Path], known: Known) -> bool:
    if not parent.is_dir():
        return False
    pairs = (witness.partition(" ")[::2] for witness in known["images"])
    witnesses = [(parent / name, digest) for digest, name in pairs if name]
    if sum(path.is_file() and _digest(path) == digest for path, digest in witnesses) > 1:
        return True
    moved = not witnesses and any(one.name == parent.name and not one.exists() for one in places)
    same = any(place.is_dir() and place.samefile(parent) for place in places)
    return (moved or same) and bool(_pictures(parent))


def _paths(settings: Settings) -> list[Path]:
    given = (settings.data, settings.reading.validation, settings.reading.test)
    return [Path(path) for path in given if path]


def _pictures(path: Path) -> list[Path]:
    from studies.modalities.images import folders, idx  # These load torch.

    return [] if idx.holds_both_splits(path) else folders.find_pictures(path)


def _digest(path: Path) -> str:
    """Of its size and both of its ends, which is as quick for any size."""
    with path.open("rb") as file:
        head, size = file.read(END_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - END_BYTES))
        return hashlib.sha256(b"%d" % size + head + file.read()).hexdigest()[:32]


def _read(folder: RunFolder) -> Known:
    known: Known = {"files": [], "places": [], "images": []}
    with suppress(OSError, ValueError, TypeError, KeyError):  # Then the data is read and compared.
        stored = json.loads(folder.inputs.read_bytes())
        return {key: [*map(str, stored[key])] for key in known}
    return known
