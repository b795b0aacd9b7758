"""Lesson 1."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

import numpy as np

from bsslab.arrays import Array, matrix_power, unit_columns
from bsslab.datasets import random_mixing
from bsslab.exercises.exercise import exercise, numbers
from bsslab.metrics import mixing_criterion


@exercise(
    inputs=lambda rng: (numbers(rng, 3, 2), numbers(rng, 2, 4), numbers(rng, 3, 4) / 10),
    hints=(
        "The signal is the mixture before the noise is added.",
        "The squared norm of a matrix is the sum of the squares of all its entries.",
        "Divide np.sum((A @ S) ** 2) by the same sum for N, and take 10 * np.log10 of that.",
    ),
    mistakes={
        "Decibels use the logarithm in base 10. np.log is the natural one.":
            lambda A, S, N: snr(A, S, N) * np.log(10),
        "The norms are not squared. Use 10·log10 for powers, and 20·log10 for amplitudes.":
            lambda A, S, N: snr(A, S, N) / 2,
        "The signal is A·S, as the channels receive it, and not S itself.":
            lambda A, S, N: snr(np.eye(len(S)), S, N),
    },
)  # fmt: skip
def snr(A: Array, S: Array, N: Array) -> float:
    return float(20 * np.log10(np.linalg.norm(A @ S) / np.linalg.norm(N)))


def _near_pair(rng: np.random.Generator) -> tuple[Array, Array]:
    A = random_mixing(4, 2, seed=rng)
    return unit_columns(A + numbers(rng, 4, 2) / 10), A


def _leaks(A_hat: Array, A: Array) -> Array:
    return np.linalg.pinv(A_hat) @ A - np.eye(A.shape[1])


@exercise(
    inputs=_near_pair,
    hints=(
        "If the estimate were perfect, unmixing with it would undo A and leave the identity.",
        "A_hat is not square, so use np.linalg.pinv. The identity is n × n, for n sources.",
        "Take np.abs of pinv(A_hat) @ A - np.eye(n), then its mean, then -10 * np.log10.",
    ),
    mistakes={
        "The minus sign is missing: smaller leaks should give a higher score.":
            lambda A_hat, A: -criterion(A_hat, A),
        "Take the mean of the leaks, not their sum, so that the score does not grow with n.":
            lambda A_hat, A: -10 * np.log10(np.abs(_leaks(A_hat, A)).sum()),
        "The transpose undoes a matrix only if its columns are perpendicular. Use pinv.":
            lambda A_hat, A: -10 * np.log10(np.abs(A_hat.T @ A - np.eye(2)).mean()),
    },
)  # fmt: skip
def criterion(A_hat: Array, A: Array) -> float:
    return mixing_criterion(A_hat, A)


def _centred(X: Array) -> Array:
    return X - X.mean(axis=1, keepdims=True)


@exercise(
    inputs=lambda rng: (numbers(rng, 3, 3) @ numbers(rng, 3, 400) + 2,),
    hints=(
        "Centre the rows, turn them onto the covariance's eigenvectors, and rescale each.",
        "values, vectors = np.linalg.eigh(np.cov(X)). The eigenvectors are the columns.",
        "Row j of vectors.T @ centred has variance values[j]. Divide it by the square root.",
    ),
    mistakes={
        "Subtract each row's mean first.":
            lambda X: matrix_power(np.cov(X), -0.5) @ X,
        "An eigenvalue is a variance. Divide by its square root.":
            lambda X: np.linalg.solve(np.cov(X), _centred(X)),
        "Each row has variance 1, but the rows are still correlated. Use the eigenvectors.":
            lambda X: _centred(X) / X.std(axis=1, keepdims=True),
        "The rows are uncorrelated, but their variances are not yet 1.": _centred,
    },
    tolerance=5e-3,  # a covariance may divide by t or by t − 1
    invariant=lambda white: white.T @ white,  # any rotation of a right answer is right
)  # fmt: skip
def whiten(X: Array) -> Array:
    return matrix_power(np.cov(X), -0.5) @ _centred(X)


@exercise(
    inputs=lambda rng: (numbers(rng, 2, 6),),
    returns=("smooth", "detail"),
    hints=(
        "Each pair of neighbours gives one sum and one difference, so each output is half as long.",
        "X[:, 0::2] holds the first sample of every pair, and X[:, 1::2] the second.",
        "Return (first + second) / np.sqrt(2) and (first - second) / np.sqrt(2).",
    ),
    mistakes={
        "Dividing by 2 loses energy. With √2 the sum of squares, and so the noise level, is kept.":
            lambda X: haar(X / np.sqrt(2)),
        "Divide by √2, so that the sum of squares is kept.": lambda X: haar(X * np.sqrt(2)),
        "The detail has the wrong sign: take the first of each pair minus the second.":
            lambda X: (haar(X)[0], -haar(X)[1]),
    },
)  # fmt: skip
def haar(X: Array) -> tuple[Array, Array]:
    import pywt

    return pywt.dwt(X, "haar")
