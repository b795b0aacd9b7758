"""Scores against a known truth. Each first undoes the unknowable order, sign and scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import TINY, Array, unit_columns


class Alignment(NamedTuple):
    """Estimate `order[k]`, times `signs[k]`, goes with true source k."""

    order: Array
    signs: Array

    def columns(self, mixing: Array) -> Array:
        return mixing[:, self.order] * self.signs

    def rows(self, sources: Array) -> Array:
        return (sources[self.order].T * self.signs).T


def align(mixing: ArrayLike, true_mixing: ArrayLike) -> Alignment:
    """The order and signs that maximise C_A."""
    return _alignment(_gains(mixing, true_mixing))


def mixing_criterion(mixing: ArrayLike, true_mixing: ArrayLike) -> float:
    """C_A = −10·log10 mean|P·Â⁺·A − I| in dB, for unit columns. 3 dB more is half the error."""
    gains = _gains(mixing, true_mixing)
    gains = _alignment(gains).rows(gains)
    return float(-10 * np.log10(np.abs(gains - np.eye(len(gains))).mean() + 1e-16))


def spectral_angles(mixing: ArrayLike, true_mixing: ArrayLike) -> Array:
    """The angle in degrees from each true column to its match."""
    estimate, truth = _pair(mixing, true_mixing, "mixing")
    cosines = np.abs(unit_columns(estimate).T @ unit_columns(truth))
    angles = np.degrees(np.arccos(cosines.clip(0, 1)))
    return angles[_match(angles), range(truth.shape[1])]


def nmse(sources: ArrayLike, true_sources: ArrayLike) -> Array:
    """‖c·ŝ − s‖² / ‖s‖² for each true source, with its best match ŝ and best scale c.

    Means are kept. Samples that are NaN in either, as masked ones are, are left out.
    """
    estimate, truth = (
        part.reshape(len(part), -1) for part in _pair(sources, true_sources, "source")
    )
    known = np.isfinite(estimate).all(axis=0) & np.isfinite(truth).all(axis=0)
    estimate, truth = unit_columns(estimate[:, known].T).T, unit_columns(truth[:, known].T).T
    cosines = estimate @ truth.T
    order = _match(-(cosines**2))
    error = cosines[order, range(len(truth)), None] * estimate[order] - truth
    return np.einsum("ij,ij->i", error, error)


def sdr(sources: ArrayLike, true_sources: ArrayLike) -> Array:
    """The scale-invariant signal-to-distortion ratio of each true source, in dB."""
    error = nmse(sources, true_sources)
    return 10 * np.log10(np.maximum(1 - error, TINY) / np.maximum(error, TINY))


def _gains(mixing: ArrayLike, true_mixing: ArrayLike) -> Array:
    estimate, truth = _pair(mixing, true_mixing, "mixing")
    return np.linalg.lstsq(unit_columns(estimate), unit_columns(truth))[0]


def _alignment(gains: Array) -> Alignment:
    order = _match(np.abs(np.abs(gains) - 1) - np.abs(gains))
    return Alignment(order, np.where(gains[order, range(len(order))] < 0, -1.0, 1.0))


def _match(cost: Array) -> Array:
    """For each column of the cost (a truth), the row (an estimate) assigned to it."""
    from scipy.optimize import linear_sum_assignment

    return linear_sum_assignment(cost.T)[1]


def _pair(estimate: ArrayLike, truth: ArrayLike, kind: str) -> tuple[Array, Array]:
    first, second = np.asarray(estimate, float), np.asarray(truth, float)
    if first.shape != second.shape or first.ndim < 2:
        raise ValueError(
            f"The {kind} estimate has shape {first.shape} and the truth {second.shape}. They must "
            "be equal, with at least two axes: separate with the true n_sources."
        )
    return first, second
