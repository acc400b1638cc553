"""Training states on disk, from which a stopped run goes on and a trial is promoted."""

from collections.abc import Collection

import safetensors.torch

from mmd import Trainer
from studies.errors import InputError
from tuner.folder import RunFolder, write


class Checkpoints:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder.checkpoints

    def save(self, name: str, trainer: Trainer) -> None:
        self._folder.mkdir(exist_ok=True)
        write(self._folder / f"{name}.safetensors", safetensors.torch.save(trainer.state()))

    def restore(self, name: str, trainer: Trainer) -> bool:
        """Load the checkpoint into the trainer, if there is one."""
        path = self._folder / f"{name}.safetensors"
        if not path.exists():
            return False
        try:
            trainer.load(safetensors.torch.load(path.read_bytes()))
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(
                f"{path} is damaged ({error}); delete it, and its training will be repeated"
            ) from error
        return True

    def keep_only(self, prefix: str, names: Collection[str]) -> None:
        for path in self._folder.glob(f"{prefix}-*.safetensors"):
            if path.stem not in names:
                path.unlink()
