"""Noise-aware relative Newton on a local-variance model: the default.

With Y = B·Z, each pair of sources gives one equation,

    Σ f(y_i)·h(y_j) − (noise covariance)_ij · Σ f′(y_i)·h′(y_j) = 0,

where the score f = y / (local energy + floor) stresses places where source i is quiet, and h keeps
source j only where it rises above its noise. Together they weigh every place and scale by its
information. The second sum is the bias that the noise adds (Stein's lemma). The update
B ← (I − E)·B solves the linearised equations pair by pair.

Relative Newton steps are from Zibulevsky (2003), local variances from Pham and Cardoso (2001).
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array, gram, matrix_power, unit_columns
from bsslab.denoise import predict_noise
from bsslab.local import Energy, local_energy
from bsslab.noise import channel_noise, signal_covariance
from bsslab.problem import Problem
from bsslab.sparse.axes import axes_rotation, noisy_axes_rotation
from bsslab.sparse.pairs import solve_pairs
from bsslab.sparse.shared import starting_mixing

LOWEST_FLOOR = 1e-8
SHARP = 0.05  # a floor
LONGEST_STEP = 0.4
FLOOR_TUNINGS = 10
NEAR, SETTLED_RATIO = 0.02, 0.05  # a step, and the next over it when that close to the solution
NOISY = 0.25  # the noise's share of the power in some direction
MERGING = 0.02  # least eigenvalue of the correlation between sources


class State(NamedTuple):
    unmixing: Array
    floor: Array  # per source, relative to its variance
    noise: Array  # variance per channel
    signal: Array  # the covariance of the coefficients, less the noise's
    last_step: Array
    tunings_left: int = FLOOR_TUNINGS
    damping: float = 1.0
    debiasing: bool = True
    change: float = np.inf  # the expected next step, in standard errors of the estimate
    firmness: Array = np.array(np.inf)  # of each pair: 1 if turning it changes nothing

    @property
    def mixing(self) -> Array:
        return unit_columns(np.linalg.inv(self.unmixing))


def init(problem: Problem, rng: np.random.Generator) -> State:
    n_sources, noise = problem.n_sources, problem.subspace.noise
    if noise is None:  # the weakest principal direction gives a first idea of it
        principal = np.linalg.eigh(problem.covariance)[1].T @ problem.whitening
        noise = channel_noise(problem, principal)
    signal = signal_covariance(problem.covariance, problem.noise_covariance(noise))
    unmixing = np.linalg.inv(starting_mixing(problem, rng, default="pca"))
    if problem.options.start is None or isinstance(problem.options.start, str):
        unmixing = matrix_power(unmixing @ signal @ unmixing.T, -0.5) @ unmixing
        white = unmixing.astype(problem.coefficients.dtype) @ problem.coefficients
        noisy = problem.noise_share(noise) > NOISY
        unmixing = (noisy_axes_rotation if noisy else axes_rotation)(white) @ unmixing
    floor = np.full((n_sources, 1), 0.01 if problem.clustered else 0.25)
    return State(unmixing, floor, noise, signal, np.zeros((n_sources, n_sources)))


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    unmixing, floor, noise, signal = state[:4]
    unmixing = unmixing / np.sqrt(np.vecdot(unmixing @ signal, unmixing))[:, None]
    correlation = unmixing @ signal @ unmixing.T
    if state.debiasing and np.linalg.eigvalsh(correlation)[0] < MERGING:
        # Where a source hardly shows above the noise, taking the noise's bias away can merge it
        # with another. Without that term the equations keep the sources apart.
        return init(problem, rng)._replace(debiasing=False)
    energy = local_energy(problem, unmixing)
    if state.tunings_left and problem.subspace.noise is None:
        noise = channel_noise(problem, unmixing, energy)
        signal = signal_covariance(problem.covariance, problem.noise_covariance(noise))
    covariance = unmixing @ problem.noise_covariance(noise) @ unmixing.T
    if state.tunings_left:
        floor = _best_floor(problem, energy, floor, np.diag(covariance)[:, None])

    covariance, count = covariance * state.debiasing, problem.used.sum()
    if problem.pooled is None:
        gradient, across, along = _equations(problem, energy, floor, covariance)
    else:
        gradient, across, along, count = problem.pooled(partial(_sums, unmixing, floor, covariance))
    newton = solve_pairs(gradient, across, along, margin=1.1)
    newton /= max(1, np.abs(newton).sum(axis=1).max() / LONGEST_STEP)
    last = np.vdot(state.last_step, state.last_step) + TINY
    # A secant rule: lengthen steps that keep their direction, and shorten those that swing back.
    repeated = np.clip(np.vdot(newton, state.last_step) / last, -1, 0.4)
    damping = min(state.damping / (1 - repeated), 1.7, LONGEST_STEP / (np.abs(newton).max() + TINY))
    error = np.sqrt(np.maximum(along / across, 1e-6) / count)
    remaining = np.abs(newton / error).max() * min(1, np.sqrt(np.vdot(newton, newton) / last))
    if problem.pooled is not None and not state.last_step.any() and np.abs(newton).max() < NEAR:
        remaining *= SETTLED_RATIO  # which spares a pass over the data, just to see a null step

    tuned = (floor == state.floor).all() and (np.abs(noise - state.noise) <= 0.2 * noise).all()
    tunings_left = 0 if tuned and remaining < 30 else max(0, state.tunings_left - 1)
    unmixing = unmixing - damping * newton @ unmixing
    change = np.inf if tunings_left else remaining
    firmness = across * across.T / (along * along.T)
    np.fill_diagonal(firmness, np.inf)
    return State(
        unmixing, floor, noise, signal, newton, tunings_left, damping, state.debiasing, change,
        firmness,
    )  # fmt: skip


def resumed(state: State) -> State:
    """A settled state, ready for steps on more data, which may tell the noise better."""
    return state._replace(last_step=np.zeros_like(state.last_step), damping=1.0, tunings_left=1)


def removed(problem: Problem, state: State) -> Array:
    return predict_noise(problem, np.linalg.inv(state.mixing), state.noise)


def _equations(
    problem: Problem, energy: Energy, floor: Array, covariance: Array
) -> tuple[Array, Array, Array]:
    """Each pair's equation, and its derivatives in E_ij (across) and E_ji (along)."""
    values = energy.values
    variance = np.diag(covariance)[:, None].astype(values.dtype)
    score, slope = energy.attenuated(floor + 2 * variance)
    if not problem.used.all():
        score *= problem.used
        slope *= problem.used
    # h = y·energy / (energy + 2·noise variance), which fades where there is only noise.
    kept, kept_slope = energy.attenuated(2 * variance + LOWEST_FLOOR)
    kept *= -2 * variance
    kept += values
    kept_slope *= -2 * variance
    kept_slope += 1

    slopes = gram(slope, kept_slope)
    gradient = gram(score, kept) - covariance * slopes
    along = gram(np.multiply(score, values, out=score), kept_slope) - variance * slopes
    power = np.multiply(kept, values, out=kept)

    def weights() -> Array:
        """Those of reweighted least squares, whose step is right even far from the solution."""
        total = energy.local + (floor + 2 * variance).astype(values.dtype)
        return np.divide(problem.used, total, out=total)

    if problem.clustered:
        # A lone peak that leaks into another source has a negative slope there.
        across = gram(np.maximum(slope, weights() / 2), power) - variance.T * slopes
    else:
        # The same for independent samples, without the scatter that heavy tails give that sum.
        from_noise = variance[:, 0] * (kept_slope @ problem.used.astype(values.dtype))
        signal = power.sum(axis=1) - from_noise
        across = np.outer(slope.sum(axis=1), signal) / problem.used.sum()
        if floor.min() < SHARP:  # then peaks may leak above the floor
            across = np.minimum(across, gram(weights(), power))
    least = 1e-3 * problem.used.sum()
    return gradient, np.maximum(across, least), np.maximum(along, least)


