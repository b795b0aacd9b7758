"""What the ℓ1 methods share. They all minimise, or approximately minimise,

½‖Z − A·S‖² + Σ λ·|S|   over S, and over A with unit columns.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array, gram, unit_columns
from bsslab.options import start_matrix
from bsslab.problem import Problem
from bsslab.prox import project_sphere


class Factors(NamedTuple):
    mixing: Array
    sources: Array  # coefficients
    thresholds: Array  # λ, as sources × bands
    iteration: int = 0
    change: Array | float = np.inf


def init(problem: Problem, rng: np.random.Generator) -> Factors:
    mixing = starting_mixing(problem, rng, default="random")
    return Factors(mixing, np.zeros_like(problem.coefficients), np.zeros((problem.n_sources, 1)))


def starting_mixing(problem: Problem, rng: np.random.Generator, default: str) -> Array:
    start = default if problem.options.start is None else problem.options.start
    n_sources, observations = problem.n_sources, problem.observations
    if isinstance(start, str):
        if start == "pca":
            return np.linalg.eigh(problem.covariance)[1][:, ::-1]
        if start == "random":
            return unit_columns(rng.standard_normal((n_sources, n_sources)))
        raise ValueError(f"Unknown start {start!r}. Use 'pca', 'random' or a mixing matrix.")
    return unit_columns(problem.subspace.projector @ start_matrix(start, observations, n_sources))


def thresholds_for(problem: Problem, noisy: Array) -> Array:
    """The user's λ, or else κ times the MAD of the rows that are about to be thresholded."""
    if problem.options.lam is None:
        return problem.options.kappa * problem.band_mad(noisy)
    return fixed_thresholds(problem)


def fixed_thresholds(problem: Problem) -> Array:
    lam = np.asarray(problem.options.lam, float)
    if lam.shape not in ((), (1,), (problem.n_sources,)):
        raise ValueError(f"lam has shape {lam.shape}. Give one value, or {problem.n_sources}.")
    return np.full(problem.n_sources, lam / problem.observations.scale)[:, None]


def lipschitz(moments: Array) -> Array:
    """Gershgorin's bound on the largest eigenvalue: cheap, and tight for weak correlations."""
    return np.einsum("...ij->...i", np.abs(moments)).max(axis=-1)[..., None, None] + TINY


def source_gradient_step(data: Array, mixing: Array, sources: Array) -> tuple[Array, Array]:
    """S − Aᵀ(A·S − Z)/L, and L. Leading axes are a batch."""
    moments = mixing.mT @ mixing
    constant = lipschitz(moments)
    moved = (np.eye(mixing.shape[-1]) - moments / constant) @ sources
    moved += (mixing.mT / constant) @ data
    return moved, constant


def mixing_gradient_step(mixing: Array, with_data: Array, moments: Array) -> Array:
    """A − (A·S·Sᵀ − Z·Sᵀ)/L, given Z·Sᵀ and S·Sᵀ."""
    return mixing - (mixing @ moments - with_data) / lipschitz(moments)


def least_squares_sources(problem: Problem, mixing: Array) -> Array:
    return np.linalg.pinv(mixing).astype(problem.coefficients.dtype) @ problem.coefficients


def least_squares_mixing(data: Array, sources: Array, weighted: Array, previous: Array) -> Array:
    """Z·S⁺ with unit columns. A source with nothing left keeps its previous column."""
    moments = gram(sources, weighted)
    ridge = np.diag(1e-9 * np.diag(moments) + TINY)
    fitted = np.linalg.solve((moments + ridge).T, (gram(data, weighted) + previous @ ridge).T).T
    return project_sphere(fitted)


def removed(problem: Problem, state: Factors) -> Array:
    return least_squares_sources(problem, state.mixing) - state.sources
