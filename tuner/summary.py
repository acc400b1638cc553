"""The closing of a run: the test score, and `summary.json`."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

import torch

from mmd import Trainer
from mmd.scoring import SAMPLES
from studies.dataset import Dataset
from studies.search_spaces import parameters_of
from tuner.best_model import load_model
from tuner.coordinator import Coordinator
from tuner.evaluation import score_on_test
from tuner.folder import write
from tuner.records import overview


def close(run: Coordinator, dataset: Dataset, trainer: Trainer) -> None:
    """Score the stored model on the test set, unless an earlier closing already did."""
    assert run.kept is not None
    model = load_model(run.folder, run.request.parts).to(run.data.device)
    earlier = run.folder.read_summary()
    model_hash = hashlib.sha256(run.folder.model.read_bytes()).hexdigest()
    final: dict[str, Any]
    if earlier is not None and earlier["final"]["sha256"] == model_hash:
        final = earlier["final"]
    else:
        with run.timing("scoring"):
            test = score_on_test(model.sample(SAMPLES), dataset).measures()
        final = {
            "trial": run.kept.trial,
            "kept_iteration": run.kept.iterations,
            "params": parameters_of(model.recipe),
            "validation_log_likelihood": run.kept.verdict.score.log_likelihood,
            "validation_fidelity": run.kept.verdict.score.fidelity,
            "test_log_likelihood": test.pop("log_likelihood"),
            **test,
            "copies": run.kept.verdict.copies,
            "sha256": model_hash,
        }
    run.record_time()
    summary = {
        **overview(run.settings, run.study.get_trials(deepcopy=False)),
        "form": dataset.form.kind,
        "final": final | {"iterations": trainer.iterations},
        "seconds": round(run.spent, 1),
        "task_seconds": run.task_seconds,
        "device": run.data.device.type,
        "threads": torch.get_num_threads(),
        "precision": str(run.data.precision).removeprefix("torch."),
        "versions": {name: version(name) for name in ("torch", "optuna")},
        "mmd2_curve": trainer.matcher.curve,
    }
    write(run.folder.summary, json.dumps(summary, indent=2, allow_nan=False) + "\n")
