"""Recognise abundance-like data: it is non-negative, a signed fit is unphysical, and it fills a
cone out to the faces. Mixed photos fail the second test, and signed data on an offset the third.
"""

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.nonnegative.cone import Cone, negative_share
from bsslab.observations import Observations
from bsslab.result import Separation

GLANCE = 2048  # samples


def is_nonnegative(observations: Observations) -> bool:
    """Up to noise: next to none of the energy is below zero."""
    step = len(observations.valid) // GLANCE | 1
    data = observations.original[observations.channels, ::step][:, observations.valid[::step]]
    return negative_share(data / observations.scale) < 0.02


def is_physical(signed: Separation) -> bool:
    """Whether a signed separation succeeded and came out non-negative all the same."""
    sources = signed.sources.reshape(len(signed.sources), -1)
    sources = np.nan_to_num(sources[:, :: sources.shape[1] // GLANCE | 1])
    return (
        signed.converged
        and max(map(negative_share, signed.mixing.T)) < 0.005
        and max(map(negative_share, sources / (np.abs(sources).max() + TINY))) < 0.05
    )


def fills_cone(cone: Cone, mixing: Array, signed: Separation) -> bool:
    """Whether sources are often absent from samples, as materials are from pixels."""
    sources = np.linalg.pinv(cone.basis.T @ mixing) @ cone.smooth
    sources /= np.quantile(np.abs(sources), 0.99, axis=1, keepdims=True) + TINY
    total = np.abs(sources).sum(axis=0)
    lit = total > 0.25
    absent = np.mean(np.abs(sources[:, lit]) < 0.1 * total[lit])
    # An offset that the signed sources cannot explain may pass for a material: ask for more.
    has_offset = np.abs(signed.offset).max() > 0.05 * np.abs(cone.observations.mean).max()
    return bool(absent > (0.4 if has_offset and signed.converged else 0.3))
