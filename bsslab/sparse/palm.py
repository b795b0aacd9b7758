"""Proximal alternating linearised minimisation (Bolte, Sabach and Teboulle, 2014).

    S ← soft(S − Aᵀ(A·S − Z)/L_S, λ/L_S)
    A ← unit columns of A − (A·S − Z)·Sᵀ/L_A

Inertia (Pock and Sabach, 2016) takes each step from a point extrapolated along the last one.
Every array may have leading batch axes, which is how a sensitivity map runs all its cells.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, column_change
from bsslab.problem import Problem
from bsslab.prox import project_sphere, reweighted, soft_threshold
from bsslab.sparse import shared
from bsslab.sparse.shared import mixing_gradient_step, source_gradient_step, thresholds_for

WARM_UP = 10  # S starts at zero, and A barely moves until it has grown


class State(NamedTuple):
    mixing: Array
    sources: Array
    thresholds: Array  # λ, as sources × bands
    penalty: Array | None = None  # λ per coefficient; None to set it anew at each step
    previous: tuple[Array, Array] | None = None  # mixing and sources, kept for inertia
    iteration: int = 0
    change: Array | float = np.inf


def init(problem: Problem, rng: np.random.Generator) -> State:
    start = shared.init(problem, rng)
    if problem.options.lam is None or problem.options.reweight:
        return State(start.mixing, start.sources, start.thresholds)
    thresholds = shared.fixed_thresholds(problem)
    return State(start.mixing, start.sources, thresholds, penalty=thresholds)


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    data, inertia = problem.coefficients, problem.options.inertia
    mixing, sources = state.mixing, state.sources
    if state.previous is not None:
        mixing = mixing + inertia * (mixing - state.previous[0])
        sources = sources + inertia * (sources - state.previous[1])

    moved, constant = source_gradient_step(data, state.mixing, sources)
    thresholds, penalty = state.thresholds, state.penalty
    if penalty is None:
        thresholds = thresholds_for(problem, constant * moved)
        penalty = problem.per_column(thresholds)
        if problem.options.reweight:
            penalty = reweighted(penalty, state.sources)
    sources = soft_threshold(moved, penalty / constant)
    mixing = project_sphere(mixing_gradient_step(mixing, data @ sources.mT, sources @ sources.mT))

    change = column_change(mixing, state.mixing) if state.iteration >= WARM_UP else np.inf
    previous = (state.mixing, state.sources) if inertia else None
    return State(mixing, sources, thresholds, state.penalty, previous, state.iteration + 1, change)
