"""The making of an inspection."""

import functools
from dataclasses import asdict, replace

import torch

from mmd import Score, two_sample_test
from mmd.metrics.baselines import baselines
from mmd.metrics.result import SAMPLES
from mmd.metrics.scorer import Scorer
from mmd.nets.parts import OURS, Parts
from mmd.numerics.distances import thin
from studies.data.dataset import Dataset
from studies.data.schema import Json
from studies.modalities.registry import modality_of
from studies.modalities.sample_set import SampleSet, rounded
from tuner.evaluation.audit import audit
from tuner.evaluation.scoring import scorer_of
from tuner.storage.best_model import load_model
from tuner.storage.folder import RunFolder
from tuner.storage.inspection import Inspection
from tuner.storage.records import tested

PERMUTATIONS = 99
WITNESS_ROWS, WITNESS_VALUES = 1_000, 2**23
BINS = 24


@torch.no_grad()
def inspect(
    folder: RunFolder,
    dataset: Dataset,
    parts: Parts = OURS,
    with_baselines: bool = True,
    split: str = "",
) -> Inspection:
    """Of the stored model, on the CPU. What the folder's inspection has already is kept."""
    model_hash, earlier = folder.model_hash(), Inspection.read(folder)
    split = split or ("test" if tested(folder.read_summary(), model_hash) else "validation")
    scores = earlier.baselines if earlier and earlier.split == split else {}
    scorer = functools.cache(lambda: scorer_of(dataset))
    if with_baselines and not scores:
        scores = _baselines(scorer(), dataset, split)
    if earlier and earlier.model == model_hash and earlier.checks:
        return replace(earlier, split=split, baselines=scores)
    sample_set, origin = (
        SampleSet.drawn(load_model(folder, parts), dataset),
        folder.read_provenance(),
    )
    assert origin is not None
    score = origin.verdict.score
    if score.closeness is not None and score.exposure is None:  # Before format 3.
        score = scorer().score(sample_set.samples)
    found = inspect_samples(sample_set, scorer(), score)
    return replace(found, model=model_hash, split=split, baselines=scores)


@torch.no_grad()
def inspect_samples(sample_set: SampleSet, scorer: Scorer, score: Score) -> Inspection:
    """`score` is theirs on validation data."""
    dataset, found = sample_set.dataset, audit(sample_set, scorer, score)
    # Against the training rows, since a few validation rows would show little.
    rows = min(WITNESS_ROWS, WITNESS_VALUES // sample_set.points.shape[1])
    pair = thin(sample_set.points, rows), sample_set.made[:rows]
    test = two_sample_test(*pair, permutations=PERMUTATIONS)
    at_real, at_samples = test.witnesses(*pair)
    ranked = thin(torch.arange(len(sample_set.train)), rows)[at_real.argsort(descending=True)]
    missing = sample_set.shown[ranked[dataset.disclosure.of(ranked.numpy()).firsts]]
    excess = sample_set.samples[at_samples.argsort()]

    inspection = Inspection(
        model="",
        split="validation",
        symptoms=asdict(found.symptoms),
        checks=[*map(asdict, found.checks)],
        at_risk=found.at_risk,
        baselines={},
        distances=_distances(sample_set),
        p_value=test.p_value,
        **modality_of(dataset.schema).inspect(sample_set, missing, excess),
    )
    return inspection if dataset.shows_images else inspection.without_real_images()


def _baselines(scorer: Scorer, dataset: Dataset, split: str) -> dict[str, dict[str, float]]:
    train = torch.from_numpy(dataset.train)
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
