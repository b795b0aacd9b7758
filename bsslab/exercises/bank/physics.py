"""Lessons 6 and 7."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from collections.abc import Sequence

import numpy as np

from bsslab import prox
from bsslab.arrays import Array, unit_columns
from bsslab.exercises.exercise import between, exercise, numbers

SPLINE = (1, 4, 6, 4, 1)


def _split(
    x: Array, gap: int, taps: Sequence[int] = SPLINE, total: int = 16
) -> tuple[Array, Array]:
    from scipy.ndimage import convolve1d

    kernel = np.zeros(gap * (len(taps) - 1) + 1)
    kernel[::gap] = taps
    smooth = convolve1d(x, kernel / total, mode="wrap")
    return smooth, x - smooth


@exercise(
    inputs=lambda rng: (numbers(rng, 16), int(rng.choice([2, 4]))),
    returns=("smooth", "detail"),
    hints=(
        "The smooth part is a weighted mean of five shifted copies. The detail is what it lost.",
        "np.roll(x, k * gap) is the copy for k = −2, …, 2, and it wraps around by itself.",
        "Sum weight * np.roll(x, k * gap) over the five, and divide by 16.",
    ),
    mistakes={
        "The taps must be `gap` samples apart. That is how one filter reaches coarser scales.":
            lambda x, gap: _split(x, 1),
        "The weights add up to 16. Divide by that, so that a constant has no detail.":
            lambda x, gap: _split(x, gap, total=1),
        "The detail is x − smooth, so that the two add up to x.":
            lambda x, gap: (_split(x, gap)[0], -_split(x, gap)[1]),
    },
)  # fmt: skip
def starlet(x: Array, gap: int) -> tuple[Array, Array]:
    return _split(x, gap)


@exercise(
    inputs=lambda rng: (unit_columns(numbers(rng, 4, 3)), np.eye(3) + rng.random((3, 3)) / 2),
    hints=(
        "Put S = T·U into X = A·S, and see what multiplies U.",
        "X = (A·T)·U, and it is U that is sparse and independent. Rescale the columns.",
    ),
    mistakes={
        "Right directions. Now rescale each column to length 1.": lambda A, T: A @ T,
        "No inverse is needed: X = A·S = A·T·U.":
            lambda A, T: apparent_mixing(A, np.linalg.inv(T)),
        "T is transposed. Its column j says how much of pattern j each source holds.":
            lambda A, T: apparent_mixing(A, T.T),
    },
)  # fmt: skip
def apparent_mixing(A: Array, T: Array) -> Array:
    return unit_columns(A @ T)


def _closest(U: Array, V: Array, rank: int = -1) -> Array:
    return U @ np.linalg.eigh(U.T @ V @ V.T @ U)[1][:, rank]


@exercise(
    inputs=lambda rng: (np.linalg.qr(numbers(rng, 7, 3))[0], np.linalg.qr(numbers(rng, 7, 3))[0]),
    hints=(
        "A unit vector of the data's subspace is U·c with ‖c‖ = 1. Its part in V has size ‖VᵀU·c‖.",
        "The unit c that a matrix stretches most is its first right singular vector.",
        "np.linalg.svd(V.T @ U)[2][0] is c. Return U @ c.",
    ),
    mistakes={
        "That is the direction furthest from the examples. Take the largest singular value.":
            lambda U, V: _closest(U, V, 0),
        "That lies in the examples' subspace. The column must lie in the data's.":
            lambda U, V: _closest(V, U),
        "That is c, the coordinates in the basis U. Multiply by U to get a spectrum.":
            lambda U, V: U.T @ _closest(U, V),
    },
    invariant=lambda column: np.outer(column, column),  # either sign is right
)  # fmt: skip
def meet(U: Array, V: Array) -> Array:
    return _closest(U, V)


def _counts(rng: np.random.Generator) -> tuple[Array]:
    return (rng.integers(1, 50, (3, 4)).astype(float),)


@exercise(
    inputs=_counts,
    hints=(
        "A sample is a column. Its brightness is the sum over the channels.",
        "X.sum(axis=0) has one entry per sample, and divides X as it stands.",
    ),
    mistakes={
        "You divided each channel by its sum. A sample is a column: use axis=0.":
            lambda X: to_triangle(X.T).T,
        "Dividing by the length puts the samples on a sphere, which bends the triangle's sides.":
            unit_columns,
    },
)  # fmt: skip
def to_triangle(X: Array) -> Array:
    return X / np.linalg.norm(X, 1, axis=0)


@exercise(
    inputs=lambda rng: (np.append(numbers(rng, 4), [-2, 0.1, 2]), between(rng, 0.3, 0.9)),
    hints=(
        "For s ≥ 0 the penalty is λ·s, so the cost is a parabola. Where is its lowest point?",
        "At y − λ. If that is negative, the best allowed s is the nearest one to it.",
    ),
    mistakes={
        "That is the signed soft threshold: large negative values survive it.": prox.soft_threshold,
        "That only enforces s ≥ 0. The penalty also takes λ off.":
            lambda y, lam: positive_soft(y, 0),
        "A negative value is not evidence of light. It should give 0, not its size.":
            lambda y, lam: positive_soft(np.abs(y), lam),
    },
)  # fmt: skip
def positive_soft(y: Array, lam: float) -> Array:
    return prox.soft_threshold(y, lam).clip(0)


@exercise(
    inputs=lambda rng: (rng.uniform(0.7, 1.3, (3, 2)) * [[0.3, 2], [-0.4, -1], [0.2, 1]],),
    hints=(
        "There are two constraints. Think which to enforce first, so that the second keeps it.",
        "Clear the negative entries. Then divide each column by its length, if that exceeds 1.",
        "np.maximum(np.linalg.norm(A, axis=0), 1) is the divisor.",
    ),
    mistakes={
        "Short columns have been stretched. The constraint is ‖a‖ ≤ 1, so leave those alone.":
            lambda A: unit_columns(A.clip(0)),
        "Clear the negative entries first. Otherwise they count in the length.":
            lambda A: prox.project_ball(A).clip(0),
        "The nearest non-negative number to a negative one is 0, not its absolute value.":
            lambda A: prox.project_ball(np.abs(A)),
    },
)  # fmt: skip
def project_mixing(A: Array) -> Array:
    return prox.project_ball(A.clip(0))


@exercise(
    inputs=lambda rng: (rng.uniform(0.1, 1, 5).round(2), rng.uniform(0.1, 3, 5).round(2)),
    hints=(
        "The dot product of two unit vectors is the cosine of their angle.",
        "Divide a @ b by both lengths, and apply np.arccos and np.degrees.",
    ),
    mistakes={
        "That is in radians. np.degrees converts it.":
            lambda a, b: np.radians(spectral_angle(a, b)),
        "That is the cosine. Take np.arccos, in degrees.":
            lambda a, b: np.cos(np.radians(spectral_angle(a, b))),
        "Divide by both lengths: a brighter copy of a spectrum should be 0° away.":
            lambda a, b: np.degrees(np.arccos(a @ b)),
    },
)  # fmt: skip
def spectral_angle(a: Array, b: Array) -> float:
    from bsslab.metrics import spectral_angles

    return float(spectral_angles(a[:, None], b[:, None])[0])
