"""Where to look next in the unit cube: a Gaussian process's expected improvement, under a prior.

The prior is a Gaussian around the starting point. Its weight fades as results come in, so a poor
start delays the search but does not trap it.
"""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import ndtr

Array = NDArray[np.float64]

PRIOR_SPREAD = 0.25
# Ranks make much of a tiny gain. Without these two, the search creeps around its best point.
MARGIN = 0.2  # By which a value must beat the best to count as an improvement.
LEAST_DISTANCE = 0.04  # From any known point.
LEADERS = 3
LOCAL_SPREADS = (0.05, 0.15)
DRAWS = 250  # Of candidates, around each centre at each spread.
FITTED_ROWS = 100  # That choose the length scales.
MODELLED_ROWS = 500


def around(centre: Array, spread: float, count: int, random: np.random.Generator) -> Array:
    return random.normal(centre, spread, (count, len(centre))).clip(0, 1)


def candidates(points: Array, values: Array, start: Array, random: np.random.Generator) -> Array:
    """Points from everywhere, from the prior, and from near the best results."""
    leaders = points[values.argsort(kind="stable")[-LEADERS:]]
    local = [around(at, spread, DRAWS, random) for at in leaders for spread in LOCAL_SPREADS]
    anywhere = random.random((2 * DRAWS, len(start)))
    return np.concatenate([anywhere, around(start, PRIOR_SPREAD, DRAWS, random), *local])


def promise(options: Array, points: Array, values: Array, start: Array) -> Array:
    """How much each option is worth a trial, given `values` of about unit spread at `points`."""
    # Slow to import, and `train` never comes here.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel(1, (0.3, 10)) * Matern([0.5] * len(start), (0.2, 2), nu=2.5)
    kernel += WhiteKernel(0.03, (0.003, 0.3))
    order = values.argsort(kind="stable")[::-1]
    fitted, modelled = (_spanning(order, rows) for rows in (FITTED_ROWS, MODELLED_ROWS))
    # A length scale at its bound is no fault: that parameter matters little.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kernel = GaussianProcessRegressor(kernel).fit(points[fitted], values[fitted]).kernel_
    # As `alpha`, the noise stays out of the predicted spread, so a repeat promises little.
    process = GaussianProcessRegressor(kernel.k1, alpha=kernel.k2.noise_level, optimizer=None)
    process.fit(points[modelled], values[modelled])
    mean, spread = process.predict(options, return_std=True)
    z = (mean - process.predict(points[modelled]).max() - MARGIN) / spread
    improvement = spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
    log_prior = -np.square((options - start) / PRIOR_SPREAD).sum(1) / 2
    new = cdist(options, points).min(1) > LEAST_DISTANCE
    weighted: Array = new * improvement * np.exp(log_prior / len(points))
    return weighted


def _spanning(order: NDArray[np.intp], rows: int) -> NDArray[np.intp]:
    """At most `rows` of a ranking, evenly spaced from its first."""
    return order[:: -(-len(order) // rows)]
