"""The default: add the residual's peaks, refit all the targets together, prune, and repeat."""

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.fit import Fit, covariance, refine
from bsslab.sar.patch import FINE, Patch, Points

ROUNDS = 60
# Shares of the threshold at which a peak gets a trial. Beside a target it takes less, since the
# target has moved to absorb most of whatever hides there.
TRIAL, TRIAL_BESIDE = 0.93, 0.65
NEAR = 2.5  # resolution cells


def solve(patch: Patch, kappa: float, start: Points) -> tuple[Points, bool]:
    """The targets, and whether the search came to its end."""
    fit, tried = refine(patch, start), np.zeros(patch.apparent.shape)
    for _ in range(ROUNDS):
        fit, matched, level = _prune(patch, fit, kappa)
        new = _candidates(patch, fit.points, matched, kappa * level, tried)
        if not len(new.amplitudes):
            return fit.points, True
        fit = refine(patch, fit.points.join(new))
    return _prune(patch, fit, kappa)[0].points, False


def peaks(patch: Patch, matched: Array, floor: Array) -> tuple[Points, Array]:
    """The local maxima above a map of floors, tallest first, and their heights.

    A parabola through the logarithms places each between the points of the search grid.
    """
    size = np.pad(np.abs(matched), 1)
    index = np.transpose(np.divmod(np.flatnonzero(size > floor.min()), size.shape[1]))
    index = index[size[tuple(index.T)] > patch.at(floor, (index - 1) / FINE)]
    steps = np.arange(-1, 2)
    around = size[index[:, 0, None, None] + steps[:, None], index[:, 1, None, None] + steps]
    tops = around[:, 1, 1] >= around.max(axis=(1, 2), initial=0)
    index, around = index[tops] - 1, around[tops].astype(float)
    before, top, after = np.log(np.stack([around[:, :, 1].T, around[:, 1].T], axis=-1) + TINY)
    inside = (index > 0) & (index < np.array(matched.shape) - 1)
    shifts = inside * (after - before) / (2 * (2 * top - before - after) + TINY)
    lift = np.exp((shifts * (after - before) / 4).sum(axis=1).clip(0, 0.25))
    values = matched[tuple(index.T)] * lift
    order = np.argsort(-np.abs(values), kind="stable")
    return Points((index + shifts) / FINE, values / patch.norm).take(order), np.abs(values[order])


def thresholds(patch: Patch, points: Points, positions: Array, floor: Array) -> Array:
    """What a target must exceed: the clutter, and what a wrong PSF leaves of its neighbours."""
    clutter = patch.at(floor, positions)
    if not patch.error:
        return clutter
    sources, amplitudes = points.join(patch.others)
    spill = np.linalg.norm(patch.sidelobes(positions, sources, 2.0) * np.abs(amplitudes), axis=1)
    return np.hypot(
        clutter, patch.error * patch.norm * np.maximum(spill, patch.brightness(positions))
    )


def _candidates(patch: Patch, points: Points, matched: Array, floor: Array, tried: Array) -> Points:
    found, heights = peaks(patch, matched, 0.85 * TRIAL_BESIDE * floor)
    gaps = _gaps(patch, found.positions, points.positions).min(axis=1, initial=np.inf)
    needed = thresholds(patch, points, found.positions, floor)
    needed = needed * np.where(gaps < 1.6, TRIAL_BESIDE, TRIAL)
    scores = heights / needed
    # A place that failed gets another trial only when its case has grown stronger.
    worthy = np.flatnonzero(scores > np.maximum(1, 1.2 * patch.at(tried, found.positions, FINE)))
    worthy = worthy[:300]
    places = found.positions[worthy]
    # Whatever could be a sidelobe of a taller peak waits until that one has been subtracted.
    spill = np.tril(patch.sidelobes(places, places, 0.4), -1) * heights[worthy]
    crowded = np.tril(_gaps(patch, places, places) < NEAR, -1).any(axis=1)
    clear = heights[worthy] - 1.5 * spill.max(axis=1, initial=0) > 0.7 * needed[worthy]
    chosen = worthy[clear & ~crowded]
    for place, score in zip(found.positions[chosen], scores[chosen], strict=True):
        row, column = np.rint(FINE * place).astype(int)
        tried[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = score
    return found.take(chosen)


def _prune(patch: Patch, fit: Fit, kappa: float) -> tuple[Fit, Array, Array]:
    """Drop each target without which the rest fit nearly as well: a likelihood-ratio test."""
    while True:
        matched = patch.matched(fit.residual)
        level = patch.level(matched)
        points, count = fit.points, len(fit.points.amplitudes)
        if not count:
            return fit, matched, level
        needed = thresholds(patch, points, points.positions, kappa * level) ** 2
        margins = _wald(fit) / needed
        near = _gaps(patch, points.positions, points.positions) < NEAR
        kept, settled = np.ones(count, bool), np.zeros(count, bool)
        positions, amplitudes = (values.copy() for values in points)
        for k in sorted(np.flatnonzero(margins < 1), key=lambda k: abs(amplitudes[k])):
            if settled[near[k]].any():
                continue
            # Wald's test is too harsh on close pairs, so refit the neighbours and see.
            rest = np.flatnonzero(near[k] & (np.arange(count) != k))
            alone = fit.residual + patch.image(points.take(near[k]))
            without = refine(patch, points.take(rest), alone, steps=10)
            if without.cost - fit.cost < needed[k]:
                kept[k], settled[near[k]] = False, True
                positions[rest], amplitudes[rest] = without.points
        if kept.all():
            return fit, matched, level
        fit = refine(patch, Points(positions, amplitudes).take(kept))


def _wald(fit: Fit) -> Array:
    """About how much the cost would rise if each amplitude were 0 and all else were refitted."""
    amplitudes = fit.points.amplitudes
    pairs = np.arange(2 * len(amplitudes)).reshape(2, -1).T
    blocks = covariance(fit)[pairs[:, :, None], pairs[:, None]] + TINY * np.eye(2)
    parts = np.stack([amplitudes.real, amplitudes.imag], axis=1)
    return np.vecdot(parts, np.linalg.solve(blocks, parts[..., None])[..., 0]) / 2


def _gaps(patch: Patch, positions: Array, others: Array) -> Array:
    return np.linalg.norm((positions[:, None] - others) * patch.bands, axis=-1)
