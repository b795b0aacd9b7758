"""Lesson 3."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from collections.abc import Callable
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.exercises.exercise import between, exercise, numbers

LogDensity = Callable[[Array], Array]


def _sample(rng: np.random.Generator) -> tuple[Any, ...]:
    factors = numbers(rng, 3, 4), numbers(rng, 3, 2), numbers(rng, 2, 4)
    return *factors, between(rng, 1.5, 2), between(rng, 0.2, 0.5), between(rng, 0.4, 0.8)


@exercise(
    inputs=_sample,
    hints=(
        "The logarithm turns the product of likelihood and prior into a sum of two terms.",
        "Each GE factor gives −|value / scale|^shape. The noise is X − A·S, and its shape is 2.",
        "Add np.sum(((X - A @ S) / alpha_noise) ** 2) and the like sum for S, and negate.",
    ),
    mistakes={
        "That is the cost, −log p. Good values of S should score higher.":
            lambda *given: -log_posterior(*given),
        "That is the likelihood alone. Add the log of the prior on S.":
            lambda X, A, S, noise, alpha, beta: log_posterior(X, A, S, noise, np.inf, beta),
        "In the GE form there is no ½: the noise's α is already √2 times its σ.":
            lambda X, A, S, noise, *law: log_posterior(X, A, S, np.sqrt(2) * noise, *law),
    },
)  # fmt: skip
def log_posterior(
    X: Array, A: Array, S: Array, alpha_noise: float, alpha: float, beta: float
) -> float:
    misfit = np.linalg.norm(X - A @ S) / alpha_noise
    return float(-(misfit**2) - np.linalg.norm(S.ravel() / alpha, beta) ** beta)


def _moves(rng: np.random.Generator) -> tuple[Any, ...]:
    # Unnormalised, as a real posterior is: exp(log_p) underflows to 0.
    return lambda s: -2 * np.abs(s) - 5000, lambda s: -(s**2) / 4, numbers(rng, 6), numbers(rng, 6)


@exercise(
    inputs=_moves,
    hints=(
        "Give each point a weight p/g. The move is accepted in the ratio of new weight to old.",
        "Work with logarithms until the very end: p itself is too small for a float.",
        "The log of the ratio is (log_p(z) - log_g(z)) - (log_p(s) - log_g(s)). Use np.minimum.",
    ),
    mistakes={
        "The proposal's density is missing. It cancels only for a symmetric random walk.":
            lambda log_p, log_g, s, z: acceptance(log_p, np.zeros_like, s, z),
        "The ratio is upside down: the proposed z goes on top.":
            lambda log_p, log_g, s, z: acceptance(log_p, log_g, z, s),
        "Divide by g, do not multiply: a point that is often proposed must be accepted less.":
            lambda log_p, log_g, s, z: acceptance(log_p, lambda v: -log_g(v), s, z),
        "A probability cannot exceed 1. Cap the ratio.":
            lambda log_p, log_g, s, z: np.exp(log_p(z) - log_g(z) - log_p(s) + log_g(s)),
        "exp(log_p) underflows to 0, which gives 0/0. Subtract the logarithms first.":
            lambda log_p, log_g, s, z: np.full(len(s), np.nan),
    },
)  # fmt: skip
def acceptance(log_p: LogDensity, log_g: LogDensity, s: Array, z: Array) -> Array:
    return np.exp((log_p(z) + log_g(s) - log_p(s) - log_g(z)).clip(max=0))


@exercise(
    inputs=lambda rng: (numbers(rng, 6), between(rng, 0.4, 0.8)),
    returns=("shape", "rate"),
    hints=(
        "A Gamma density is θ^(shape − 1)·exp(−rate·θ). Bring likelihood × prior to that form.",
        "As 1/α = θ^(1/β), each coefficient gives a factor θ^(1/β)·exp(−θ·|w|^β).",
        "So the prior's shape grows by len(w) / beta, and its rate by the sum of |w|^β.",
    ),
    mistakes={
        "That is the likelihood alone. Add the prior's shape of 2 and rate of 1.":
            lambda w, beta: (len(w) / beta, scale_update(w, beta)[1] - 1),
        "Each coefficient adds 1/β to the shape, not 1, since 1/α = θ^(1/β).":
            lambda w, beta: (len(w) + 2, scale_update(w, beta)[1]),
        "The rate takes the sum over the coefficients, not their mean.":
            lambda w, beta: (len(w) / beta + 2, np.mean(np.abs(w) ** beta) + 1),
    },
)  # fmt: skip
def scale_update(w: Array, beta: float) -> tuple[float, float]:
    return 2 + len(w) / beta, float(1 + np.linalg.norm(w, beta) ** beta)


def _spread_ratio(pieces: Array) -> float:
    return float(np.sqrt(pieces.var() / pieces.var(axis=1).mean()))


@exercise(
    inputs=lambda rng: (numbers(rng, 3, 800) + np.linspace(0, 6, 800) * [[1], [0.5], [0]],),
    hints=(
        "Chains that drift alike agree with each other. Only their halves disagree.",
        "chains.reshape(2 * len(chains), -1) has one half of a chain in each row.",
        "Divide the variance of everything by the mean of the rows' variances. Take the root.",
    ),
    mistakes={
        "Cut each chain in half first, or a drift that they all share goes unseen.": _spread_ratio,
        "That is a ratio of variances. Take its square root.": lambda chains: r_hat(chains) ** 2,
        "The ratio is upside down. R-hat grows when the halves disagree.":
            lambda chains: 1 / r_hat(chains),
    },
    tolerance=3e-3,  # a variance may divide by t or by t − 1
)  # fmt: skip
def r_hat(chains: Array) -> float:
    return _spread_ratio(np.vstack(np.split(chains, 2, axis=1)))
