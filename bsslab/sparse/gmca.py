"""Generalised morphological component analysis (Bobin, Starck, Fadili and Moudden, 2007).

pALS whose thresholds start high and fall to κ·MAD, per source and scale.
The option `amca` adds the sample weights of Bobin, Rapin, Larue and Starck (2015).
"""

import numpy as np

from bsslab.arrays import TINY, Array, column_change, nearest_orthogonal, unit_columns
from bsslab.problem import Problem
from bsslab.prox import soft_threshold
from bsslab.sparse.axes import axes_rotation
from bsslab.sparse.shared import Factors, least_squares_mixing, least_squares_sources

DESCENT = 20  # iterations over which the thresholds fall
MERGING = 0.15  # least singular value of the whitened mixing
STALLED = 0.2  # radians from the axes, half way through the descent


def step(problem: Problem, state: Factors, rng: np.random.Generator) -> Factors:
    unmixed = least_squares_sources(problem, state.mixing)
    thresholds, progress = state.thresholds, state.iteration / DESCENT
    if progress <= 1:  # afterwards they rest, which lets the mixing settle
        thresholds = _falling_thresholds(problem, unmixed, progress)
    sources = soft_threshold(unmixed, problem.per_column(thresholds))
    weighted = sources * _amca_weights(unmixed, progress) if problem.options.amca else sources
    mixing = least_squares_mixing(problem.coefficients, sources, weighted, state.mixing)
    mixing = _rescued(problem, mixing, check_axes=state.iteration == DESCENT // 2)
    change = column_change(mixing, state.mixing) if progress > 1 else np.inf
    return Factors(mixing, sources, thresholds, state.iteration + 1, change)


def removed(problem: Problem, state: Factors) -> Array:
    """Cut the final sources at the lowest scale's threshold, the one nearest the noise.

    The higher thresholds of the other scales help to find A, but would erase signal.
    """
    lowest = state.thresholds.min(axis=1, keepdims=True)
    return least_squares_sources(problem, state.mixing).clip(-lowest, lowest)


def _falling_thresholds(problem: Problem, unmixed: Array, progress: float) -> Array:
    """From three standard deviations of the signal down to κ·MAD."""
    final = problem.options.kappa * problem.band_mad(unmixed)
    bands = [band.columns for band in problem.transform.bands]
    parts = [unmixed[:, band] for band in bands] if problem.options.per_scale else [unmixed]
    first = 3 * np.sqrt([np.vecdot(part, part) / part.shape[1] for part in parts]).T
    return final + np.maximum(first - final, 0) * (1 - progress) ** 2


def _amca_weights(unmixed: Array, progress: float) -> Array:
    """1/‖s‖_q², with q falling from 1 to ½: small where sources overlap, which misleads most."""
    size = np.abs(unmixed) / (unmixed.std(axis=1, keepdims=True) + TINY)
    q = 1 - min(progress, 1) / 2
    return 1 / ((size**q).sum(axis=0) ** (2 / q) + 1e-9)


def _rescued(problem: Problem, mixing: Array, check_axes: bool) -> Array:
    """Restart on the axes of the scatter if columns are merging, or are stalled between them."""
    white = unit_columns(problem.whitening @ mixing)
    merging = np.linalg.svd(white, compute_uv=False)[-1] < MERGING
    if not merging and not check_axes:
        return mixing
    unmixing = nearest_orthogonal(white).T @ problem.whitening
    turn = axes_rotation(unmixing.astype(problem.coefficients.dtype) @ problem.coefficients)
    if not merging and np.diag(turn).min() > np.cos(STALLED):
        return mixing
    return unit_columns(np.linalg.inv(turn @ unmixing))
