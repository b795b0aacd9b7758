"""Find hot and saturated values, and replace them by what their surroundings predict.

A source shows in several channels at once. A hot value shows in one, so it is far from what the
other channels and its two neighbours predict, while they are ordinary. Saturated values pile up on
a channel's largest. Either kind would pass for further sources, and bend the true ones.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, strips
from bsslab.observations import Observations

GLARING, HOT = 100, 50  # squared surprise, over that of the other channels: to look, and to replace
MOST_HOT, MOST_SATURATED = 0.02, 0.2  # shares of a channel; beyond them it is no rare defect
UNRELATED = 0.8  # the least eigenvalue of the channels' partial correlations
FIT_SAMPLES = 20_000
ROUNDS = 5


class Repair(NamedTuple):
    observations: Observations
    hot_channels: Array  # among the channels that were kept
    precision: Array  # of the repaired data

    def hides_a_source(self, mixing: Array) -> bool:
        """Whether a column lies so near a channel's own axis that its peaks would pass for hot."""
        own, others = _surprise(self.precision, mixing[self.observations.channels])
        return bool((own > HOT * others)[self.hot_channels].any())


def find_repair(observations: Observations) -> Repair | None:
    """None if a quick look finds nothing to repair."""
    channels, live = observations.channels, observations.live
    if live.sum() < 20 * len(channels):
        return None
    stride = int(live.sum()) // 2048 | 1
    glance = observations.original[:, ::stride][channels]
    if not live.all():
        glance = observations.original.take(np.flatnonzero(live)[::stride], axis=1)[channels]
    saturated = _saturated(observations, glance)
    # A lone photon in a dark channel is no defect.
    may_be_hot = (glance == glance.min(axis=1, keepdims=True)).mean(axis=1) < 0.5
    look_for_hot = (_has_glaring_extreme(observations) & may_be_hot).any()
    if saturated is None and not look_for_hot:
        return None

    precise = np.result_type(observations.original, np.float32)
    rows = observations.original[channels].astype(precise, copy=False)
    rows[:, ~observations.valid] = observations.mean[channels, None]
    clipped = np.zeros(rows.shape, np.int8) if saturated is None else saturated
    hot = np.zeros(rows.shape, bool)
    for _ in range(ROUNDS):
        precision = _improve(rows, live, clipped, hot, may_be_hot & look_for_hot, observations)
    if hot.sum(axis=1).max() > MOST_HOT * live.sum() or not (hot.any() or clipped.any()):
        return None
    sizes = np.sqrt(np.diag(precision))
    if hot.any() and np.linalg.eigvalsh(precision / np.outer(sizes, sizes))[0] > UNRELATED:
        return None  # the channels have nothing left in common, so the spikes were the signal

    original = rows
    if len(channels) < len(observations.original):
        original = observations.original.astype(precise)
        original[channels] = rows
    mean = observations.mean.copy()
    mean[channels] = rows.mean(axis=1, dtype=float, where=observations.valid)
    notes = [
        f"{count} {kind} values were replaced by what the other channels predict. The difference "
        "is in the residual. To keep them, pass repair=False."
        for kind, count in (("hot", hot.sum()), ("saturated", np.count_nonzero(clipped)))
        if count
    ]
    repaired = replace(
        observations, original=original, mean=mean, scale=float(np.ptp(rows, axis=1).max()),
        notes=(*observations.notes, *notes), unrepaired=observations.original,
        doubtful=np.count_nonzero(clipped, axis=0) > 1,
    )  # fmt: skip
    return Repair(repaired, np.asarray(hot.any(axis=1)), precision)


