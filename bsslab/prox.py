"""Proximal operators, and the robust noise estimate that sets their thresholds."""

import numpy as np

from bsslab.arrays import TINY, Array, unit_columns

MAD_TO_STD = 1.4826


def soft_threshold(values: Array, threshold: Array | float) -> Array:
    """The proximal operator of threshold·|x|: move each value towards 0, and stop there."""
    clipped = np.minimum(values, threshold)
    np.maximum(clipped, -threshold, out=clipped)
    return np.subtract(values, clipped, out=clipped)


def project_sphere(columns: Array) -> Array:
    """The nearest matrix whose columns have unit norm."""
    return unit_columns(columns)


def project_ball(columns: Array) -> Array:
    """The nearest matrix whose columns have norm at most 1."""
    return columns / np.maximum(np.linalg.norm(columns, axis=-2, keepdims=True), 1.0)


def mad(values: Array) -> Array:
    """1.48·median|x − median x| along the last axis: the std of Gaussian noise, blind to spikes."""
    return MAD_TO_STD * _median(np.abs(values - _median(values)[..., None]))


def reweighted(threshold: Array, estimate: Array) -> Array:
    """Lower the threshold of each large coefficient, to undo the ℓ1 bias (Candès et al., 2008)."""
    size = np.abs(estimate)
    knee = 1e-3 * size.max(axis=-1, keepdims=True) + TINY
    return threshold * knee / (knee + size)


def _median(values: Array) -> Array:
    # A vectorised sort is several times faster than np.median on short rows.
    ordered, count = np.sort(values, axis=-1), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
