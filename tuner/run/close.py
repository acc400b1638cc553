"""The closing of a run: the test score, the inspection and `summary.json`."""

import json

import threadpoolctl

from mmd.audit import verdict
from mmd.metrics.result import SAMPLES
from studies.config.objectives import MAXIMISED
from studies.config.search_spaces import parameters_of
from studies.files import write
from studies.modalities.registry import modality_of
from tuner.evaluation.inspector import inspect
from tuner.run.coordinator import Coordinator
from tuner.storage.best_model import load_model
from tuner.storage.gains import gains
from tuner.storage.records import CHOICE, overview, tested
from tuner.workers.messages import TaskResult
from tuner.workers.worker import Worker


def close(run: Coordinator, end: TaskResult) -> None:
    """Score the stored model on the test set, unless an earlier closing already did."""
    kept, model_hash = run.best.origin, run.folder.model_hash()
    assert kept is not None
    dataset, parts = run.job.dataset, run.job.runtime.parts
    if (final := tested(run.folder.read_summary(), model_hash)) is None:
        with run.timing("scoring"):
            model = load_model(run.folder, parts)
            samples = model.sample(SAMPLES).numpy()
            test = run.pool.ask(Worker.test, samples, dataset.test, run.pool.threads).measures()
        valid = kept.verdict.score.measures()
        final = {
            "trial": kept.trial,
            "kept_iteration": kept.iterations,
            "params": parameters_of(model.recipe),
            **{f"validation_{key}": valid[key] for key in MAXIMISED if key in valid},
            "test_log_likelihood": test.pop("log_likelihood"),
            **test,
            "copies": kept.verdict.copies,
            "sha256": model_hash,
        }
    with threadpoolctl.threadpool_limits(max(1, run.pool.allocation.cores)):  # Workers are idle.
        inspection = inspect(run.folder, dataset, parts, run.costs.baselines, "test")
    inspection.write(run.folder)
    run.record_time()
    summary = {
        **overview(run.settings, run.trials),
        "form": dataset.schema.kind,
        "final": final | {"iterations": end.iterations},
        "verdict": verdict.as_json(inspection.all_checks(modality_of(dataset.schema).unit)),
        "gains": gains(run.settings, run.trials, run.study.user_attrs, kept.trial, kept.iterations),
        "seconds": round(run.spent, 1),
        "task_seconds": run.task_seconds,
        **run.plan.machine(),
        "mmd2_curve": end.curve,
        "terms_curve": end.terms,
    }
    if (choice := run.study.user_attrs.get(CHOICE)) is not None:
        summary[CHOICE] = choice
    run.annotate(final)
    write(run.folder.summary, json.dumps(summary, indent=2, allow_nan=False) + "\n")
    run.publish()
