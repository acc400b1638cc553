"""The side metrics, as the terminal and the report name and explain them."""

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
    Metric("copy_rate", "copy rate", "share of samples that repeat a training image"),
    Metric("fidelity", "fidelity", "the first four in one number; 1 is ideal"),
)
