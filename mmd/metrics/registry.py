"""Every metric: how it is named, explained and worded, and where it is computed. No torch loads."""

import math
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mmd.data_spec import COLUMNS, PIXELS
from mmd.metrics.result import SAMPLES

QUICK_ROWS = 2_000
NEIGHBOUR_ROWS = 3_000  # A side.
Measures = Mapping[str, Any]


@dataclass(frozen=True)
class Metric:
    key: str
    """Stored in `summary.json` and `study.db`."""
    label: str
    meaning: str
    ideal: float | None
    """What fresh real data comes nearer to than a poor model does: inf if higher is better, and
    None for a figure that is read beside another."""
    function: str
    """The import path, as `module:name`, of its function from a `ScoringContext` to a number."""
    needs: str = ""
    """The structure of data that it is for, if not for all."""
    headline: bool = False
    quick_samples = QUICK_ROWS
    """That its estimate at an early rung looks at."""
    rewards_blur = False
    error = ""
    """The key of its standard error, if scores hold that beside it."""

    unseen_gain = 0.0
    """What a doubling of the iterations counts for, where the metric is blind to late progress."""

    def credit(self, iterations: float) -> float:
        """What is added to it when models of different iterations are compared."""
        return self.unseen_gain * math.log2(max(1, iterations))

    def compute(self, context: Any) -> float:
        return float(pkgutil.resolve_name(self.function)(context))

    @property
    def title(self) -> str:
        """As an objective."""
        return f"validation {self.label}"

    @property
    def direction(self) -> str:
        """To follow its label."""
        if self.ideal is None:
            return ""
        return "; higher is better" if self.ideal == math.inf else f"; {self.ideal:g} is ideal"

    def number(self, value: float) -> str:
        return f"{value:.3f}"

    def format(self, value: float) -> str:
        return f"{self.label} {self.number(value)}"

    def difference(self, value: float, score: Measures) -> str:
        """A gain or a noise, in words, near this score."""
        return f"{self.number(value)} in {self.label}"

    def noise(self, score: Measures, rows: int = NEIGHBOUR_ROWS) -> float:
        """Its standard error on so many held-out rows. Without its own, it is taken for a share."""
        if self.error:
            return float(score[self.error])
        return math.sqrt(score[self.key] * (1 - score[self.key]) / min(rows, NEIGHBOUR_ROWS))


class LogLikelihood(Metric):
    quick_samples, rewards_blur, title = SAMPLES, True, "validation score (nats)"

    def number(self, value: float) -> str:
        return in_nats(value)

    def format(self, value: float) -> str:
        return f"{in_nats(value)} nats"

    def difference(self, value: float, score: Measures) -> str:
        return f"{in_nats(value, score[self.key])} nats"

    def noise(self, score: Measures, rows: int = NEIGHBOUR_ROWS) -> float:
        return float(score["standard_error"])


class TextureScore(Metric):
    title, error = "validation texture score (nats)", "texture_error"
    unseen_gain = 0.05  # About its noise between two good models.

    def number(self, value: float) -> str:
        return f"{value:.2f}"


class OwnScore(Metric):
    """A study's `Validator` computes it."""

    title, error = "validation score by your function", "own_error"

    def number(self, value: float) -> str:
        return f"{value:.4g}"


def _of_all(
    key: str, label: str, ideal: float | None, meaning: str, headline: bool = False
) -> Metric:
    function = f"mmd.metrics.scorer:ScoringContext.{key}"
    return Metric(key, label, meaning, ideal, function, headline=headline)


def _of_tables(
    key: str, label: str, ideal: float | None, meaning: str, headline: bool = False
) -> Metric:
    function = f"mmd.metrics.table_scorer:TableContext.{key}"
    return Metric(key, label, meaning, ideal, function, COLUMNS, headline)


SCORE = LogLikelihood(
    "log_likelihood",
    "score",
    "of validation rows under a Parzen window on samples; it rewards blur",
    math.inf,
    "mmd.metrics.scorer:ScoringContext.log_likelihood",
)
# fmt: off
SIDE_METRICS = (
    TextureScore("texture_score", "texture score",
                 "a log-likelihood of texture and layout; real images beat blurred ones", math.inf,
                 "mmd.metrics.image_scorer:ImageContext.texture_score", PIXELS, headline=True),
    _of_tables("column_shapes", "column shapes", 1,
               "likeness of each column to the test rows; 1 is ideal"),
    _of_tables("pair_trends", "pair trends", 1,
               "the same for pairs of columns; few test rows lower both"),
    _of_tables("classifier_auc", "classifier AUC", 0.5,
               "0.5 if boosted trees cannot tell samples from data", headline=True),
    _of_tables("sample_distance", "sample distance", None,
               "median distance to the closest training row"),
    _of_tables("held_out_distance", "real distance", None,
               "the same for real rows that are not trained on"),
    _of_tables("closeness", "closeness", 0.5,
               "chance that a sample is the nearer of the two; real rows have 0.5", headline=True),
    _of_tables("exposure", "exposure", 0.5,
               "0.5 if training rows lie no nearer to samples than others do", headline=True),
    _of_all("precision", "precision", 1, "share of samples that lie near real data"),
    _of_all("recall", "recall", 1,
            "share of real data that samples reach; blur lowers it", headline=True),
    _of_all("nn_accuracy", "1-NN accuracy", 0.5, "0.5 is ideal; junk raises it"),
    _of_all("variance_ratio", "variance ratio", 1, "1 is ideal; blur lowers it", headline=True),
    _of_all("copy_rate", "copy rate", 0, "share of samples that all but repeat one in training"),
    _of_all("fidelity", "fidelity", 1,
            "precision to variance ratio, as one; 1 is ideal", headline=True),
)
# fmt: on
OWN_SCORE = OwnScore("own_score", "own score", "by the user's own function", math.inf, "")
METRICS = {metric.key: metric for metric in (SCORE, *SIDE_METRICS, OWN_SCORE)}


def metrics_for(structure: str) -> list[Metric]:
    """The side metrics of data of this structure."""
    return [metric for metric in SIDE_METRICS if metric.needs in ("", structure)]


def metrics_of(score: Measures) -> list[Metric]:
    """The side metrics that this score has."""
    return [metric for metric in SIDE_METRICS if metric.key in score]


def headline(score: Measures) -> list[Metric]:
    """The few that are named where there is no room for all."""
    return [metric for metric in metrics_of(score) if metric.headline][:3]


def in_nats(value: float, score: float | None = None) -> str:
    """A table's scores are small, and differ in their second decimal."""
    return f"{value:.{2 if -100 < (value if score is None else score) <= 0 else 1}f}"
