"""The two-step method (Kervazo, Bobin, Chenot and Sureau, 2020).

GMCA supplies a start, thresholds measured on its residual, and weights. PALM then minimises the
one fixed objective that these define, so it converges.
"""

import numpy as np

from bsslab.problem import Problem
from bsslab.prox import reweighted
from bsslab.sparse import gmca, palm
from bsslab.sparse.shared import Factors, least_squares_sources

WARM_UP_TOLERANCE = 1e-3
LONGEST_WARM_UP = 100


def step(
    problem: Problem, state: Factors | palm.State, rng: np.random.Generator
) -> Factors | palm.State:
    if isinstance(state, palm.State):
        return palm.step(problem, state, rng)
    state = gmca.step(problem, state, rng)
    if state.change > WARM_UP_TOLERANCE and state.iteration < LONGEST_WARM_UP:
        return state

    # At a fixed point PALM thresholds Aᵀ·N, and GMCA's residual stands in for the noise N.
    unmixed = least_squares_sources(problem, state.mixing)
    residual = state.mixing @ (unmixed - state.sources)
    thresholds = problem.options.kappa * problem.band_mad(state.mixing.T @ residual)
    penalty = problem.per_column(thresholds)
    if problem.options.reweight:
        penalty = reweighted(penalty, state.sources)
    return palm.State(state.mixing, state.sources, thresholds, penalty)
