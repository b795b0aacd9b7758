"""Learn what sound samples are like, from data that holds defects."""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, matrix_power, quantiles, unit_columns
from bsslab.covariance import covariance_of
from bsslab.defects.mender import Flags, Law, Mender, beside, slack
from bsslab.defects.signs import Extremes, glance_at, has_glaring, saturation_limits
from bsslab.observations import Observations
from bsslab.structure import WHITE_ENOUGH, neighbour_correlation

MOST_HOT = 0.03  # of a channel's values, or of the samples in one direction; more is a source
UNRELATED = 0.8  # the least eigenvalue of the channels' partial correlations
GAUSSIAN_TOP = 3.82  # the 99% quantile of |x| over its median
FIT_SAMPLES = 8192
LOUDEST = 0.005  # the share of samples that makes the tail
ROUNDS = 6
RIDGE = 1e-12  # data with no noise has a singular covariance


class Suspicion(NamedTuple):
    """A mender, with what it found in the samples that it was fitted on."""

    mender: Mender
    samples: Array
    flags: Flags
    may_hold_source: bool  # some spikes share a direction, as the peaks of a rare source would

    def leaves_only_noise(self, unmixing: Array) -> Array:
        """Per row, whether the sound samples are white and Gaussian along it, bar the top 1%."""
        rows = unmixing @ self.samples[:, ~self.flags.touched]
        rows -= np.median(rows, axis=1, keepdims=True)
        middle, top = quantiles(np.abs(rows), 0.5, 0.99)
        memory = np.array([neighbour_correlation(row) for row in rows])
        gaussian = np.abs(top - GAUSSIAN_TOP * middle) <= 0.6 * middle
        return np.asarray(gaussian & (np.abs(memory) < WHITE_ENOUGH))

    def sparing(self, mixing: Array) -> "Suspicion":
        mender = self.mender.sparing(mixing)
        return self._replace(mender=mender, flags=mender.mend(self.samples)[1])


def suspect(
    observations: Observations, extremes: Extremes, ends: Array, spare_rare: bool
) -> Suspicion | None:
    """None if there is nothing to repair.

    `ends` are each kept channel's least and largest value. With `spare_rare`, spikes that could be
    a source are taken for one.
    """
    size = len(observations.channels)
    if np.count_nonzero(observations.live) < max(6 * size, 64):
        return None
    glance = glance_at(observations)
    limits, glaring = saturation_limits(glance, ends), has_glaring(observations, extremes, glance)
    if not glaring and np.isinf(limits).all():
        return None

    samples, scale = observations.stretches(max(FIT_SAMPLES, 20 * size)), observations.scale
    if samples.shape[1] < covariance_of(observations).count:
        samples = np.hstack([samples, extremes.runs.reshape(size, -1)])
    middle = quantiles(glance.astype(float), 0.5).T
    # In a channel that is mostly at rest, a lone photon or spike is no defect.
    may_be_hot = (glance == middle).mean(axis=1) < 0.5
    ridge = RIDGE * np.var(samples / scale, axis=1) + 1e-200
    reach = 3 * quantiles(np.abs(glance - middle), 0.9).T
    mended = samples.clip(middle - reach, middle + reach)
    unsound = (mended != samples) | (samples <= limits[0]) | (samples >= limits[1])
    unsound, recurring = unsound.any(axis=0), False
    for done in range(1, ROUNDS + 1):
        law = _fit_law(mended, unsound, scale, ridge)
        mender = Mender(observations.channels, scale, law, limits, may_be_hot, np.zeros((size, 0)))
        mended, flags = mender.mend(samples)
        if done == ROUNDS or not flags.touched.any():
            break
        sources = _hot_sources(mender, samples, mended, flags.hot, spare_rare)
        strays = samples[:, flags.stray]
        company = _company(law.whiten @ (strays - law.centre) / scale)
        # One value in every channel is a stuck pixel or a filler, however often it recurs.
        company[np.ptp(strays, axis=0) == 0] = 0
        signal = np.asarray(flags.hot[sources].any(axis=0))
        # Two hot values in one sample lie near the larger one's axis.
        by_chance = (
            1 + (size < 5) + 2 * flags.hot.sum(axis=1).max() * flags.hot.sum() / samples.shape[1]
        )
        common = max(MOST_HOT * samples.shape[1], by_chance)
        signal[flags.stray] = company > (by_chance if spare_rare else common)
        recurring = bool((company > by_chance).any())
        mended[:, signal], may_be_hot = samples[:, signal], may_be_hot & ~sources
        if done > 1 and not signal.any() and np.array_equal(flags.touched, unsound):
            break
        unsound = flags.touched & ~signal
    found = Suspicion(mender, samples, flags, recurring or bool(flags.hot.any()))
    return found if flags.touched.any() and not _takes_everything(found) else None


