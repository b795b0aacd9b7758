"""Recognise abundance-like data: it is non-negative, a signed fit is unphysical, and it fills a
cone out to the faces. Mixed photos fail the second test, and signed data on an offset the third.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.nonnegative.cone import Cone, negative_energy, negative_share
from bsslab.observations import Observations
from bsslab.result import Separation
from bsslab.structure import kurtosis
from bsslab.verdict import CORRELATED

GLANCE = 1024  # samples
DIP = 3.3  # noise levels below zero, where no true abundance goes
PEAKS = 0.05  # the share of a source's samples that count as its peaks


class Traits(NamedTuple):
    """Of the signed sources."""

    tails: float  # their median kurtosis
    dependence: float  # the highest rank correlation of their sizes
    meetings: float  # how often two of them peak together, over chance: the median pair
    rivals: bool  # they avoid each other, as shares of a whole do


def looks_nonnegative(observations: Observations) -> bool:
    """At a glance, next to none of the energy is below zero."""
    step = len(observations.valid) // GLANCE | 1
    mean = observations.mean[observations.channels, None] / observations.scale
    return negative_share(observations.centre(slice(None, None, step)) + mean) < 0.02


def is_nonnegative(observations: Observations) -> bool:
    """The same of all the data, since a glance can miss rare peaks."""
    return bool(observations.original.min() >= 0) or negative_energy(observations) < 0.04


def is_physical(signed: Separation, observations: Observations) -> bool:
    """Whether a signed separation succeeded, and its sources are non-negative all the same."""
    sources = signed.sources.reshape(len(signed.sources), -1)
    sources = sources[:, :: sources.shape[1] // GLANCE | 1]
    sources = sources[:, np.isfinite(sources[0])]
    if not _settled(signed) or _offset(signed, observations) >= 0.02:
        return False
    columns = np.array([negative_share(column) for column in signed.mixing.T])
    rows = np.array([negative_share(row) for row in sources / observations.scale])
    if columns.max() < 0.005 and rows.max() < 0.05:
        noise = np.linalg.norm(signed.unmixing * signed.noise_std, axis=1)
        return not ((rows > 3e-4) & (sources.min(axis=1) < -DIP * noise)).any()
    # Uncorrelated pictures under a plainly signed mixing can add up to positive data by chance.
    correlation = np.corrcoef(sources) - np.eye(len(sources))
    one_signed = np.minimum(rows, 1 - rows).max() < 0.005
    by_chance = one_signed and columns.max() > 0.15 and np.abs(correlation).max() < 0.15
    return bool(by_chance and not _traits(signed, observations).rivals)


def fills_cone(cone: Cone, mixing: Array, signed: Separation) -> bool:
    """Whether samples reach the faces and edges of the cone. Other data makes a blob inside it."""
    samples = cone.samples * cone.sample_noise
    sources = np.linalg.pinv(cone.basis.T @ mixing) @ samples
    sizes = np.abs(sources) / (np.quantile(np.abs(sources), 0.99, axis=1, keepdims=True) + TINY)
    total = sizes.sum(axis=0)
    if len(sizes) < 2 or not (lit := total > 0.25).any() or _leaves_a_pedestal(samples, len(sizes)):
        return False
    shares = sizes[:, lit] / total[lit]
    absent = np.mean(shares < 0.1)
    pure = len(shares) * np.mean(shares > 0.75, axis=1).min()  # 1 if all samples are pure
    purest = np.quantile(shares, 0.98, axis=1).min()  # of the material that is least often so
    offset = _offset(signed, cone.observations)
    tails, dependence, meetings, rivals = _traits(signed, cone.observations)
    if rivals and absent > 0.3:
        return True
    spectral = len(cone.basis) >= 20 and offset < 0.15
    # Independent peaks on a pedestal make a simplex too, with the pedestal at one corner.
    peaks = _settled(signed) and tails > 7 and dependence < 0.7
    pure_spectra = spectral and offset < 0.01 and purest > 0.9
    blob = (purest < 0.55 and offset > 0.1) or (purest < 0.45 and meetings > 0.6)
    if blob or (peaks and not pure_spectra):
        return False
    # Real sources add up, or share out a whole; cutting a blob along wrong edges gives neither.
    spread = total.var() / sizes.var(axis=1).sum()
    if absent > 0.3 and ((spread > 0.7 and offset < 0.02) or spectral or not _settled(signed)):
        return True
    if (purest > 0.8 and spread < 0.35) or (purest > 0.65 and dependence > 0.35):
        return True
    if len(shares) == 2:
        return bool(pure > (0.5 if spectral else 0.72))
    return bool(absent > 0.42 or (absent > 0.33 and pure > 0.3))


def _settled(signed: Separation) -> bool:
    """Correlation says nothing of the sign: signed maps of one object have it too."""
    return signed.stop_reason in ("converged", CORRELATED)


def _leaves_a_pedestal(samples: Array, n_sources: int) -> bool:
    """Whether the data needs one more direction from the origin than from its mean."""
    if len(samples) == n_sources:
        return False
    moments = samples @ samples.T / samples.shape[1]
    about_mean, about_origin = (
        np.linalg.eigvalsh(matrix)[::-1] for matrix in (np.cov(samples), moments)
    )
    return bool(about_origin[n_sources] > 3 * about_mean[n_sources] + 1e-12 * about_origin[0])


def _traits(signed: Separation, observations: Observations) -> Traits:
    columns = slice(None, None, len(observations.valid) // (4 * GLANCE) | 1)
    rows = np.linalg.pinv(signed.mixing[observations.channels]) @ observations.centre(columns)
    rows = rows[:, observations.valid[columns]]
    tails = np.median([kurtosis(row - row.mean()) for row in rows])
    if len(rows) == 1:
        return Traits(float(tails), 0, 0, rivals=False)
    ranks = np.abs(rows - np.median(rows, axis=1, keepdims=True)).argsort(axis=1).argsort(axis=1)
    pairs = np.triu_indices(len(rows), 1)
    peaking = (ranks >= (1 - PEAKS) * ranks.shape[1]).astype(float)
    meetings = float(np.median((peaking @ peaking.T)[pairs]) / (PEAKS**2 * ranks.shape[1]))
    # A few pictures, or a few hundred samples, can avoid each other by chance.
    rivals = meetings < 0.35 and len(rows) > 3 and ranks.shape[1] >= GLANCE
    dependence = float(np.abs(np.triu(np.corrcoef(ranks), 1)).max())
    return Traits(float(tails), dependence, meetings, rivals)


def _offset(signed: Separation, observations: Observations) -> float:
    """The share of the mean that the signed sources leave unexplained."""
    offset, mean = (
        np.abs(v[observations.channels]).max() for v in (signed.offset, observations.mean)
    )
    return float(offset / mean)
