"""A quick look for signs of defects, so that sound data pays next to nothing for the repair."""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array, quantiles
from bsslab.covariance import covariance_of
from bsslab.defects.mender import HOT, surprise
from bsslab.observations import Observations

GLANCE = 2048  # samples
MOST_EXTREMES = 32
REACH = 2  # neighbours kept on each side of an extreme
MOST_SATURATED = 0.4  # of a channel; beyond that it is no defect
GLARING = 12  # times the 95% quantile along the same direction
GAUSSIAN_HIGH = 2.9  # the 95% quantile of |x| over its median


class Extremes(NamedTuple):
    """The samples in which channels are at their least or largest."""

    runs: Array  # kept channels × extremes × the sample and its neighbours
    sizes: Array  # in standard deviations

    def merged(self, other: "Extremes") -> "Extremes":
        runs, sizes = np.hstack([self.runs, other.runs]), np.append(self.sizes, other.sizes)
        best = np.argsort(-sizes)[:MOST_EXTREMES]
        return Extremes(runs[:, best], sizes[best])


def find_extremes(observations: Observations, peaks: Array, mean: Array, std: Array) -> Extremes:
    """`peaks` is as in `Observations`; `mean` and `std` are of the kept channels."""
    rows, channels, valid = observations.original, observations.channels, observations.valid
    peaks = peaks[:, channels]
    sizes = (np.abs(rows[channels, peaks] - mean) / std.clip(1e-300)).ravel()
    order = np.argsort(-sizes, kind="stable")
    best = order[np.sort(np.unique(peaks.flat[order], return_index=True)[1])[:MOST_EXTREMES]]
    middle = peaks.flat[best][:, None]
    columns = np.abs(middle + np.arange(-REACH, REACH + 1)) % len(valid)
    return Extremes(rows[:, np.where(valid[columns], columns, middle)][channels], sizes[best])


def glance_at(observations: Observations) -> Array:
    live = observations.live
    stride = np.count_nonzero(live) // GLANCE | 1
    if live.all():
        return observations.original[:, ::stride][observations.channels]
    return observations.original[:, np.flatnonzero(live)[::stride]][observations.channels]


def has_glaring(observations: Observations, extremes: Extremes, glance: Array) -> bool:
    """Whether an extreme is hot, or stands alone far out along its own direction."""
    mean = observations.mean[observations.channels, None]
    runs = (extremes.runs - mean[..., None]) / observations.scale
    covariance = covariance_of(observations)
    precision, samples = covariance.precision, runs[..., REACH]
    own, others = surprise(precision, samples)
    if (own > 2 * HOT * np.maximum(others, 1)).any():
        return True
    filters = precision @ samples
    along = np.einsum("ck,ckr->rk", filters, runs)
    energy, lone = along[REACH], along[[REACH - 1, REACH + 1]].min(axis=0) < along[REACH] / 4
    steps = (runs[..., [REACH - 1, REACH + 1]] - samples[..., None]) ** 2
    lone &= np.tensordot(1 / np.diag(covariance.matrix), steps, 1).max(axis=1) > len(mean)
    usual = np.abs(filters.T[lone] @ (glance[:, ::4] - mean)) / observations.scale
    # In many channels, any sample is far out along its own direction.
    excess = (energy - np.sqrt(len(mean) * energy.clip(0)))[lone]
    middle, high = quantiles(usual, 0.5, 0.95)
    # Where the tail is heavy, sound peaks reach further too.
    reach = np.sqrt(high / (GAUSSIAN_HIGH * middle + TINY)).clip(1, 2)
    return bool((excess > GLARING * reach * high).any())


def saturation_limits(glance: Array, ends: Array) -> Array:
    """Each channel's least and largest value, if samples pile up there, and else infinities."""
    limits = np.stack([np.full(len(glance), -np.inf), np.full(len(glance), np.inf)])
    for side, sign in enumerate((-1, 1)):
        piled = np.count_nonzero(glance == ends[side, :, None], axis=1)
        # A floor at zero or above is darkness, which the mixture itself can explain.
        plausible = (piled < MOST_SATURATED * glance.shape[1]) & ((sign > 0) | (ends[side] < 0))
        for index in np.flatnonzero(plausible & (piled >= 4) & (ends[side] != 0)):
            levels, counts = np.unique(sign * glance[index].astype(float), return_counts=True)
            piles_up = len(levels) > 16 and counts[-1] > 3 * counts[-9:-1].max()
            # A value far from all others is stuck, and the truth need not lie beyond it.
            if piles_up and levels[-1] - levels[-2] < (levels[-2] - levels[0]) / 2:
                limits[side, index] = ends[side, index]
    return limits[..., None]
