"""FastICA without the bias of Gaussian noise (Hyvärinen, 1999).

Whitening noisy data leaves its sources at an angle, and whitening only its signal does not. Stein's
lemma gives what the noise then adds to each step.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, column_change, gram, matrix_power, nearest_orthogonal, unit_columns
from bsslab.baselines import efica, libraries
from bsslab.noise import signal_covariance
from bsslab.problem import Problem
from bsslab.structure import kurtosis

HEAVY_TAILED = 6  # a kurtosis, beyond which a few samples rule the cubes


class State(NamedTuple):
    mixing: Array
    colour: Array  # the root of the signal's covariance
    data: Array  # with that undone
    change: float = np.inf


def init(problem: Problem, rng: np.random.Generator) -> State:
    data = problem.coefficients[:, problem.used]
    data = data - data.mean(axis=1, keepdims=True)
    covariance = gram(data, data) / data.shape[1]
    if (noise := problem.subspace.noise) is not None:
        covariance = signal_covariance(covariance, problem.noise_covariance(noise))
    colour = matrix_power(covariance, 0.5)
    start = efica.step(problem, libraries.init(problem, rng), rng).mixing
    return State(start, colour, np.linalg.solve(colour, data))


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    rotation = nearest_orthogonal(unit_columns(np.linalg.solve(state.colour, state.mixing)).T)
    sources = rotation @ state.data
    scores = np.array([_score(row / row.std()) for row in sources])
    gradient = gram(scores, state.data)
    rotation = nearest_orthogonal(gradient * np.sign(np.vecdot(gradient, rotation))[:, None])
    mixing = unit_columns(state.colour @ rotation.T)
    return state._replace(mixing=mixing, change=float(column_change(mixing, state.mixing)))


def _score(source: Array) -> Array:
    """g(y) − y·E[g′(y)], which is uncorrelated with anything Gaussian."""
    if kurtosis(source) < HEAVY_TAILED:
        return np.asarray((source * source - 3) * source)
    bounded = np.tanh(source)
    return np.asarray(bounded - np.mean(1 - bounded**2) * source)
