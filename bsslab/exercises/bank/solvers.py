"""Lessons 4 and 5. The textbook steps, on plain arrays: `bsslab.sparse` has the fast ones."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from collections.abc import Callable
from typing import Any

import numpy as np

from bsslab import datasets, prox
from bsslab.arrays import Array, unit_columns
from bsslab.exercises.exercise import between, exercise, numbers

Factors = tuple[Array, Array]
MAD_TOLERANCE = 5e-3  # the lessons round 1.4826 to 1.48
UNSCALED = "The threshold is λ/L: the step scales the penalty just as it scales the gradient."
NOT_UNIT = "Rescale each column of A to length 1, or A will grow and S shrink for ever."
ROWS = "You rescaled the rows of A. A source's spectrum is a column: use axis=0."


def factors(rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """A small sparse mixture, and rough estimates of its A and S."""
    A, S = datasets.random_mixing(4, 3, seed=rng), datasets.spike_sources((3, 200), 0.1, rng)
    X = datasets.mix(S, A, snr=30, seed=rng).X
    return X, unit_columns(A + numbers(rng, 4, 3) / 10), 0.6 * S + numbers(rng, 3, 200) / 20


def curvature(matrix: Array) -> float:
    return float(np.linalg.norm(matrix, 2) ** 2)


def _levels(rng: np.random.Generator) -> Array:
    return rng.uniform(0.1, 0.4, (3, 1)).round(2)


def _hard(y: Array, lam: Array | float) -> Array:
    return y * (np.abs(y) > lam)


@exercise(
    inputs=lambda rng: (np.append(numbers(rng, 4), [-2, -0.1, 0, 2]), between(rng, 0.3, 0.9)),
    hints=(
        "Treat the size and the sign of y apart. The size drops by λ, but not below zero.",
        "np.maximum compares entry by entry. np.max and the built-in max do not.",
        "Multiply np.sign(y) by np.maximum(np.abs(y) - lam, 0).",
    ),
    mistakes={
        "That is the hard threshold. The values that survive must also move λ towards zero.": _hard,
        "Negative values have become positive. Give each its sign back.":
            lambda y, lam: np.abs(soft(y, lam)),
        "Large negative values should survive too. Threshold |y|, then restore the sign.":
            lambda y, lam: np.maximum(y - lam, 0),
        "Values smaller than λ cross zero and come out on the other side. Stop them at 0.":
            lambda y, lam: y - lam * np.sign(y),
        "Negative values move away from zero. They should gain λ, not lose it.":
            lambda y, lam: (y - lam) * (np.abs(y) > lam),
    },
)  # fmt: skip
def soft(y: Array, lam: Array | float) -> Array:
    return prox.soft_threshold(y, lam)


def _source_step(X: Array, A: Array, S: Array, lam: Array | float, L: float) -> Array:
    return soft(S + A.T @ (X - A @ S) / L, lam / L)


@exercise(
    inputs=lambda rng: (*factors(rng), between(rng, 0.1, 0.4)),
    hints=(
        "Two moves: down the gradient of the fit by 1/L, and then the soft threshold.",
        "np.linalg.norm(A, 2) is the largest singular value of A. L is its square.",
        "Threshold S - A.T @ (A @ S - X) / L at lam / L.",
    ),
    mistakes={
        UNSCALED: lambda X, A, S, lam: source_step(X, A, S, lam * curvature(A)),
        "You went up the gradient. Subtract Aᵀ(AS − X)/L.":
            lambda X, A, S, lam: source_step(2 * A @ S - X, A, S, lam),
        "L is the square of np.linalg.norm(A, 2).":
            lambda X, A, S, lam: _source_step(X, A, S, lam, np.sqrt(curvature(A))),
        "Without its 2, np.linalg.norm gives the Frobenius norm. That step is safe, but short.":
            lambda X, A, S, lam: _source_step(X, A, S, lam, np.sum(A**2)),
        "The gradient step is right. Now threshold it.":
            lambda X, A, S, lam: source_step(X, A, S, 0),
    },
)  # fmt: skip
def source_step(X: Array, A: Array, S: Array, lam: Array | float) -> Array:
    return _source_step(X, A, S, lam, curvature(A))


def mixing_descent(X: Array, A: Array, S: Array, L: float | None = None) -> Array:
    return A + (X - A @ S) @ S.T / (L or curvature(S @ S.T) ** 0.5)


@exercise(
    inputs=factors,
    hints=(
        "It mirrors the step on S: the gradient is (AS − X)Sᵀ, and now S sets the curvature.",
        "L is np.linalg.norm(S, 2) ** 2. The constraint takes the place of the threshold.",
        "After the step, divide by np.linalg.norm(..., axis=0).",
    ),
    mistakes={
        NOT_UNIT: mixing_descent,
        ROWS: lambda X, A, S: unit_columns(mixing_descent(X, A, S).T).T,
        "L comes from S in this step, since it is S that multiplies A.":
            lambda X, A, S: unit_columns(mixing_descent(X, A, S, curvature(A))),
        "You went up the gradient. Subtract (AS − X)Sᵀ/L.":
            lambda X, A, S: mixing_step(2 * A @ S - X, A, S),
    },
)  # fmt: skip
def mixing_step(X: Array, A: Array, S: Array) -> Array:
    return unit_columns(mixing_descent(X, A, S))


def _refit(X: Array, S: Array, rescale: Callable[[Array], Array] = unit_columns) -> Factors:
    return rescale(X @ np.linalg.pinv(S)), S


@exercise(
    inputs=lambda rng: (*factors(rng)[:2], _levels(rng)),
    returns=("A", "S"),
    hints=(
        "Solve X ≈ AS for S and threshold. Then solve it for A, with that new S, and rescale.",
        "np.linalg.pinv does both solves: it goes left of X for S, and right of X for A.",
        "S is the soft threshold of pinv(A) @ X. A is X @ pinv(S), with unit columns.",
    ),
    mistakes={
        "Aᵀ unmixes only if the columns are perpendicular. Use the pseudo-inverse.":
            lambda X, A, lam: _refit(X, soft(A.T @ X, lam)),
        NOT_UNIT: lambda X, A, lam: _refit(X, pals_step(X, A, lam)[1], np.asarray),
        ROWS: lambda X, A, lam: _refit(X, pals_step(X, A, lam)[1], lambda B: unit_columns(B.T).T),
        "Fit A to the thresholded S. Without the threshold, A has no reason to move.":
            lambda X, A, lam: (pals_step(X, A, 0)[0], pals_step(X, A, lam)[1]),
    },
)  # fmt: skip
def pals_step(X: Array, A: Array, lam: Array | float) -> Factors:
    return _refit(X, soft(np.linalg.pinv(A) @ X, lam))


@exercise(
    inputs=lambda rng: (numbers(rng, 2, 7) * [[1], [3]] + [9, 1, 1, 1, 1, 1, 1],),
    hints=(
        "Two medians: the first finds the centre of a row, the second the typical distance to it.",
        "axis=-1 works along each row, and keepdims=True lets the result be subtracted from it.",
        "Take 1.48 times the median of np.abs(Y - centre).",
    ),
    mistakes={
        "The factor 1.48 is missing. It turns the median distance into a Gaussian's σ.":
            lambda Y: mad(Y) / prox.MAD_TO_STD,
        "Subtract each row's median before you take absolute values.":
            lambda Y: 1.48 * np.median(np.abs(Y), axis=1),
        "Centre on the median. One spike is enough to drag the mean away.":
            lambda Y: 1.48 * np.median(np.abs(Y.T - Y.mean(axis=1)), axis=0),
        "That is one number for the whole matrix. Each row has its own noise level: use axis=-1.":
            lambda Y: mad(Y.ravel()),
    },
    tolerance=MAD_TOLERANCE,
)  # fmt: skip
def mad(Y: Array) -> Array:
    return prox.mad(Y)[..., None]


def _gmca(X: Array, A: Array, kappa: float, share: float, floor: Any = mad) -> Factors:
    unmixed = np.linalg.pinv(A) @ X
    return pals_step(X, A, share * 3 * _std(unmixed) + (1 - share) * kappa * floor(unmixed))


def _std(rows: Array) -> Array:
    return rows.std(axis=1, keepdims=True)


@exercise(
    inputs=lambda rng: (*factors(rng)[:2], between(rng, 2, 4), between(rng, 0.2, 0.4)),
    returns=("A", "S"),
    hints=(
        "It is a pALS step. All that is new is the threshold, one per row of A⁺X.",
        "Measure both ends on A⁺X: first = 3 * its std, and last = kappa * its MAD.",
        "lam = last + height**2 * (first - last). Keep both as columns, with keepdims=True.",
    ),
    mistakes={
        "The threshold ignores `height`. Starting high is what frees GMCA from its start.":
            lambda X, A, kappa, height: _gmca(X, A, kappa, 0),
        "Square the height, so that more of the iterations are spent near the end.":
            lambda X, A, kappa, height: _gmca(X, A, kappa, height),
        "The last threshold uses the MAD. The standard deviation measures the spikes.":
            lambda X, A, kappa, height: _gmca(X, A, kappa, height**2, _std),
        "The last threshold is κ times the MAD. κ is missing.":
            lambda X, A, kappa, height: gmca_step(X, A, 1, height),
        NOT_UNIT:
            lambda X, A, *schedule: _refit(X, gmca_step(X, A, *schedule)[1], np.asarray),
    },
    tolerance=MAD_TOLERANCE / 2,
)  # fmt: skip
def gmca_step(X: Array, A: Array, kappa: float, height: float) -> Factors:
    return _gmca(X, A, kappa, height**2)


def _palm_then(update: Callable[[Array, Array, Array], Array]) -> Callable[..., Factors]:
    def step(X: Array, A: Array, S: Array, lam: Array) -> Factors:
        S = source_step(X, A, S, lam)
        return update(X, A, S), S

    return step


@exercise(
    inputs=lambda rng: (*factors(rng), _levels(rng)),
    returns=("A", "S"),
    hints=(
        "One proximal gradient step on S, then one projected gradient step on A.",
        "The second step sees the new S everywhere: in the residual, the gradient and L_A.",
        "L_S is np.linalg.norm(A, 2) ** 2, L_A is the same of S, and the threshold is lam / L_S.",
    ),
    mistakes={
        "The step on A uses the old S. PALM alternates: it must use the S just computed.":
            lambda X, A, S, lam: (mixing_step(X, A, S), source_step(X, A, S, lam)),
        UNSCALED: lambda X, A, S, lam: palm_step(X, A, S, lam * curvature(A)),
        NOT_UNIT: _palm_then(mixing_descent),
        "You solved for A by least squares, as pALS does. PALM takes one gradient step.":
            _palm_then(lambda X, A, S: _refit(X, S)[0]),
    },
)  # fmt: skip
def palm_step(X: Array, A: Array, S: Array, lam: Array | float) -> Factors:
    S = source_step(X, A, S, lam)
    return mixing_step(X, A, S), S


def _overlaps(A: Array) -> Array:
    return A.T @ A - np.eye(A.shape[1])


@exercise(
    inputs=lambda rng: (unit_columns(numbers(rng, 3, 4)), rng.uniform(0.1, 1, 4).round(2)),
    hints=(
        "A spike of source j leaves the residual ±λ_j·a_j. Source l sees its projection on a_l.",
        "A.T @ A holds all the cosines. Spikes have either sign, so take absolute values.",
        "Compare lam[:, None] * np.abs(A.T @ A) with lam[None, :].",
    ),
    mistakes={
        "That is the transpose. The row is the source that spikes, and the column the thief.":
            lambda A, lam: steals(A, lam).T,
        "A negative cosine steals just as well, with the opposite sign. Take its absolute value.":
            lambda A, lam: lam[:, None] * _overlaps(A) > lam,
    },
    invariant=lambda pairs: pairs * (1 - np.eye(len(pairs))),  # rounding decides the diagonal
)  # fmt: skip
def steals(A: Array, lam: Array) -> Array:
    return np.abs(_overlaps(A)) > lam / lam[:, None]


@exercise(
    inputs=lambda rng: (_levels(rng), numbers(rng, 3, 4) * [1, 0, 5, 1], between(rng, 0.1, 0.5)),
    hints=(
        "You need a weight that is 1 at |S| = 0, is ½ at the knee, and falls like 1/|S|.",
        "1 / (1 + |S| / knee) does all three. Multiply it by lam.",
    ),
    mistakes={
        "Large negative coefficients deserve a low threshold too. Use |S|.":
            lambda lam, S, knee: lam * knee / (knee + S),
        "Where S is 0 the threshold should be λ itself. Yours is λ / knee.":
            lambda lam, S, knee: lam / (knee + np.abs(S)),
        "That raises the threshold of the large coefficients. It should lower it.":
            lambda lam, S, knee: lam - reweight(lam, S, knee),
    },
)  # fmt: skip
def reweight(lam: Array, S: Array, knee: float) -> Array:
    return lam * knee / (knee + np.abs(S))
