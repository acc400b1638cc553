"""`model.safetensors`: the best model so far, with its validation score in the same file."""

import json
from dataclasses import asdict, dataclass

import safetensors

from mmd import Model, Score, Trainer
from mmd.parts import OURS, Parts
from studies.errors import InputError, user_input
from studies.forms import Form
from tuner.folder import RunFolder, write
from tuner.judge import Verdict
from tuner.synthesiser import Synthesiser


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where a stored model came from, and how it did on validation data."""

    trial: int
    iterations: int
    verdict: Verdict


def load_model(folder: RunFolder, parts: Parts = OURS) -> Model:
    if not folder.model.exists():
        folder.read_settings()  # It has the better message, if this is no run at all.
        raise InputError(
            f"{folder.path} has no model yet; one is written when its first trial completes"
        )
    with user_input():
        return Model.load(folder.model, parts)


def load_synthesiser(folder: RunFolder, parts: Parts = OURS) -> Synthesiser:
    model = load_model(folder, parts)
    return Synthesiser(model, read_form(folder) or Form(shape=model.shape))


def read_form(folder: RunFolder) -> Form | None:
    """A model of format 1 has none: it makes grey images."""
    notes = _notes(folder)
    return Form.from_json(notes["form"]) if "form" in notes else None


def read_origin(folder: RunFolder) -> Origin | None:
    if not folder.model.exists():
        return None
    origin = json.loads(_notes(folder)["origin"])
    verdict = Verdict(**origin["verdict"] | {"score": Score(**origin["verdict"]["score"])})
    return Origin(**origin | {"verdict": verdict})


def store_model(
    folder: RunFolder, trial: int, trainer: Trainer, verdict: Verdict, form: Form
) -> Origin:
    origin = Origin(trial=trial, iterations=trainer.iterations, verdict=verdict)
    notes = {"origin": json.dumps(asdict(origin)), "form": form.to_json()}
    write(folder.model, trainer.model.to_bytes(notes))
    return origin


def _notes(folder: RunFolder) -> dict[str, str]:
    try:
        with safetensors.safe_open(folder.model, "pt") as file:
            return dict(file.metadata())
    except safetensors.SafetensorError as error:
        raise InputError(f"{folder.model} cannot be read as a model: {error}") from error
