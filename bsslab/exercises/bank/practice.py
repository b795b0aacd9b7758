"""Lesson 10."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

import numpy as np

from bsslab.arrays import Array
from bsslab.exercises.exercise import exercise, numbers


@exercise(
    inputs=lambda rng: (numbers(rng, 3, 4), numbers(rng, 3, 4)),
    hints=(
        "Shifting an image multiplies its Fourier transform by a phase.",
        "So the transform of the correlation is one transform times the conjugate of the other.",
        "Apply np.fft.ifft2 to fft2(first) * fft2(second).conj(), and keep the real part.",
    ),
    mistakes={
        "That is a convolution, which flips one image. Conjugate the second transform.":
            lambda first, second: np.fft.ifft2(np.fft.fft2(first) * np.fft.fft2(second)),
        "The shifts come out reversed. It is the second image that moves: conjugate that one.":
            lambda first, second: correlate(second, first),
        "Leave the shift (0, 0) in the corner: no fftshift here.":
            lambda first, second: np.fft.fftshift(correlate(first, second)),
    },
)  # fmt: skip
def correlate(first: Array, second: Array) -> Array:
    return np.fft.irfft2(np.fft.rfft2(first) * np.fft.rfft2(second).conj(), first.shape)


def _noisy_mixture(rng: np.random.Generator) -> tuple[Array, float]:
    count, sigma = int(rng.integers(2, 5)), 0.2
    strengths = np.geomspace(0.25, 2, count)  # the weakest stands between 2σ² and 2σ
    mixing = np.linalg.qr(numbers(rng, 8, count))[0] * strengths
    return mixing @ numbers(rng, count, 2000) + sigma * numbers(rng, 8, 2000) + 3, sigma


@exercise(
    inputs=_noisy_mixture,
    hints=(
        "White noise adds σ² to every eigenvalue of the covariance. Each source lifts one further.",
        "np.linalg.eigvalsh(np.cov(X)) gives the eigenvalues. Count those above the limit.",
    ),
    mistakes={
        "An eigenvalue is a variance. Compare it with 2σ², not 2σ.":
            lambda X, sigma: count_sources(X, np.sqrt(sigma)),
        "The noise's eigenvalues scatter around σ², so about half exceed it. Use 2σ².":
            lambda X, sigma: count_sources(X, sigma / np.sqrt(2)),
        "Subtract the channels' means, as np.cov does, or the offset counts as a source.":
            lambda X, sigma: np.sum(np.linalg.eigvalsh(X @ X.T / X.shape[1]) > 2 * sigma**2),
    },
)  # fmt: skip
def count_sources(X: Array, sigma: float) -> int:
    return int(np.linalg.matrix_rank(np.cov(X), tol=2 * sigma**2))


@exercise(
    inputs=lambda rng: (numbers(rng, 4, 3), numbers(rng, 4, 2)),
    hints=(
        "Fit the sources by least squares, mix them again, and see what is left of X.",
        "The fit is A @ np.linalg.pinv(A) @ X. Compare sums of squares.",
    ),
    mistakes={
        "That is the share that the fit explains. We want the rest.":
            lambda X, A: 1 - unexplained(X, A),
        "That is a ratio of norms. Energy is the norm squared.":
            lambda X, A: np.sqrt(unexplained(X, A)),
        "Aᵀ unmixes only if the columns are perpendicular and of length 1. Use pinv.":
            lambda X, A: np.sum((X - A @ A.T @ X) ** 2) / np.sum(X**2),
    },
)  # fmt: skip
def unexplained(X: Array, A: Array) -> float:
    return float(np.linalg.lstsq(A, X)[1].sum() / np.sum(X**2))
