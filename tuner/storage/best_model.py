"""`model.safetensors`: the best model so far, with its validation score in the same file."""

from pathlib import Path

from mmd import Model
from mmd.nets.parts import OURS, Parts
from studies.config.objectives import metrics_maximised
from studies.errors import InputError, user_input
from studies.files import write
from studies.log import log
from tuner.provenance import ModelProvenance
from tuner.ranking import Ranking, copying
from tuner.storage.folder import RunFolder


class BestModel:
    """The stored model gives way only to a better one, or to the trial that the user picked."""

    def __init__(self, folder: RunFolder, objective: str) -> None:
        self._folder, self._objective = folder, objective
        self._metrics = metrics_maximised(objective)
        self.origin = folder.read_provenance()
        self.was_lost = self.origin is None and folder.checkpoints.exists()
        """Whether there was training before this command, but no model of it."""
        self.picked: int | None = None
        """The trial that the user picked last. Its model is never simply overwritten."""
        self._imposed: int | None = None

    @property
    def set_aside(self) -> list[int]:
        """The trials whose models are kept beside the stored one."""
        numbers = (path.stem.removeprefix("model-") for path in self._folder.path.glob("model-*"))
        return [int(number) for number in numbers if number.isdecimal()]

    def impose(self, trial: int | None) -> None:
        """From now on, any model of this trial goes before another trial's. None ends that."""
        self._imposed = trial
        if trial is not None and self.origin is not None and self.origin.trial != trial:
            self._put_aside(self.origin.trial)
            if (earlier := self._aside(trial)).exists():
                self._store(earlier.read_bytes())

    def offer(self, model: bytes, origin: ModelProvenance, ranking: Ranking) -> None:
        def merit(one: ModelProvenance) -> tuple[float, ...]:
            pairs = zip(self._metrics, one.verdict.values(self._objective), strict=True)
            values = [value + metric.credit(one.iterations) for metric, value in pairs]
            return one.trial == self._imposed, *ranking.merit(
                values, copying(one.verdict.metrics())
            )

        if (kept := self.origin) is not None:
            if merit(origin) <= merit(kept):
                return
            if kept.trial == self.picked != origin.trial:
                self._put_aside(kept.trial)
        self._store(model)

    def _store(self, content: bytes) -> None:
        write(self._folder.model, content)
        self.origin = self._folder.read_provenance()

    def _put_aside(self, trial: int) -> None:
        write(path := self._aside(trial), self._folder.model.read_bytes())
        log.info("Trial %d's model is kept as %s; `promote` brings it back.", trial, path.name)

    def _aside(self, trial: int) -> Path:
        return self._folder.model.with_stem(f"model-{trial}")


def load_model(folder: RunFolder, parts: Parts = OURS) -> Model:
    if not folder.model.exists():
        folder.read_settings()  # It has the better message, if this is no run at all.
        if folder.summary.exists():
            raise folder.model_lost()
        raise InputError(
            f"{folder.path} has no model yet; one is written when its first trial completes"
        )
    folder.model_notes()  # It has the way out, if the file is damaged.
    with user_input():
        return Model.load(folder.model, parts)
