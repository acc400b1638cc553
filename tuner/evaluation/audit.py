"""All checks of a set of samples, from any generator. The test set has no part in them."""

from dataclasses import dataclass

import torch

from mmd import Score
from mmd.audit import diagnosis, privacy
from mmd.audit.checks import DISCLOSURE, Check
from mmd.audit.symptoms import Diagnostics
from mmd.metrics.neighbours import copy_rate
from mmd.metrics.scorer import Scorer
from studies.modalities.registry import modality_of
from studies.modalities.sample_set import SampleSet


@dataclass(frozen=True)
class Audit:
    checks: list[Check]
    """All but those that follow from the symptoms."""
    symptoms: Diagnostics
    at_risk: list[tuple[str, float]]
    """Where the rows most at risk are in the data, and how near a sample comes to each."""


@torch.no_grad()
def audit(sample_set: SampleSet, scorer: Scorer, score: Score) -> Audit:
    """`score` is the samples' on validation data."""
    dataset, modality = sample_set.dataset, modality_of(sample_set.dataset.schema)
    points = sample_set.made, sample_set.points, scorer.validation_points
    matches, limits = privacy.Matches(*points, dataset.disclosure), scorer.limits(score)
    checks = [*modality.checks(sample_set), *matches.checks(modality.unit)]
    if score.exposure is None or score.closeness is None:
        checks.append(matches.membership(modality.unit))
    else:
        checks.append(privacy.membership(score.exposure, limits["exposure"], modality.unit))
        checks.append(_closeness(score.closeness, limits["closeness"]))
    if score.copy_rate > limits["copy_rate"]:
        checks.append(_copy_rate(score.copy_rate, limits["copy_rate"], scorer, modality.unit))
    return Audit(
        checks,
        diagnosis.examine(sample_set.made, sample_set.points, score.classifier_auc or 0.5),
        [(dataset.place(row), ratio) for row, ratio in matches.at_risk()],
    )


def _closeness(value: float, limit: float) -> Check:
    return Check(
        question=DISCLOSURE,
        name="copying",
        label="closeness",
        meaning="how often a sample lies nearer to the training rows than another real row does",
        value=value,
        real=0.5,
        limit=limit,
        problem="samples lie nearer to the training rows than real ones do, {value} of the time.",
    )


def _copy_rate(value: float, limit: float, scorer: Scorer, unit: str) -> Check:
    return Check(
        question=DISCLOSURE,
        name="copying",
        label="copy rate",
        meaning=f"share of samples three times nearer to one of the {unit} than to any other",
        value=value,
        real=copy_rate(scorer.validation_points, scorer.points),
        limit=limit,
        problem=f"{{value}} of the samples all but repeat one of the training {unit}.",
    )
