"""Training states on disk, from which a stopped run goes on and a trial is promoted."""

from collections.abc import Collection
from pathlib import Path

from studies.files import write
from studies.log import log
from tuner.storage import states
from tuner.storage.folder import RunFolder


def of_trial(number: int) -> str:
    return f"trial-{number}"


def of_full_run(number: int) -> str:
    return f"full-{number}"


class Checkpoints:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder.checkpoints

    def write(self, name: str, state: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        write(self._path(name), state)

    def read(self, name: str) -> bytes | None:
        """None if there is none. A damaged one is deleted, as its training can be repeated."""
        if not (path := self._path(name)).exists():
            return None
        try:
            states.unpack(content := path.read_bytes())
        except ValueError as error:
            log.warning("%s is damaged (%s), so its training is repeated.", path, error)
            path.unlink()
            return None
        return content

    def iterations(self, name: str) -> int:
        content = self.read(name)
        return int(states.unpack(content)[states.POSITION][1]) if content else 0

    def keep_only(self, prefix: str, names: Collection[str]) -> None:
        for path in self._folder.glob(f"{prefix}-*.safetensors"):
            if path.stem not in names:
                path.unlink()

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}.safetensors"
