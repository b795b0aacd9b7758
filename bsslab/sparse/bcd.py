"""Block coordinate descent (Tseng, 2001): minimise fully over S, then fully over A."""

import numpy as np

from bsslab.arrays import Array, column_change, gram, strips
from bsslab.problem import Problem
from bsslab.prox import project_sphere, soft_threshold
from bsslab.sparse.shared import (
    Factors,
    mixing_gradient_step,
    source_gradient_step,
    thresholds_for,
)

INNER_STEPS = 100
INNER_TOLERANCE = 1e-5


def step(problem: Problem, state: Factors, rng: np.random.Generator) -> Factors:
    data, mixing, sources = problem.coefficients, state.mixing, state.sources
    moved, constant = source_gradient_step(data, mixing, sources)
    thresholds = thresholds_for(problem, constant * moved)
    cuts, sources = problem.per_column(thresholds / constant), sources.copy()
    # Columns are independent, and a short run of them stays in the processor's cache.
    for run in strips(4 * len(data), data.shape[1]):
        own = cuts if cuts.shape[1] == 1 else cuts[:, run]
        sources[:, run] = _lasso(data[:, run].copy(), mixing, sources[:, run], own)

    with_data, moments = gram(data, sources), gram(sources, sources)
    for _ in range(INNER_STEPS):
        previous, mixing = mixing, project_sphere(mixing_gradient_step(mixing, with_data, moments))
        if column_change(mixing, previous) <= INNER_TOLERANCE:
            break
    change = column_change(mixing, state.mixing)
    return Factors(mixing, sources, thresholds, state.iteration + 1, change)


def _lasso(data: Array, mixing: Array, sources: Array, cuts: Array) -> Array:
    for _ in range(INNER_STEPS):
        previous = sources
        sources = soft_threshold(source_gradient_step(data, mixing, sources)[0], cuts)
        if np.linalg.norm(sources - previous) <= INNER_TOLERANCE * np.linalg.norm(sources):
            break
    return sources
