"""Block coordinate descent (Tseng, 2001): minimise fully over S, then fully over A."""

import numpy as np

from bsslab.arrays import column_change, gram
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
    cut = problem.per_column(thresholds / constant)
    for _ in range(INNER_STEPS):
        previous, sources = sources, soft_threshold(moved, cut)
        if np.linalg.norm(sources - previous) <= INNER_TOLERANCE * np.linalg.norm(sources):
            break
        moved, _ = source_gradient_step(data, mixing, sources)

    with_data, moments = gram(data, sources), gram(sources, sources)
    for _ in range(INNER_STEPS):
        previous, mixing = mixing, project_sphere(mixing_gradient_step(mixing, with_data, moments))
        if column_change(mixing, previous) <= INNER_TOLERANCE:
            break
    change = column_change(mixing, state.mixing)
    return Factors(mixing, sources, thresholds, state.iteration + 1, change)
