"""Images by an independent judge: whole commands, and how well the objectives rank models."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

from benchmarks.gains import outcome
from benchmarks.image_judge import COUNT, ImageJudge
from benchmarks.timing import Row, run_python, run_study
from mmd import RECIPES, Model, Trainer, TrainingSet
from mmd.families.convolutional.nets import ConvolutionalNets
from mmd.families.registry import family_of
from mmd.metrics.registry import METRICS
from studies.data.dataset import Dataset
from studies.modalities.registry import spec_of
from tuner.evaluation.scoring import scorer_of
from tuner.request import find_data

STUDY = "tune --time-budget 10m"
SHOWN = ("texture_score", "precision", "recall", "variance_ratio", "copy_rate")
VARIED: list[tuple[str, dict[str, Any]]] = [
    ("convolutional", {}),
    ("convolutional", {"latent_size": 16, "restraint": 0.05}),
    ("code", {}),
    ("code", {"latent_size": 7, "error_clip": 1.0}),
    ("data", {}),
    ("plain", {}),
]
STOPS = (10, 25, 60, 140, 300)


def studies(source: str, commands: Sequence[str] | None, keep: Path | None) -> Iterator[Row]:
    judge = ImageJudge(torch.from_numpy((dataset := _dataset(source)).test))
    for index, command in enumerate(commands or [STUDY]):
        with tempfile.TemporaryDirectory() as scratch:
            run = Path(keep or scratch, f"images-{index}").resolve()
            done, summary = run_study(*command.split(), Path(source).resolve(), keep=run)
            run_python("cli.py", "sample", run, "-n", COUNT, "-o", run / "samples.npy")
            distance = judge.distance(torch.from_numpy(np.load(run / "samples.npy")))
            untrained = judge.distance(without_mmd_training(run, dataset))
        final = summary["final"]
        yield {
            "command": f"`{command}`",
            "distance": f"{distance:.1f}",
            "with the MMD net untrained": f"{untrained:.1f}",
            "score": f"{final['test_log_likelihood']:.0f}",
            **{METRICS[key].label: f"{final[key]:.2f}" for key in SHOWN},
            **outcome(summary),
            "seconds": f"{done.seconds:.0f}",
            "peak MB": f"{done.megabytes:,.0f}",
        }


def without_mmd_training(run: Path, dataset: Dataset) -> torch.Tensor:
    """The run's samples, with all that kernels trained put back to its first values."""
    model = Model.load(run / "model.safetensors")
    if isinstance(model.nets, ConvolutionalNets):  # Its decoder learns by kernels too.
        model = Trainer(TrainingSet(torch.from_numpy(dataset.train)), model.recipe).model
    else:
        fresh = Model(model.recipe, model.shape, classes=model.classes).nets.generator
        model.nets.generator.load_state_dict(dict(fresh.named_parameters()), strict=False)
    return model.sample(COUNT)


def ranks(source: str) -> Iterator[Row]:
    """Spearman's correlation of each objective with the judge's order, over 30 models."""
    dataset = _dataset(source)
    judge, scorer = ImageJudge(torch.from_numpy(dataset.test)), scorer_of(dataset)
    data, results = TrainingSet(torch.from_numpy(dataset.train)), []
    metrics = [METRICS[key] for key in ("texture_score", "fidelity", "log_likelihood")]
    for name, changes in VARIED:
        recipe = family_of(RECIPES[name]).start(RECIPES[name], spec_of(dataset), "texture")
        trainer = Trainer(data, replace(recipe, **changes))
        for stop in STOPS:
            trainer.advance(stop)
            samples = trainer.model.sample(2_000)
            results.append([-judge.distance(samples), *scorer.estimate(samples, metrics)])
    correlations = spearmanr(results).statistic[0, 1:]
    yield {one.label: f"{value:.2f}" for one, value in zip(metrics, correlations, strict=True)}


def _dataset(source: str) -> Dataset:
    return find_data(source).load()
