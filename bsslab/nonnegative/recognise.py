"""Recognise abundance-like data: it is non-negative, a signed fit is unphysical, and it fills a
cone out to the faces. Mixed photos fail the second test, and signed data on an offset the third.
"""

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.nonnegative.cone import Cone, negative_share
from bsslab.observations import Observations
from bsslab.result import Separation

GLANCE = 1024  # samples


def is_nonnegative(observations: Observations) -> bool:
    """Up to noise: next to none of the energy is below zero."""
    step = len(observations.valid) // GLANCE | 1
    mean = observations.mean[observations.channels, None] / observations.scale
    return negative_share(observations.centre(slice(None, None, step)) + mean) < 0.02


def is_physical(signed: Separation, observations: Observations) -> bool:
    """Whether a signed separation succeeded, and its sources are non-negative all the same."""
    sources = signed.sources.reshape(len(signed.sources), -1)
    sources = sources[:, :: sources.shape[1] // GLANCE | 1]
    sources = sources[:, np.isfinite(sources[0])]
    if not signed.converged or _offset(signed, observations) >= 0.02:
        return False
    columns = np.array([negative_share(column) for column in signed.mixing.T])
    rows = np.array([negative_share(row) for row in sources / observations.scale])
    if columns.max() < 0.005 and rows.max() < 0.05:
        return True
    # Uncorrelated pictures under a plainly signed mixing can add up to positive data by chance.
    correlation = np.corrcoef(sources) - np.eye(len(sources))
    one_signed = np.minimum(rows, 1 - rows).max() < 0.005
    return bool(one_signed and columns.max() > 0.15 and np.abs(correlation).max() < 0.15)


def fills_cone(cone: Cone, mixing: Array, signed: Separation) -> bool:
    """Whether samples reach the faces and edges of the cone. Other data makes a blob inside it."""
    sources = np.linalg.pinv(cone.basis.T @ mixing) @ cone.samples * cone.sample_noise
    sizes = np.abs(sources) / (np.quantile(np.abs(sources), 0.99, axis=1, keepdims=True) + TINY)
    total = sizes.sum(axis=0)
    if len(sizes) < 2 or not (lit := total > 0.25).any():
        return False
    shares = sizes[:, lit] / total[lit]
    absent = np.mean(shares < 0.1)
    pure = len(shares) * np.mean(shares > 0.75, axis=1).min()  # 1 if all samples are pure
    offset = _offset(signed, cone.observations)
    # Cutting a blob along wrong edges gives sources that cancel each other; real ones add up.
    additive = total.var() > 0.7 * sizes.var(axis=1).sum() and offset < 0.02
    spectral = len(cone.basis) >= 20 and offset < 0.15
    if absent > 0.3 and (additive or spectral or not signed.converged):
        return True
    if len(shares) == 2:
        return bool(pure > (0.5 if spectral else 0.72))
    return bool(absent > 0.42 or (absent > 0.33 and pure > 0.3))


def _offset(signed: Separation, observations: Observations) -> float:
    """The share of the mean that the signed sources leave unexplained."""
    offset, mean = (
        np.abs(v[observations.channels]).max() for v in (signed.offset, observations.mean)
    )
    return float(offset / mean)
