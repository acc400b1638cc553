"""The making of an inspection."""

from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from mmd import two_sample_test
from mmd.metrics import diagnosis
from mmd.metrics.baselines import baselines
from mmd.metrics.projection import CELLS, Projection2D
from mmd.metrics.result import SAMPLES
from mmd.nets.parts import OURS, Parts
from mmd.numerics.distances import thin
from studies.data.dataset import Dataset
from studies.modalities.images.inspection import sheets
from studies.modalities.sample_set import SampleSet, leading, rounded
from tuner.evaluation.final_score import scorer_of
from tuner.storage.best_model import load_model, read_origin
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection, Json
from tuner.storage.records import tested

PERMUTATIONS = 99
WITNESS_ROWS, WITNESS_VALUES = 1_000, 2**23
BINS = 24
BANDS = (0.05, 0.5, 0.95)
PROFILE_VALUES, PROFILE_SAMPLES = 400, 4


@torch.no_grad()
def inspect(
    folder: RunFolder, dataset: Dataset, parts: Parts = OURS, with_baselines: bool = True
) -> Inspection:
    """Of the stored model, on the CPU. What the folder's inspection has already is kept."""
    model_hash, earlier = folder.model_hash(), Inspection.read(folder)
    split = "test" if tested(folder.read_summary(), model_hash) else "validation"
    scores = earlier.baselines if earlier and earlier.split == split else {}
    if with_baselines and not scores:
        scores = _baselines(dataset, split)
    if earlier and earlier.model == model_hash:
        return replace(earlier, split=split, baselines=scores)

    sample_set, origin = SampleSet(load_model(folder, parts), dataset), read_origin(folder)
    assert origin is not None
    auc = origin.verdict.score.classifier_auc or 0.5
    symptoms = diagnosis.examine(sample_set.made, sample_set.points, auc)
    # Against the training rows, since a few validation rows would show little.
    rows = min(WITNESS_ROWS, WITNESS_VALUES // sample_set.points.shape[1])
    pair = thin(sample_set.points, rows), sample_set.made[:rows]
    test = two_sample_test(*pair, permutations=PERMUTATIONS)
    at_real, at_samples = test.witnesses(*pair)
    ranked = thin(torch.arange(len(sample_set.train)), rows)[at_real.argsort(descending=True)]
    missing = sample_set.shown[ranked[dataset.disclosure.of(ranked.numpy()).firsts]]
    excess = sample_set.samples[at_samples.argsort()]

    views: dict[str, Any]
    if dataset.schema.kind == "images":
        views = {"pictures": sheets(sample_set, missing, excess)}
    elif dataset.schema.columns:
        from studies.modalities.tables.inspection import describe

        views = {
            "plane": _plane(sample_set),
            "table": describe(sample_set, missing, excess),
        }
    else:
        views = {"plane": _plane(sample_set), "profile": _profile(sample_set, missing, excess)}
    inspection = Inspection(
        model=model_hash,
        split=split,
        faults=symptoms.faults,
        symptoms=asdict(symptoms),
        baselines=scores,
        distances=_distances(sample_set),
        p_value=test.p_value,
        **views,
    )
    return inspection if dataset.shows_images else inspection.without_real_images()


def _baselines(dataset: Dataset, split: str) -> dict[str, dict[str, float]]:
    scorer, train = scorer_of(dataset), torch.from_numpy(dataset.train)
    held_out = torch.from_numpy(dataset.test) if split == "test" else None
    return {
        name: scorer.score(samples, held_out).measures() | {"samples": len(samples)}
        for name, samples in baselines(dataset.coding, train, dataset.points, SAMPLES)
    }


def _distances(sample_set: SampleSet) -> Json:
    both = {"samples": sample_set.nearest[0], "real": sample_set.fresh_distances()}
    top = max(float(one.quantile(0.99)) for one in both.values()) or 1.0
    shares = {
        name: rounded(one.clamp_max(top).histc(BINS, 0, top) / len(one))
        for name, one in both.items()
    }
    return shares | {"edges": rounded(torch.linspace(0, top, BINS + 1))}


def _plane(sample_set: SampleSet) -> Json:
    if sample_set.points.shape[1] < 2:
        return {}
    dataset, copies = sample_set.dataset, sample_set.copies
    plane = Projection2D(dataset.coding, sample_set.train, dataset.disclosure)
    places = plane.places(sample_set.samples[: len(copies)])
    jitter = torch.rand(places.shape, generator=torch.Generator().manual_seed(0)) - 0.5
    places += copies[:, None] * jitter * (plane.high - plane.low) / CELLS  # Else it is a real row.
    return {
        "columns": plane.columns,
        "low": plane.low.tolist(),
        "high": plane.high.tolist(),
        "counts": plane.counts.round(decimals=3).tolist(),
        "samples": places[places.isfinite().all(1)].tolist(),
    }


def _profile(sample_set: SampleSet, missing: Tensor, excess: Tensor) -> Json:
    at = thin(torch.arange(sample_set.train[0].numel()), PROFILE_VALUES)
    disclosure = sample_set.dataset.disclosure
    people = thin(torch.from_numpy(disclosure.firsts), diagnosis.ROWS)
    real, made = (
        sample_set.train.flatten(1)[people[:, None], at],
        sample_set.samples.flatten(1)[:, at],
    )
    bands = {"real": _bands(real, disclosure.least), "made": _bands(made, 1)}
    shown = made[: len(sample_set.copies)][~sample_set.copies][:PROFILE_SAMPLES]
    means = {
        name: rounded(leading(rows, disclosure.least).flatten(1)[:, at].mean(0))
        for name, rows in (("missing", missing), ("excess", excess))
    }
    return bands | means | {"at": at.tolist(), "samples": rounded(shown)}


def _bands(rows: Tensor, least: int) -> Any:
    """Each quantile is the mean of the `least` rows around it."""
    rising = rows.sort(0).values
    starts = [round(share * (len(rows) - least)) for share in BANDS]
    return rounded(torch.stack([rising[start : start + least].mean(0) for start in starts]))
