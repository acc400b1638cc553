"""The score of a set of samples, together with the side metrics that keep it honest."""

import math
import statistics
from dataclasses import asdict, dataclass

import torch
from torch import Tensor

from mmd.metrics.neighbours import NEIGHBOURS, compare_neighbours, copy_rate
from mmd.metrics.parzen import best_width, log_density
from mmd.numerics.distances import as_pair, thin

SAMPLES = 10_000  # The Parzen score grows with this count, so scores compare only at one count.
WIDTH_ROWS = 1_000
ESTIMATE_ROWS = 2_000
LEAST_VARIANCE = 1e-30  # A few rows of a few categories may all be the same.
LEAST_PART = 1e-3  # A part of zero would give all poor models the same fidelity.


@dataclass(frozen=True, kw_only=True)
class Score:
    log_likelihood: float
    standard_error: float
    sigma: float
    precision: float
    recall: float
    nn_accuracy: float
    variance_ratio: float
    copy_rate: float
    fidelity: float

    # Of tables only.
    column_shapes: float | None = None
    pair_trends: float | None = None
    classifier_auc: float | None = None
    closeness: float | None = None
    exposure: float | None = None
    sample_distance: float | None = None
    held_out_distance: float | None = None

    def measures(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@torch.no_grad()
def score(samples: Tensor, *, train: Tensor, validation: Tensor, held_out: Tensor) -> Score:
    """Score samples on `held_out`, with the Parzen window's width chosen on `validation`."""
    samples, held_out = as_pair(samples, held_out, ("samples", "held_out"), NEIGHBOURS + 1)
    sigma = best_width(validation[:WIDTH_ROWS], samples)
    densities = log_density(held_out, samples, sigma)
    return Score(
        log_likelihood=densities.mean().item(),
        standard_error=densities.std(correction=0).item() / math.sqrt(len(densities)),
        sigma=sigma,
        **likeness(samples, held_out),
        copy_rate=copy_rate(*as_pair(samples, train, ("samples", "train"))),
    )


@torch.no_grad()
def estimate_log_likelihood(samples: Tensor, validation: Tensor) -> float:
    """A cheaper validation score. Every model meets the same rows, which keeps their ranking."""
    rows = thin(validation, ESTIMATE_ROWS)
    return log_density(rows, samples, best_width(thin(rows, 250), samples)).mean().item()


@torch.no_grad()
def estimate_fidelity(samples: Tensor, validation: Tensor) -> float:
    """The same for the fidelity. It looks at the first `ESTIMATE_ROWS` samples only."""
    rows = thin(validation, ESTIMATE_ROWS)
    return likeness(*as_pair(samples[:ESTIMATE_ROWS], rows, ("samples", "validation")))["fidelity"]


def likeness(samples: Tensor, real: Tensor) -> dict[str, float]:
    """Four side metrics, and their fidelity: a harmonic mean, which the worst of them rules."""
    precision, recall, nn_accuracy = compare_neighbours(samples, real)
    ratio = _total_variance(samples) / _total_variance(real)
    parts = (precision, recall, min(1, 2 * (1 - nn_accuracy)), min(ratio, 1 / ratio).item())
    return {
        "precision": precision,
        "recall": recall,
        "nn_accuracy": nn_accuracy,
        "variance_ratio": ratio.item(),
        "fidelity": statistics.harmonic_mean([max(LEAST_PART, part) for part in parts]),
    }


def _total_variance(points: Tensor) -> Tensor:
    return (points - points.mean(0)).square_().mean(0).sum().clamp_min(LEAST_VARIANCE)
