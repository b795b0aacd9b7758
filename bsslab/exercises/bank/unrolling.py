"""Lesson 9, in NumPy: a layer's arithmetic needs no gradients."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from collections.abc import Callable
from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.exercises.bank.solvers import curvature, factors, mixing_descent
from bsslab.exercises.exercise import between, exercise, numbers
from bsslab.prox import project_ball, soft_threshold


def _weights(A: Array, lam: float, L: float) -> tuple[Array, Array, float]:
    return np.eye(A.shape[1]) - A.T @ A / L, A.T / L, lam / L


@exercise(
    inputs=lambda rng: (numbers(rng, 3, 2), between(rng, 0.1, 0.5)),
    returns=("W1", "W2", "gamma"),
    hints=(
        "Expand S − Aᵀ(AS − X)/L, and collect what multiplies S and what multiplies X.",
        "W1 is n × n and W2 is n × m. L is np.linalg.norm(A, 2) ** 2, and it scales λ too.",
    ),
    mistakes={
        "The threshold is λ/L.": lambda A, lam: ista_weights(A, lam * curvature(A)),
        "L is the square of np.linalg.norm(A, 2).":
            lambda A, lam: _weights(A, lam, np.sqrt(curvature(A))),
        "The step length 1/L is missing, so these layers could diverge.":
            lambda A, lam: _weights(A, lam, 1),
    },
)  # fmt: skip
def ista_weights(A: Array, lam: float) -> tuple[Array, Array, float]:
    return _weights(A, lam, curvature(A))


def _layer_inputs(rng: np.random.Generator) -> tuple[Any, ...]:
    X, A, S = factors(rng)
    return X, A * [0.5, 1, 1.3], S, A + numbers(rng, 4, 3) / 5, between(rng, 0.05, 0.2)


@exercise(
    inputs=_layer_inputs,
    hints=(
        "It is ISTA's step, with the learned W in one of the two places that A had.",
        "A stays in the residual A @ S - X. W.T carries that residual back to the sources.",
    ),
    mistakes={
        "W and A have changed places. The residual needs the real A, to vanish at the truth.":
            lambda X, A, S, W, gamma: coupled_layer(X, W, S, A, gamma),
        "That is plain ISTA: W is never used.":
            lambda X, A, S, W, gamma: coupled_layer(X, A, S, A, gamma),
        "Subtract Wᵀ(AS − X). You added it.":
            lambda X, A, S, W, gamma: coupled_layer(X, A, S, -W, gamma),
        "Without its threshold the layer is linear, and so is any stack of them.":
            lambda X, A, S, W, gamma: coupled_layer(X, A, S, W, 0),
    },
)  # fmt: skip
def coupled_layer(X: Array, A: Array, S: Array, W: Array, gamma: float) -> Array:
    return soft_threshold(S + W.T @ (X - A @ S), gamma)


def _ending_with(project: Callable[[Array], Array]) -> Callable[..., tuple[Array, Array]]:
    def layer(X: Array, A: Array, S: Array, W: Array, gamma: float, L_A: float) -> Any:
        S = coupled_layer(X, A, S, W, gamma)
        return project(mixing_descent(X, A, S, L_A)), S

    return layer


@exercise(
    inputs=lambda rng: (*_layer_inputs(rng), between(rng, 100, 200)),
    returns=("A", "S"),
    hints=(
        "First the coupled layer on S. Then a gradient step on A, with that new S.",
        "L_A is a weight that was learned. Use it as given, and compute no norm for it.",
        "For Π, divide each column by np.maximum(its length, 1).",
    ),
    mistakes={
        "Π only shortens long columns. You also stretched the short ones.":
            _ending_with(unit_columns),
        "Π is missing: shorten any column that is longer than 1.": _ending_with(np.asarray),
        "The step on A uses the old S. Use the one that this layer has just computed.":
            lambda X, A, S, W, gamma, L_A:
                (project_ball(mixing_descent(X, A, S, L_A)), coupled_layer(X, A, S, W, gamma)),
        "The step on A goes uphill. Add (X − AS)Sᵀ/L_A.":
            lambda *given: lpalm_layer(*given[:-1], -given[-1]),
    },
)  # fmt: skip
def lpalm_layer(
    X: Array, A: Array, S: Array, W: Array, gamma: float, L_A: float
) -> tuple[Array, Array]:
    return _ending_with(project_ball)(X, A, S, W, gamma, L_A)
