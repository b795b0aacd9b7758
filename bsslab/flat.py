"""Recognise sources that are flatter than a Gaussian, and score a mixing of them."""

import numpy as np

from bsslab.arrays import TINY, Array, matrix_power
from bsslab.problem import Problem
from bsslab.structure import kurtosis


def information_gain(samples: Array, before: Array, after: Array) -> float:
    """How far the sources' mutual information falls from one mixing to the other, per source."""
    return (_mutual_information(samples, before) - _mutual_information(samples, after)) / len(after)


def _mutual_information(samples: Array, mixing: Array) -> float:
    """That of the sources, up to a constant, from the gaps between quantiles."""
    unmixing = np.linalg.pinv(mixing)
    edges = np.quantile(unmixing @ samples, np.linspace(0.002, 0.998, 41), axis=1)
    # Without a least gap, one source with few levels would outweigh all the others.
    gaps = np.diff(edges, axis=0) + 2e-3 * np.ptp(edges, axis=0) + TINY
    return float(np.log(gaps).mean(axis=0).sum() - np.linalg.slogdet(unmixing)[1])


def has_flat_direction(problem: Problem) -> bool:
    """Whether some direction has clearly negative kurtosis, by the fourth-moment matrix."""
    live = np.flatnonzero(problem.observations.live)
    samples = problem.samples.take(live[:: len(live) // 8192 | 1], axis=1)
    samples = samples - samples.mean(axis=1, keepdims=True)
    n_sources, count = samples.shape
    white = matrix_power(samples @ samples.T / count, -0.5) @ samples
    moments = (white * np.einsum("ij,ij->j", white, white)) @ white.T / count
    # Its eigenvectors are near the sources, even where heavy tails make its eigenvalues noisy.
    least = min(map(kurtosis, np.linalg.eigh(moments)[1].T @ white))
    # Equally flat sources leave those eigenvectors arbitrary. The trace sums all their kurtoses.
    gaussian = n_sources * (n_sources + 2)
    flat_on_the_whole = np.trace(moments) - gaussian < -4 * np.sqrt(8 * gaussian / count)
    return n_sources > 1 and bool(flat_on_the_whole or least - 3 < -4 * np.sqrt(24 / count))
