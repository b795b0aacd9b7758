"""How good a list of targets is, and how good it could be."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array

MEDIAN_ERROR = {
    1: 0.6745,
    2: 1.1774,
}  # the median length of a Gaussian error, over its std per axis


class Match(NamedTuple):
    errors: Array  # per true target, the distance to its estimate; inf if it was missed
    true: Array  # the indices of the true targets that were found
    found: Array  # and of their estimates
    false_alarms: int


def cramer_rao(snr: ArrayLike) -> Array:
    """The least std per axis, in pixels, for a lone sinc in white clutter at this SNR in dB."""
    return np.sqrt(3 / (2 * np.pi**2 * 10 ** (np.asarray(snr, float) / 10)))


def match(positions: Array, true_positions: Array, radius: float = 0.5) -> Match:
    """Pair estimates with true targets, one to one, no further apart than `radius` pixels."""
    from scipy.optimize import linear_sum_assignment

    distances = np.linalg.norm(true_positions[:, None] - positions, axis=-1)
    true, found = linear_sum_assignment(np.where(distances <= radius, distances, 1e6))
    close = distances[true, found] <= radius
    errors = np.full(len(true_positions), np.inf)
    errors[true[close]] = distances[true, found][close]
    return Match(errors, true[close], found[close], len(positions) - int(close.sum()))