def _sums(unmixing: Array, floor: Array, covariance: Array, block: Problem) -> Array:
    """A block's share of the equations, and the number of terms in each."""
    equations = _equations(block, local_energy(block, unmixing), floor, covariance)
    return np.stack([*equations, np.full_like(covariance, block.used.sum())])


def _best_floor(problem: Problem, energy: Energy, floor: Array, variance: Array) -> Array:
    """Move each floor towards the score of most Fisher information, (Σ f′)² / Σ f²."""
    columns = np.flatnonzero(problem.used)
    columns = columns[:: len(columns) // (1024 if problem.clustered else 16384) | 1]
    sample = Energy(*(part.take(columns, axis=1) for part in energy))
    factors = np.array([1 / 1000, 1 / 30, 1, 10] if problem.clustered else [1 / 16, 1 / 4, 1, 4])
    floors = np.clip(floor * factors[:, None, None], LOWEST_FLOOR, 8)
    score, slope = Energy(*(part[None] for part in sample)).attenuated(floors + 2 * variance)
    slopes = slope.sum(axis=2)
    if not problem.clustered:  # a floor with few samples under it can look good by chance
        slopes -= 2 * np.sqrt(np.vecdot(slope, slope))
    information = slopes * np.abs(slopes) / np.vecdot(score, score)
    information[factors == 1] *= 1.1 if problem.clustered else 1.02  # a tie changes nothing
    return floors[information.argmax(axis=0), range(len(floor))]