def _takes_everything(found: Suspicion) -> bool:
    """If a channel is left empty, or unrelated ones with only noise, the spikes were the signal."""
    sound = found.samples[:, ~found.flags.touched]
    if not (sound != sound[:, :1]).any(axis=1).all():
        return True
    precision, affected = found.mender.law.precision, found.flags.hot.any(axis=1)
    sizes = np.sqrt(np.diag(precision))
    if not affected.any() or np.linalg.eigvalsh(precision / np.outer(sizes, sizes))[0] < UNRELATED:
        return False
    return bool(found.leaves_only_noise(np.eye(len(sizes))[affected]).any())


def _fit_law(mended: Array, unsound: Array, scale: float, ridge: Array) -> Law:
    columns = np.flatnonzero(~unsound)
    if len(columns) < max(10 * len(mended), len(unsound) // 4):
        columns = np.arange(len(unsound))
    centre = mended.take(columns, axis=1).mean(axis=1, keepdims=True)
    values = (mended - centre) / scale
    own, near = values.take(columns, axis=1), beside(values, columns)

    def moments(left: Array, right: Array) -> Array:
        return left @ right.T / left.shape[1]

    covariance, ridge = moments(own, own) + np.diag(ridge), np.diag(ridge)
    std = np.sqrt(np.diag(covariance))[:, None]
    whiten = matrix_power(covariance / std / std.T, -0.5) / std.T
    white = whiten @ own
    count = max(int(LOUDEST * len(columns)), 8)
    loud = white[:, np.argpartition(np.einsum("ij,ij->j", white, white), -count)[-count:]]
    tail = whiten.T @ np.linalg.solve(moments(loud, loud) + np.eye(len(own)), whiten)
    carry = np.linalg.solve(moments(near, near) + ridge, moments(near, own)).T
    news = own - carry @ near
    news_precision = np.linalg.inv(moments(news, news) + ridge)
    return Law(centre, std, whiten, whiten.T @ whiten, tail, carry, news_precision)


def _hot_sources(
    mender: Mender, samples: Array, mended: Array, hot: Array, spare_rare: bool
) -> Array:
    """The channels whose hot values are, or may be, the peaks of a source."""
    law, affected = mender.law, hot.any(axis=1)
    if spare_rare and affected.sum() == 1:
        return np.asarray(affected)
    sources = hot.mean(axis=1) > MOST_HOT
    for channel in np.flatnonzero(affected):
        # A source leaves a trace in the other channels, in proportion to its peak.
        peaks = (samples[channel] - mended[channel])[hot[channel], None]
        traces = law.whiten @ (mended[:, hot[channel]] - law.centre)
        lean = traces @ unit_columns(peaks)
        sources[channel] |= np.sum(lean**2) > 12 * np.mean(np.sum(traces**2, axis=0))
    return sources


def _company(white: Array) -> Array:
    """For each whitened sample, about how many of the others share its direction."""
    step = white.shape[1] // 256 + 1
    energy = np.vecdot(white.T, white.T)
    cosines = unit_columns(white).T @ unit_columns(white[:, ::step])
    smaller = np.minimum(energy[:, None], energy[::step])
    alike = ((1 - cosines**2) * smaller < slack(len(white), smaller)).sum(axis=1)
    alike[::step] -= 1  # itself
    return step * alike
