"""Flag defects, and replace them by what their surroundings predict.

A source shows in several channels at once. A *hot* value shows in one, so it is far from what the
other channels and its two neighbours predict, while they are ordinary. A *stray* sample is off in
several channels, far beyond the loudest sound ones. *Saturated* values sit on a channel's limit.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, strips, unit_columns
from bsslab.observations import Observations

HOT = 50  # squared surprise, over that of the other channels
STRAY = 100  # squared distance, in units of the loudest sound samples
LARGE_STEP = 4  # mean squared z-score: a stray that is smaller harms nothing
INSIDE = 0.4  # of the share that a random direction has outside the span of the sources
MOST_PER_SAMPLE = 12  # hot values
PASSES = 3  # neighbours may be defects too
KINDS = ("hot values", "stray samples", "saturated values")


class Law(NamedTuple):
    """What sound samples are like. All but `centre` are for samples less `centre`."""

    centre: Array
    std: Array
    whiten: Array
    precision: Array
    tail: Array  # the precision of the loudest samples
    carry: Array  # predicts a sample from the mean of its neighbours
    news: Array  # the precision of what that leaves


class Flags(NamedTuple):
    hot: Array  # channels × samples
    stray: Array  # per sample
    clipped: Array  # channels × samples: 1 at the upper limit, and −1 at the lower

    @property
    def counts(self) -> Array:
        return np.array([np.count_nonzero(kind) for kind in self])

    @property
    def touched(self) -> Array:
        return np.asarray(self.hot.any(axis=0) | self.stray | self.clipped.any(axis=0))


class Mender(NamedTuple):
    """It is fitted on some samples, and then mends any. Its rows are the kept channels."""

    channels: Array
    scale: float
    law: Law
    limits: Array  # 2 × channels × 1: lower and upper, infinite if not saturated
    may_be_hot: Array  # per channel
    spared: Array  # channels × k: directions of sources, along which nothing is a stray

    def __call__(self, given: Observations) -> Observations:
        rows, doubtful, counts = self.rows(given)
        return given.mended(rows, doubtful, notes(counts))

    def rows(self, given: Observations) -> tuple[Array, Array, Array]:
        """`original` mended, the samples that stay in doubt, and the defects of each kind."""
        live, counts, original = given.live, np.zeros(len(KINDS), int), given.original
        doubtful = np.zeros(len(live), bool)
        # A guess has other noise than the data. Smooth sources show best where they are quiet, so
        # that misleads; independent ones show best in their peaks, which cannot be spared.
        trusted = 0 if np.trace(self.law.carry) > 0.5 else 1
        for strip in strips(*original.shape):
            columns = strip.start + np.flatnonzero(live[strip])
            rows = given.original[self.channels, strip].compress(live[strip], axis=1)
            mended, flags = self.mend(rows) if len(columns) > 1 else (rows, None)
            if flags is None or not (touched := flags.touched).any():
                continue
            if original is given.original:
                original = original.astype(np.result_type(original, np.float32))
            original[np.ix_(self.channels, columns[touched])] = mended[:, touched]
            doubtful[columns] = np.count_nonzero(flags.clipped, axis=0) > trusted
            counts += flags.counts
        return original, doubtful, counts

    def mend(self, rows: Array) -> tuple[Array, Flags]:
        """Consecutive samples with their defects replaced, in float64."""
        law, (low, high) = self.law, self.limits
        clipped = (rows >= high).astype(np.int8) - (rows <= low)
        given = np.subtract(rows, law.centre, dtype=float) / self.scale
        values, hot, stray = self._flag(given, ~clipped.any(axis=0))
        flags = Flags(hot, stray, clipped)
        touched = np.flatnonzero(flags.touched)
        unknown = (hot | stray | (clipped != 0))[:, touched]
        for _ in range(PASSES if len(touched) else 0):
            expected = law.carry @ beside(values, touched)
            guess = expected + _impute(values[:, touched] - expected, unknown, law.news)
            limit = given[:, touched]
            values[:, touched] = np.where(clipped[:, touched] * (guess - limit) < 0, limit, guess)
        mended = rows.astype(float)
        mended[:, touched] = np.where(
            unknown, law.centre + self.scale * values[:, touched], mended[:, touched]
        )
        return mended, flags

    def sparing(self, mixing: Array) -> "Mender":
        """One that leaves the peaks of these sources alone, even if they fill a single channel."""
        columns = mixing[self.channels]
        own, others = surprise(self.law.precision, columns)
        hidden = (own > HOT * others).any(axis=1)
        return self._replace(may_be_hot=self.may_be_hot & ~hidden, spared=columns)

    def _flag(self, given: Array, eligible: Array) -> tuple[Array, Array, Array]:
        """Roughly mended values, which of them were hot, and the stray samples."""
        law, size, values = self.law, len(given), given.copy()
        hot, stray = np.zeros(given.shape, bool), np.zeros(given.shape[1], bool)
        white = law.whiten @ given
        energy = np.einsum("ij,ij->j", white, white)
        suspects = left = np.flatnonzero(eligible & (energy > HOT + size))
        for _ in range(MOST_PER_SAMPLE):
            own, others = surprise(law.precision, values[:, left])
            worst = (own * self.may_be_hot[:, None]).argmax(axis=0), np.arange(len(left))
            found = self.may_be_hot[worst[0]] & (own > HOT * np.maximum(others, 1))[worst]
            # Where two sparse sources meet, all channels but one can cancel by chance.
            found &= surprise(law.tail, values[:, left])[0][worst] > HOT / 5
            own, others = surprise(law.news, values[:, left] - law.carry @ beside(values, left))
            found &= (own > HOT * np.maximum(others, 1))[worst]
            if not found.any():
                break
            left = left[found]
            hot[worst[0][found], left] = True
            values[:, left] = _impute(values[:, left], hot[:, left], law.precision)

        far = np.vecdot(values[:, suspects].T @ law.tail, values[:, suspects].T) > STRAY + 3 * size
        far &= ((values[:, suspects] / law.std) ** 2).mean(axis=0) > LARGE_STEP
        suspects = suspects[far]
        stray[suspects[~self._is_signal(white, suspects)]] = True
        values[:, stray], hot[:, stray] = 0, False
        return values, hot, stray

    def _is_signal(self, white: Array, columns: Array) -> Array:
        """Whether these samples are made of the sources, or lie in a run of three like ones."""
        own = white[:, columns]
        energy = (own**2).sum(axis=0)
        sides = np.abs(columns + np.array([[-2], [-1], [1], [2]])) % white.shape[1]
        near = white[:, sides]
        overlap = (near * own[:, None]).sum(axis=0)
        alike = (overlap > 0.2 * energy) & (overlap**2 > 0.8 * energy * (near**2).sum(axis=0))
        axes = unit_columns(self.law.whiten @ self.spared)
        off_axis = energy - ((axes.T @ own) ** 2).max(axis=0, initial=0)
        # Whitening lifts the directions that hold only noise, so that a defect lies mostly in them.
        outside = energy - ((np.linalg.qr(axes)[0].T @ own) ** 2).sum(axis=0)
        room = 1 - axes.shape[1] / len(axes)
        mixed = (outside < INSIDE * room * energy) & (room > 0)
        return (alike[:-1] & alike[1:]).any(axis=0) | (off_axis < slack(len(own), energy)) | mixed


def slack(channels: int, energy: Array) -> Array:
    """How much of a whitened sample's energy may lie off the axis of the source that made it."""
    return 2 * channels + 10 + energy / 100


