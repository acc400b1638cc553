"""The side metrics, as the terminal, the dashboard and the report name and explain them."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    key: str
    name: str
    meaning: str


SIDE_METRICS = (
    Metric("precision", "precision", "share of samples that lie near real data"),
    Metric("recall", "recall", "share of real data that samples reach; blur lowers it"),
    Metric("nn_accuracy", "1-NN accuracy", "0.5 is ideal; junk raises it"),
    Metric("variance_ratio", "variance ratio", "1 is ideal; blur lowers it"),
    Metric("copy_rate", "copy rate", "share of samples that all but repeat one in training"),
    Metric("fidelity", "fidelity", "precision to variance ratio, as one; 1 is ideal"),
)
TABLE_METRICS = (
    Metric(
        "column_shapes", "column shapes", "likeness of each column to the test rows; 1 is ideal"
    ),
    Metric("pair_trends", "pair trends", "the same for pairs of columns; few test rows lower both"),
    Metric(
        "classifier_auc", "classifier AUC", "0.5 if boosted trees cannot tell samples from data"
    ),
    Metric("sample_distance", "sample distance", "median distance to the closest training row"),
    Metric("held_out_distance", "real distance", "the same for real rows that are not trained on"),
    Metric("closeness", "closeness", "chance that a sample is the nearer of the two; 0.5 or less"),
    Metric("exposure", "exposure", "0.5 if training rows lie no nearer to samples than others do"),
)


def metrics_of(score: Mapping[str, object]) -> list[Metric]:
    return [metric for metric in TABLE_METRICS + SIDE_METRICS if metric.key in score]
