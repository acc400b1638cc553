"""`model.safetensors`: the best model so far, with its validation score in the same file."""

import json
from dataclasses import asdict, dataclass

import safetensors

from mmd import Model, Score, Trainer
from studies.errors import InputError, user_input
from tuner.folder import RunFolder, write
from tuner.judge import Verdict


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a stored model came from, and how it did on validation data."""

    trial: int
    iterations: int
    verdict: Verdict


def load_model(folder: RunFolder) -> Model:
    if not folder.model.exists():
        folder.read_settings()  # It has the better message, if this is no run at all.
        raise InputError(
            f"{folder.path} has no model yet; one is written when its first trial completes"
        )
    with user_input():
        return Model.load(folder.model)


def read_origin(folder: RunFolder) -> Origin | None:
    if not folder.model.exists():
        return None
    load_model(folder)
    with safetensors.safe_open(folder.model, "pt") as file:
        origin = json.loads(file.metadata()["origin"])
    verdict = Verdict(Score(**origin["verdict"]["score"]), origin["verdict"]["copies"])
    return Origin(**origin | {"verdict": verdict})


def store_model(folder: RunFolder, trial: int, trainer: Trainer, verdict: Verdict) -> Origin:
    origin = Origin(trial=trial, iterations=trainer.iterations, verdict=verdict)
    write(folder.model, trainer.model.to_bytes({"origin": json.dumps(asdict(origin))}))
    return origin
