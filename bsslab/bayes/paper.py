"""Metropolis-within-Gibbs as in Mohammad-Djafari and Ichir (2002), section 4.

It proposes from the conditionals that would be exact if noise and sources were Gaussian. The
equation numbers are the paper's. It works in the data's own units, on which its priors depend.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.basis import Cosine
from bsslab.bayes.model import Model, Reading
from bsslab.bayes.scale_mixture import alpha_per_std


class Problem(NamedTuple):
    x: Array  # channels × coefficients
    beta: float
    beta_s: float
    mixing_mean: Array
    mixing_variance: Array
    roughness: Array | float = 1.0  # per coefficient, for Gauss-Markov sources


class State(NamedTuple):
    mixing: Array  # each with a leading axis of chains
    sources: Array
    alpha_noise: Array  # channels × 1
    alpha_s: Array  # sources × 1
    accepted: Array  # the share of the coefficients that moved


def sweep(problem: Problem, state: State, rng: np.random.Generator) -> State:
    state = _draw_mixing(problem, draw_sources(problem, state, rng), rng)
    residual = problem.x - state.mixing @ state.sources
    return state._replace(
        alpha_noise=_draw_scales(residual, problem.beta, rng),
        alpha_s=_draw_scales(state.sources * np.sqrt(problem.roughness), problem.beta_s, rng),
    )


def misfit(values: Array, alpha: Array, beta: float) -> Array:
    """log(Gaussian proposal ÷ GE target), up to a constant: all that is left of the ratio."""
    if beta == 2:
        return np.zeros(values.shape)
    sizes = np.abs(values / alpha)
    return sizes**beta - sizes * sizes


def _propose_sources(problem: Problem, state: State, rng: np.random.Generator) -> Array:
    """Equations 16 and 17, on the axes that make the precision of every coefficient diagonal."""
    whitened = state.mixing * state.alpha_s.mT / state.alpha_noise
    values, axes = np.linalg.eigh(whitened.mT @ whitened)
    variance = 0.5 / (values[..., None] + problem.roughness)
    mean = 2 * variance * (((whitened / state.alpha_noise) @ axes).mT @ problem.x)
    return state.alpha_s * axes @ (mean + np.sqrt(variance) * rng.standard_normal(mean.shape))


def draw_sources(problem: Problem, state: State, rng: np.random.Generator) -> State:
    def cost(sources: Array) -> Array:
        total = misfit(sources, state.alpha_s, problem.beta_s).sum(axis=1)
        if problem.beta != 2:
            residual = problem.x - state.mixing @ sources
            total += misfit(residual, state.alpha_noise, problem.beta).sum(axis=1)
        return total

    proposal = _propose_sources(problem, state, rng)
    rise = cost(proposal) - cost(state.sources)
    taken = rng.standard_exponential(rise.shape) > rise
    sources = np.where(taken[:, None], proposal, state.sources)
    return state._replace(sources=sources, accepted=taken.mean(axis=1))


def _draw_mixing(problem: Problem, state: State, rng: np.random.Generator) -> State:
    """Equations 18 and 19. The precision is block diagonal, with a block per row of A."""
    sources, weights = state.sources, 2 / state.alpha_noise**2
    prior = np.eye(sources.shape[1]) / problem.mixing_variance[..., None]
    precision = weights[..., None] * (sources @ sources.mT)[:, None] + prior
    pull = weights * (problem.x @ sources.mT) + problem.mixing_mean / problem.mixing_variance
    shake = np.linalg.cholesky(precision) @ rng.standard_normal((*pull.shape, 1))
    proposal = np.linalg.solve(precision, pull[..., None] + shake)[..., 0]
    if problem.beta == 2:
        return state._replace(mixing=proposal)
    new, old = (
        misfit(problem.x - mixing @ sources, state.alpha_noise, problem.beta).sum(axis=(1, 2))
        for mixing in (proposal, state.mixing)
    )
    taken = rng.standard_exponential(len(new)) > new - old
    return state._replace(mixing=np.where(taken[:, None, None], proposal, state.mixing))


def _draw_scales(values: Array, beta: float, rng: np.random.Generator) -> Array:
    """Equations 14 and 15: 1/α^β is Gamma, of shape K/β + 2 and rate Σ|value|^β + 1."""
    rate = (np.abs(values) ** beta).sum(axis=2, keepdims=True) + 1
    return rng.gamma(values.shape[2] / beta + 2, 1 / rate) ** (-1 / beta)


class PaperSampler:
    state_type = State
    warmup, max_draws = 4500, 500  # the paper averages the last 10% of 5,000 sweeps

    def __init__(self, model: Model) -> None:
        settings, transform = model.settings, model.basis.transform
        assert settings.beta_s is not None
        self.model = model
        self.problem = Problem(
            model.coefficients[:, model.used] * model.unit,
            settings.beta_noise,
            settings.beta_s,
            model.mixing_mean,
            model.mixing_variance,
            transform.roughness() if isinstance(transform, Cosine) else 1.0,
        )

    def start(self, rng: np.random.Generator) -> State:
        """The paper's: A = I and unit variances. It names no S, so the first proposal stands."""
        (m, n), chains = self.problem.mixing_mean.shape, self.model.settings.chains
        state = State(
            np.tile(np.eye(m, n), (chains, 1, 1)),
            np.empty(0),
            np.full((chains, m, 1), np.sqrt(2)),
            np.full((chains, n, 1), 2 ** (1 / self.problem.beta_s)),
            np.ones(chains),
        )
        return state._replace(sources=_propose_sources(self.problem, state, rng))

    def advance(self, state: State, rng: np.random.Generator, iteration: int) -> State:
        return sweep(self.problem, state, rng)

    def read(self, state: State, rng: np.random.Generator | None) -> Reading:
        norms, unit = np.linalg.norm(state.mixing, axis=1), self.model.unit
        draws = {
            "mixing": state.mixing / norms[:, None],
            "noise_std": state.alpha_noise[..., 0] / (unit * alpha_per_std(self.problem.beta)),
            "alpha_s": state.alpha_s * norms[..., None] / unit,
            "beta_s": np.full(norms.shape, self.problem.beta_s),
            "column_norm": norms,
        }
        if rng is None:
            return Reading(draws, np.empty(0))
        drawn = state.sources * (norms[..., None] / unit)
        return Reading(draws, np.linalg.pinv(draws["mixing"]), drawn, drawn)
