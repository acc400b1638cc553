"""Where to look next in the unit cube: a Gaussian process's expected improvement, under a prior.

A range is drawn around what tends to work, so the prior is a Gaussian around its middle. That does
not depend on the first trial, which may be a poor one, and its weight fades as results come in.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import ndtr, softmax

from tuner.search.cube import Array

MIDDLE, PRIOR_SPREAD = 0.5, 0.25
USUAL_SCALE, USUAL_NOISE, SCALE_SPREAD, SCALE_DRAWS = 0.3, 0.08, 0.7, 48
# Ranks make much of a tiny gain. Without these two, the search creeps around its best point.
MARGIN = 0.2  # By which a value must beat the best to count as an improvement.
LEAST_DISTANCE = 0.04  # From any known point.
LEADERS = 3
LOCAL_SPREADS = (0.05, 0.15)
DRAWS = 250  # Of candidates, around each centre at each spread.
FITTED_ROWS = 100  # That choose the length scales.
MODELLED_ROWS = 500


def _around(centre: Array, spread: float, count: int, random: np.random.Generator) -> Array:
    return random.normal(centre, spread, (count, len(centre))).clip(0, 1)


def candidates(points: Array, values: Array, random: np.random.Generator) -> Array:
    """Points from everywhere, from the prior, and from near the best results."""
    leaders = points[values.argsort(kind="stable")[-LEADERS:]]
    local = [_around(at, spread, DRAWS, random) for at in leaders for spread in LOCAL_SPREADS]
    middle = np.full(points.shape[1], MIDDLE)
    anywhere = random.random((2 * DRAWS, len(middle)))
    return np.concatenate([anywhere, _around(middle, PRIOR_SPREAD, DRAWS, random), *local])


def promise(options: Array, points: Array, values: Array, random: np.random.Generator) -> Array:
    """How much each option is worth a trial, given `values` of about unit spread at `points`."""
    order = values.argsort(kind="stable")[::-1]
    fitted, modelled = (_spanning(order, rows) for rows in (FITTED_ROWS, MODELLED_ROWS))
    scales, noise = _likeliest(points[fitted], values[fitted], random)
    known = points[modelled] / scales
    among = _matern(cdist(known, known))
    root = cholesky(among + noise * np.eye(len(known)), lower=True)
    weights = cho_solve((root, True), values[modelled])
    between = _matern(cdist(known, options / scales))
    # The noise stays out of the spread, so a repeat promises little.
    explained = np.square(solve_triangular(root, between, lower=True)).sum(0)
    spread = np.sqrt((1 - explained).clip(1e-9))
    z = (weights @ between - (among @ weights).max() - MARGIN) / spread
    improvement = spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
    log_prior = -np.square((options - MIDDLE) / PRIOR_SPREAD).sum(1) / 2
    new = cdist(options, points).min(1) > LEAST_DISTANCE
    weighted: Array = new * improvement * np.exp(log_prior / len(points))
    return weighted


def _likeliest(points: Array, values: Array, random: np.random.Generator) -> tuple[Array, float]:
    """Length scales and noise, as the mean of draws from their prior, each weighted by its fit.

    That takes a few milliseconds, and a handful of trials cannot drive it to an extreme.
    """
    usual = np.r_[[USUAL_SCALE * points.shape[1] ** 0.5] * points.shape[1], USUAL_NOISE]
    logs = random.normal(np.log(usual), SCALE_SPREAD, (SCALE_DRAWS, len(usual)))
    fits = []
    for *scales, noise in np.exp(logs):
        among = _matern(cdist(points / scales, points / scales)) + noise * np.eye(len(points))
        root = cholesky(among, lower=True, check_finite=False)
        whitened = solve_triangular(root, values, lower=True, check_finite=False)
        fits.append(-whitened @ whitened / 2 - np.log(root.diagonal()).sum())
    mean = np.exp(softmax(fits) @ logs)
    return mean[:-1], float(mean[-1])


def _matern(distances: Array) -> Array:
    scaled = 5**0.5 * distances
    return (1 + scaled + scaled**2 / 3) * np.exp(-scaled)


def _spanning(order: NDArray[np.intp], rows: int) -> NDArray[np.intp]:
    """At most `rows` of a ranking, evenly spaced from its first."""
    return order[:: -(-len(order) // rows)]
