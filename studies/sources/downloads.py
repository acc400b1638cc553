"""Gzipped files fetched once into the user's cache, unpacked and checked."""

import gzip
import logging
import os
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import pooch

from studies.errors import InputError
from studies.log import log

TIMEOUT_SECONDS = 15


def fetch(name: str, mirror: str, md5_sums: Mapping[str, str]) -> Path:
    """The cache folder that holds these files, each downloaded from `mirror`/FILE.gz if need be.

    The sums are those of the unpacked files, since mirrors pack the same bytes differently.
    """
    folder = Path(os.environ.get("MMD_TUNE_CACHE") or pooch.os_cache("mmd-tune")) / name
    mirror = os.environ.get("MMD_TUNE_MIRROR") or mirror
    pooch.get_logger().setLevel(logging.WARNING)
    for file, md5 in md5_sums.items():
        url = f"{mirror.rstrip('/')}/{file}.gz"
        try:
            pooch.retrieve(url, f"md5:{md5}", file, folder, downloader=_download_unpacked)
        except (OSError, ValueError, EOFError, zlib.error) as error:
            raise InputError(
                f"could not download {url} to {folder}: {error}\n"
                "Try again, or give --data a folder that holds the files."
            ) from error
    return folder


def _download_unpacked(url: str, output_file: str, _: object) -> None:
    log.info("Downloading %s", url)
    with tempfile.TemporaryFile() as packed, Path(output_file).open("wb") as unpacked:
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, packed, None)
        packed.seek(0)
        shutil.copyfileobj(gzip.GzipFile(fileobj=packed, mode="rb"), unpacked)
