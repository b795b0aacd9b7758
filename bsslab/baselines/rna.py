"""The relative Newton algorithm (Zibulevsky, 2003).

It minimises −log|det B| + mean Σ h(B·Z), with h(y) = |y| − ε·log(1 + |y|/ε), a smoothed absolute
value whose ε is lowered in stages. It has no model of the noise.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.problem import Problem
from bsslab.sparse.pairs import solve_pairs

SMOOTHINGS = (1.0, 0.1, 0.01)


class State(NamedTuple):
    unmixing: Array
    stage: int = 0
    change: float = np.inf

    @property
    def mixing(self) -> Array:
        return unit_columns(np.linalg.inv(self.unmixing))


def init(problem: Problem, rng: np.random.Generator) -> State:
    return State(problem.whitening)


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    smoothing, identity = SMOOTHINGS[state.stage], np.eye(problem.n_sources)
    sources = state.unmixing @ problem.coefficients[:, problem.used]
    count, weight = sources.shape[1], 1 / (smoothing + np.abs(sources))
    gradient = (sources * weight) @ sources.T / count - identity
    across = smoothing * weight**2 @ (sources**2).T / count + 1e-12
    newton = solve_pairs(gradient, across, np.ones_like(across), margin=1.01)
    np.fill_diagonal(newton, np.diag(gradient) / (np.diag(across) + 1))

    def objective(update: Array) -> float:
        size = np.abs(update @ sources)
        penalty = (size - smoothing * np.log1p(size / smoothing)).sum() / count
        return float(penalty - np.linalg.slogdet(update)[1])

    current = objective(identity)
    for _ in range(30):
        if objective(identity - newton) <= current - 0.1 * np.vdot(gradient, newton):
            break
        newton /= 2
    unmixing, change = (identity - newton) @ state.unmixing, float(np.abs(newton).max())
    if state.stage + 1 < len(SMOOTHINGS):
        return State(unmixing, state.stage + (change < 1e-3))
    return State(unmixing, state.stage, change)