def _improve(
    rows: Array, live: Array, clipped: Array, hot: Array, may_be_hot: Array, given: Observations
) -> Array:
    """One round, in place: fit the predictor, flag more hot values, and replace all the flagged.

    It returns the precision of the channels.
    """
    size, count = rows.shape
    mean = rows.mean(axis=1, dtype=float)[:, None]

    def with_neighbours(columns: Array) -> tuple[Array, Array]:
        before, after = np.abs(columns - 1), count - 1 - np.abs(count - 2 - columns)
        beside = (rows[:, before].astype(float) + rows[:, after]) / 2
        return (rows[:, columns] - mean) / given.scale, (beside - mean) / given.scale

    sound = live & ~clipped.any(axis=0) & ~hot.any(axis=0)
    columns = np.flatnonzero(sound if sound.sum() > 10 * size else live)
    own, beside = with_neighbours(columns[:: len(columns) // FIT_SAMPLES | 1])
    centres = own.mean(axis=1, keepdims=True), beside.mean(axis=1, keepdims=True)
    own, beside = own - centres[0], beside - centres[1]
    weights = own @ beside.T @ _inverse(beside @ beside.T)
    precision, plain = _inverse(np.cov(own - weights @ beside)), _inverse(np.cov(own))

    for strip in strips(size, count):
        columns = np.arange(count)[strip]
        own, beside = with_neighbours(columns)
        news = own - centres[0] - weights @ (beside - centres[1])
        if may_be_hot.any():
            surprise, others = _surprise(precision, news)
            # A hot value also spoils the prediction of its neighbours, by half as much.
            edged = np.pad(surprise, [(0, 0), (1, 1)])
            peak = (surprise >= edged[:, :-2]) & (surprise >= edged[:, 2:])
            flagged = peak & (surprise > HOT * np.maximum(others, 1)) & (clipped[:, strip] == 0)
            surprise, others = _surprise(plain, own - centres[0])
            flagged &= surprise > HOT * np.maximum(others, 1)
            hot[:, strip] |= flagged & may_be_hot[:, None] & live[strip]
        unknown = hot[:, strip] | (clipped[:, strip] != 0)
        totals = unknown.sum(axis=0)
        for total in np.unique(totals[totals > 0]):
            chosen = np.flatnonzero(totals == total)
            which = np.nonzero(unknown[:, chosen].T)[1].reshape(-1, total)
            pull = np.take_along_axis(news[:, chosen].T @ precision, which, axis=1)
            blocks = precision[which[..., None], which[:, None]]
            places = which, columns[chosen, None]
            guess = rows[places] - given.scale * np.linalg.solve(blocks, pull[..., None])[..., 0]
            limit = given.original[given.channels[which], places[1]]
            rows[places] = np.where(clipped[places] * (guess - limit) < 0, limit, guess)
    return plain


def _surprise(precision: Array, samples: Array) -> tuple[Array, Array]:
    """Each value's squared z-score given the other channels, and the mean for those others."""
    pull = precision @ samples
    own = pull**2 / np.diag(precision)[:, None]
    return own, ((pull * samples).sum(axis=0) - own) / (len(samples) - 1)


def _has_glaring_extreme(observations: Observations) -> Array:
    """Per channel, whether its largest or least value is hot."""
    rows, channels, valid = observations.original, observations.channels, observations.valid
    kept = np.arange(len(valid)) if valid.all() else np.flatnonzero(valid)
    lines = (rows[k] if len(kept) == len(valid) else rows[k, kept] for k in channels)
    columns = kept[[index for line in lines for index in (line.argmin(), line.argmax())]]
    samples = (rows[:, columns][channels] - observations.mean[channels, None]) / observations.scale
    own, others = _surprise(_inverse(observations.covariance), samples)
    return np.asarray((own > GLARING * np.maximum(others, 1)).any(axis=1))


def _saturated(observations: Observations, glance: Array) -> Array | None:
    """1 at a channel's upper limit, −1 at its lower one, and else 0; None if there is neither."""
    found = None
    for sign, limits in ((1, glance.max(axis=1)), (-1, glance.min(axis=1))):
        piled = (glance == limits[:, None]).sum(axis=1)
        # A floor at zero or above is darkness, which the mixture itself can explain.
        candidates = (piled >= 4) & (piled < MOST_SATURATED * glance.shape[1])
        for index in np.flatnonzero(candidates & ((sign > 0) | (limits < 0))):
            levels, counts = np.unique(sign * glance[index].astype(float), return_counts=True)
            row = observations.original[observations.channels[index]]
            beyond = (row > limits[index] if sign > 0 else row < limits[index]) & observations.live
            if len(levels) > 16 and counts[-1] > 3 * counts[-9:-1].max() and not beyond.any():
                if found is None:
                    found = np.zeros((len(glance), len(row)), np.int8)
                found[index, (row == limits[index]) & observations.live] = sign
    return found


def _inverse(covariance: Array) -> Array:
    """Data with no noise has a singular one."""
    return np.linalg.inv(covariance + np.diag(1e-10 * np.diag(covariance) + 1e-200))
