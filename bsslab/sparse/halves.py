"""Where noise nearly hides a source, check that two halves of the data tell the same story."""

from dataclasses import replace

import numpy as np

from bsslab.arrays import Array
from bsslab.metrics import mixing_criterion
from bsslab.problem import Problem
from bsslab.sparse import newton

DROWNED = 0.7  # the noise's share of the power in some direction
AGREEMENT = 11.0  # dB of C_A between the halves
# Coefficients, out of step with any frame. One way of halving can agree by chance.
STRETCHES = (61, 251)
STEPS = 8


def halves_disagree(problem: Problem, state: newton.State) -> bool:
    if problem.n_sources == 1 or problem.noise_share(state.noise) < DROWNED:
        return False
    ranks = np.cumsum(problem.used)
    for stretch in STRETCHES:
        first = ranks // min(stretch, 1 + ranks[-1] // 8) % 2 == 0
        if (
            mixing_criterion(*(_refit(problem, state, half) for half in (first, ~first)))
            < AGREEMENT
        ):
            return True
    return False


def _refit(problem: Problem, state: newton.State, chosen: Array) -> Array:
    half = replace(problem, used=problem.used & chosen, known_clustered=problem.clustered)
    state, rng = newton.resumed(state)._replace(tunings_left=0), np.random.default_rng(0)
    for _ in range(STEPS):
        state = newton.step(half, state, rng)
        if state.change < 0.5:
            break
    return state.mixing
