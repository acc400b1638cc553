"""The closing of a run: the test score, and `summary.json`."""

import hashlib
import json
from importlib.metadata import version
from typing import Any

from mmd.scoring import SAMPLES
from studies.dataset import Dataset
from studies.search_spaces import parameters_of
from tuner.best_model import load_model
from tuner.coordinator import Coordinator
from tuner.folder import write
from tuner.records import CHOICE, overview
from tuner.workers.messages import Measurement, Outcome
from tuner.workers.worker import Worker


def close(run: Coordinator, dataset: Dataset, measurement: Measurement, end: Outcome) -> None:
    """Score the stored model on the test set, unless an earlier closing already did."""
    kept, earlier = run.best.origin, run.folder.read_summary()
    assert kept is not None
    model_hash = hashlib.sha256(run.folder.model.read_bytes()).hexdigest()
    final: dict[str, Any]
    if earlier is not None and earlier["final"]["sha256"] == model_hash:
        final = earlier["final"]
    else:
        with run.timing("scoring"):
            model = load_model(run.folder, run.request.parts)
            samples = model.sample(SAMPLES).numpy()
            test = run.crew.ask(Worker.test, samples, dataset.test, run.crew.threads).measures()
        final = {
            "trial": kept.trial,
            "kept_iteration": kept.iterations,
            "params": parameters_of(model.recipe),
            "validation_log_likelihood": kept.verdict.score.log_likelihood,
            "validation_fidelity": kept.verdict.score.fidelity,
            "test_log_likelihood": test.pop("log_likelihood"),
            **test,
            "copies": kept.verdict.copies,
            "sha256": model_hash,
        }
    run.record_time()
    summary = {
        **overview(run.settings, run.trials),
        "form": dataset.form.kind,
        "final": final | {"iterations": end.iterations},
        "seconds": round(run.spent, 1),
        "task_seconds": run.task_seconds,
        "device": measurement.device,
        "workers": run.costs.workers,
        "threads": run.crew.threads,
        "precision": measurement.arithmetic.precision,
        "versions": {name: version(name) for name in ("torch", "optuna")},
        "mmd2_curve": end.curve,
        "terms_curve": end.terms,
    }
    if (choice := run.study.user_attrs.get(CHOICE)) is not None:
        summary[CHOICE] = choice
    write(run.folder.summary, json.dumps(summary, indent=2, allow_nan=False) + "\n")
