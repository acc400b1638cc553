"""The rows of a table of scores: a model, its baselines and the published figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reports.analysis.run_view import RunView
from studies.sources.published import PUBLISHED

BASELINES = {
    "real": ("Real training data", "{samples:,.0f} {unit}"),
    "gaussian": ("Gaussian fit", "of the mean and covariance"),
    "centroids": ("k-means centroids", "{samples:,.0f} of them"),
}


@dataclass(frozen=True)
class Entry:
    name: str
    about: str
    score: Mapping[str, float]
    own: bool = False


def entries(view: RunView) -> list[Entry]:
    """From the highest score down. Published scores are of the test set, so only ours may join."""
    if (kept := view.kept) is None:
        return []
    settings = view.record.settings
    rows = [Entry("This model", f"{settings.recipe} recipe", kept.score, own=True)]
    for key, score in (view.inspection.baselines if view.inspection else {}).items():
        name, about = BASELINES[key]
        rows.append(Entry(name, about.format(unit=kept.modality.unit, **score), score))
    for one in PUBLISHED.get(settings.fingerprint, ()) if kept.test else ():
        score = {"log_likelihood": one.log_likelihood, "standard_error": one.standard_error}
        rows.append(Entry(one.model, f"published: {one.source}", score))
    return sorted(rows, key=lambda row: -row.score["log_likelihood"])


def whiskers(scores: Sequence[Mapping[str, float]]) -> list[tuple[float, float, float]]:
    """Each score less its standard error, itself and plus that, in percent of one scale."""
    ends = [
        [score["log_likelihood"] + sign * score["standard_error"] for sign in (-1, 0, 1)]
        for score in scores
    ]
    low, high = min((one[0] for one in ends), default=0), max((one[2] for one in ends), default=0)
    scaled = [[round(4 + 92 * (end - low) / (high - low or 1), 1) for end in one] for one in ends]
    return [(left, middle, right) for left, middle, right in scaled]
