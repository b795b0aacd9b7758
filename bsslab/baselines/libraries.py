"""PCA and FastICA from scikit-learn, and Picard from python-picard. Each runs in one step."""

import warnings
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, matrix_power, unit_columns
from bsslab.problem import Problem

TOLERANCE = 1e-8  # at its default, FastICA sometimes stops on a saddle point
LIBRARY_ITERATIONS = 1000


class State(NamedTuple):
    mixing: Array
    change: float = np.inf
    exhausted: bool = False  # the library ran out of iterations


def init(problem: Problem, rng: np.random.Generator) -> State:
    return State(np.eye(problem.n_sources))


def pca(problem: Problem, state: State, rng: np.random.Generator) -> State:
    from sklearn.decomposition import PCA

    return State(PCA().fit(problem.samples[:, problem.observations.valid].T).components_.T, 0.0)


def fastica(problem: Problem, state: State, rng: np.random.Generator) -> State:
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Its own whitening scales each axis by the sign of its first entry, which on principal
    # components can be exactly 0.
    ica = FastICA(whiten=False, tol=TOLERANCE, max_iter=LIBRARY_ITERATIONS, random_state=_seed(rng))
    white, colour = whitened(problem)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ica.fit(white.T)
    return State(unit_columns(colour @ ica.mixing_), 0.0, ica.n_iter_ >= LIBRARY_ITERATIONS)


def picard(problem: Problem, state: State, rng: np.random.Generator) -> State:
    import picard as library

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        whitening, rotation, _, iterations = library.picard(
            ica_input(problem),
            ortho=False,
            extended=True,
            max_iter=LIBRARY_ITERATIONS,
            random_state=_seed(rng),
            return_n_iter=True,
        )
    mixing = unit_columns(np.linalg.inv(rotation @ whitening))
    return State(mixing, 0.0, iterations >= LIBRARY_ITERATIONS - 1)


def ica_input(problem: Problem) -> Array:
    """The used coefficients, in float64 and of unit size."""
    coefficients = problem.coefficients[:, problem.used].astype(np.float64)
    return coefficients / coefficients.std()


def whitened(problem: Problem) -> tuple[Array, Array]:
    """The centred input with unit covariance, and the matrix that undoes that."""
    data = ica_input(problem)
    data -= data.mean(axis=1, keepdims=True)
    covariance = data @ data.T / data.shape[1]
    return matrix_power(covariance, -0.5) @ data, matrix_power(covariance, 0.5)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
