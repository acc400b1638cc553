"""What optuna-dashboard shows beside the numbers: pictures, the objective's name and a note.

They are written in the form in which Optuna and the dashboard store them. Importing the dashboard
for that would add a second to every run, and Optuna's upload lists a file before it is there.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from optuna.artifacts import ArtifactMeta
from optuna.storages import BaseStorage

from mmd.families.registry import RECIPE_NOTES
from mmd.metrics.registry import SCORE, Metric, in_nats, metrics_of
from studies.config.objectives import describe, metrics_maximised, values_of
from studies.config.settings import Settings
from studies.files import write
from tuner.storage.folder import RunFolder

# Optuna's own `set_metric_names` would rename the column `value` of `trials_dataframe`.
OBJECTIVE_NAMES = "dashboard:objective_names"
NOTE_VERSION, NOTE_PART = "dashboard:note_ver", "dashboard:note_str:"
PART_LENGTH = 2_000
OUR_NOTE = "mmd-tune:note"  # Our part of the note, as it was last written.


def store_picture(folder: RunFolder, trial: int, iterations: int, png: bytes) -> tuple[str, str]:
    """Returns the system attribute that lists it, for a trial or for the study."""
    folder.artifacts.mkdir(exist_ok=True)
    write(path := folder.picture(trial, iterations), png)
    name = f"trial-{trial}-iteration-{iterations:07}.png"  # The dashboard sorts them as text.
    about = ArtifactMeta(path.name, name, "image/png", None)
    return f"artifacts:{path.name}", json.dumps(asdict(about))


def set_note(storage: BaseStorage, study: int, text: str) -> None:
    """Replace our part of the study's note. Whatever people wrote in it stays."""
    attributes = storage.get_study_system_attrs(study)
    if (earlier := attributes.get(OUR_NOTE)) == text:
        return
    count = sum(key.startswith(NOTE_PART) for key in attributes)
    note = "".join(attributes[f"{NOTE_PART}{index}"] for index in range(count))
    note = note.replace(earlier, text, 1) if earlier and earlier in note else f"{text}\n{note}"
    for index in range(max(count, -(-len(note) // PART_LENGTH))):
        part = note[index * PART_LENGTH :][:PART_LENGTH]
        storage.set_study_system_attr(study, f"{NOTE_PART}{index}", part)
    storage.set_study_system_attr(study, OUR_NOTE, text)
    storage.set_study_system_attr(study, NOTE_VERSION, attributes.get(NOTE_VERSION, 0) + 1)


def note_for(
    settings: Settings,
    metrics: Sequence[Metric],
    full_run: Mapping[str, Any] | None,
    final: Mapping[str, Any] | None,
) -> str:
    """In Markdown. It holds no text of the user's, which would be taken for markup."""
    objective = settings.objective
    lines = ["## The promoted run", ""]
    if full_run and full_run["scores"]:
        legs = [
            f"{describe(objective, values_of(objective, leg))} at iteration {leg['iterations']:,}"
            for leg in full_run["scores"]
        ]
        lines += [f"Trial {full_run['trial']} went on, and reached on validation data:", ""]
        lines += [*(f"- {leg}" for leg in legs), ""]
    elif not final:
        lines += ["The best trial goes on to a full run, and its result will stand here.", ""]
    if final:
        score = final["test_log_likelihood"]
        side = ", ".join(f"{one.label} {final[one.key]:.3f}" for one in metrics_of(final))
        lines += [
            f"The model is iteration {final['kept_iteration']:,} of trial {final['trial']}. On the "
            f"test set it scores **{in_nats(score)} ± {in_nats(final['standard_error'], score)} "
            f"nats**, with {side}. `report.html` says whether to trust it.",
            "",
        ]
    titles = " and ".join(one.title for one in metrics_maximised(objective))
    meanings = {
        "Value": f"{titles}. Higher is better",
        "Intermediate values": "the same at each rung, by iteration",
        "bandwidth": "the kernel's, as a multiple of the median distance between rows",
        "width_N": "units in hidden layer N",
        SCORE.key: SCORE.meaning,
        "standard_error, sigma": "that score's noise, and the window's width",
        **{one.key: one.meaning for one in metrics},
        **{one.error: f"the noise of the {one.label}" for one in metrics if one.error},
        "copies, nearness, penalty": "a trial that lies too near the training data has a penalty "
        "taken off its value, which ranks it below the others",
        "outlook": "what a trial should still gain in a full run. It is added to its value",
        "blocks": "the score on each part of the validation data, which gives a gain's noise",
        "seconds, elapsed": "the trial's own time, and the run's when it ended",
        "reason": "why it failed or was cut short",
        "Artifacts": "samples at each rung. Rows are orange dots, over the real ones' density",
    }
    lines += [
        "## The columns",
        "",
        f"Recipe `{settings.recipe}`: {RECIPE_NOTES[settings.recipe]}.",
        "",
        *(f"- **{name}**: {meaning}." for name, meaning in meanings.items()),
    ]
    return "\n".join(lines) + "\n"
