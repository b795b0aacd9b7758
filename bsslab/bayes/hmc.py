"""Hamiltonian Monte Carlo on the parameters and the latent scores together (Neal, 2011).

A trajectory moves every unknown at once, so noise, β_s and scales slide along the ridge on which
they trade off. A Gibbs sampler would have to cross it in small steps. All chains move as one batch.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.density import Density, Point

TARGET_ACCEPTANCE = 0.82
DURATION = 3.2  # of a trajectory, on average; a latent score swings once in 2π
QUICKNESS = 1.5  # parameters swing this much faster, since they must drag the scores along
MOST_STEPS = 200
# Steps go in pairs, with kicks of OUTER, 2 − 2·OUTER and OUTER. Leapfrog would be 0.5; this has the
# least energy error (McLachlan, 1995), and so allows steps a third longer.
OUTER = 0.386
REMEASURE = (0, 1, 2, 4, 12, 24, 40)  # the iterations at which the curvature is measured
SETTLING = 4  # the first iterations, which only look for the bulk of the posterior
WARMUP = 60
RIDGE = 1.5


class State(NamedTuple):
    parameters: Array  # chains × parameters
    latents: Array  # chains × sources × coefficients
    step_size: Array
    factor: Array  # a square root of the parameters' inverse mass
    masses: Array  # of the latents
    accepted: Array  # per chain, the chance with which the last move was accepted
    widths: Array  # of the steps of `shear`
    jumps: Array  # the squared distance that each column was moved by trajectories, and by `shear`


def start(parameters: Array, latents: Array) -> State:
    masses = np.full(latents.shape[1:], 5, np.float32)
    chains, n, count = latents.shape
    widths, jumps = np.full((n, n, 3), 1.5 / np.sqrt(count + 1)), np.zeros((2, n))
    return State(
        parameters, latents, np.array(0.15), np.empty(0), masses, np.ones(chains), widths, jumps
    )


def warm(density: Density, state: State, rng: np.random.Generator, iteration: int) -> State:
    """A move that also tunes the sampler, and so is not kept."""
    if iteration in REMEASURE:
        state = state._replace(factor=QUICKNESS * _inverse_root(_curvature(density, state)))
    if iteration < SETTLING:
        return _settle(density, state, rng)
    squares = np.zeros_like(state.latents)
    state = move(density, state, rng, DURATION * min(1, iteration / 16), squares)
    # The variance of a score's gradient is its mean curvature. It is measured with much noise, and
    # too light a mass costs more than too heavy a one.
    seen = np.fmin(squares.mean(axis=0) + 2, 3 * state.masses)
    gain = 1 / (1 + max(0, iteration - REMEASURE[-2]) / 8)
    change = np.exp(gain * (state.accepted.mean() - TARGET_ACCEPTANCE))
    return state._replace(
        masses=0.9 * state.masses + 0.1 * seen, step_size=np.minimum(state.step_size * change, 1)
    )


def move(
    density: Density,
    state: State,
    rng: np.random.Generator,
    duration: float = DURATION,
    squares: Array | None = None,
) -> State:
    """One trajectory per chain, and its Metropolis test. `squares` gets the mean squared slopes."""
    chains = len(state.parameters)
    steps = min(2 * int(np.ceil(duration * rng.uniform(0.3, 0.7) / state.step_size)), MOST_STEPS)
    sizes = state.step_size * rng.uniform(0.7, 1.3, (chains, 1))
    strides = (sizes[..., None] / np.sqrt(state.masses)).astype(np.float32)
    parameters, latents = state.parameters, state.latents.copy()
    momentum = rng.standard_normal(parameters.shape)
    velocity = rng.standard_normal(latents.shape, np.float32)

    def energy(point: Point) -> Array:
        moving = np.vecdot(momentum, momentum) + np.sum(velocity**2, axis=(1, 2), dtype=float)
        return moving / 2 - point.value()

    with np.errstate(all="ignore"):  # a trajectory that diverges is rejected
        point = density(parameters, latents)
        before = energy(point)
        for step in range(steps + 1):
            kick = 2 - 2 * OUTER if step % 2 else OUTER * (1 + (0 < step < steps))
            momentum += kick * sizes * (point.by_parameter @ state.factor)
            velocity += point.by_latent * (kick * strides)
            if squares is not None:
                squares += point.by_latent**2 / (steps + 1)
            if step < steps:
                parameters = parameters + sizes * (momentum @ state.factor.T)
                latents += strides * velocity
                point = density(parameters, latents)
        chance = acceptance(before, energy(point))
    taken = rng.random(chains) < chance
    return state._replace(
        parameters=np.where(taken[:, None], parameters, state.parameters),
        latents=np.where(taken[:, None, None], latents, state.latents),
        accepted=chance,
    )


def acceptance(before: Array, after: Array) -> Array:
    return np.where(np.isfinite(after), np.exp(np.minimum(before - after, 0)), 0)


def _settle(density: Density, state: State, rng: np.random.Generator) -> State:
    """Far from the bulk, slopes are too steep for a trajectory. Take short, bounded steps instead:
    Langevin's for the scores, and Newton's for the parameters."""
    parameters, latents = state.parameters, state.latents.copy()
    for _ in range(25):
        point = density(parameters, latents)
        latents += (0.04 * point.by_latent).clip(-0.4, 0.4)
        latents += 0.28 * rng.standard_normal(latents.shape, np.float32)
        step = point.by_parameter @ state.factor @ state.factor.T / (2 * QUICKNESS**2)
        parameters = parameters + step / np.maximum(1, 10 * np.abs(step).max(axis=1, keepdims=True))
    return state._replace(parameters=parameters, latents=latents)


def _curvature(density: Density, state: State) -> Array:
    """Minus the Hessian in the parameters, with the latents held, averaged over the chains."""
    nudges = 1e-3 * np.eye(state.parameters.shape[1] + 1)[:, 1:]  # the first is none
    slopes = [density(state.parameters + nudge, state.latents).by_parameter for nudge in nudges]
    rows = np.mean(slopes[0] - np.array(slopes[1:]), axis=1)
    return (rows + rows.T) / 2e-3


def _inverse_root(curvature: Array) -> Array:
    """Away from the mode a curvature can be negative or zero, and still be a wall nearby."""
    values, vectors = np.linalg.eigh(curvature)
    return vectors / np.sqrt(np.abs(values) + RIDGE)