def beside(values: Array, columns: Array) -> Array:
    """The mean of each sample's two neighbours."""
    last = values.shape[1] - 1
    before, after = np.abs(columns - 1), last - np.abs(last - 1 - columns)
    return (values.take(before, axis=1) + values.take(after, axis=1)) / 2


def surprise(precision: Array, samples: Array) -> tuple[Array, Array]:
    """Each value's squared z-score given the other channels, and the mean for those others."""
    pull = precision @ samples
    own = pull**2 / np.diag(precision)[:, None]
    return own, ((pull * samples).sum(axis=0) - own) / (len(samples) - 1)


def notes(counts: Array) -> list[str]:
    return [
        f"{count} {subject} were replaced by what their surroundings predict. The difference is in "
        "the residual. To keep them, pass repair=False."
        for subject, count in zip(KINDS, counts, strict=True)
        if count
    ]


def _impute(samples: Array, unknown: Array, precision: Array) -> Array:
    """Each unknown value becomes its Gaussian mean, given the rest of its sample."""
    samples, totals = np.where(unknown, 0, samples), unknown.sum(axis=0)
    for total in np.unique(totals[totals < len(samples)]):
        chosen = np.flatnonzero(totals == total)
        which = np.nonzero(unknown[:, chosen].T)[1].reshape(-1, total)
        pull = np.take_along_axis(samples[:, chosen].T @ precision, which, axis=1)
        blocks = precision[which[..., None], which[:, None]]
        samples[which, chosen[:, None]] = -np.linalg.solve(blocks, pull[..., None])[..., 0]
    return samples
