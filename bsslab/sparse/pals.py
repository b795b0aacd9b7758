"""Projected alternating least squares: solve for one factor, then enforce its constraint."""

import numpy as np

from bsslab.arrays import column_change
from bsslab.problem import Problem
from bsslab.prox import soft_threshold
from bsslab.sparse.shared import (
    Factors,
    least_squares_mixing,
    least_squares_sources,
    thresholds_for,
)


def step(problem: Problem, state: Factors, rng: np.random.Generator) -> Factors:
    """S ← soft(A⁺·Z, λ), then A ← unit columns of Z·S⁺."""
    unmixed = least_squares_sources(problem, state.mixing)
    thresholds = thresholds_for(problem, unmixed)
    sources = soft_threshold(unmixed, problem.per_column(thresholds))
    mixing = least_squares_mixing(problem.coefficients, sources, sources, state.mixing)
    change = column_change(mixing, state.mixing)
    return Factors(mixing, sources, thresholds, state.iteration + 1, change)
