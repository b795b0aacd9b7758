"""The default: add the residual's peaks, refit all the targets together, prune, and repeat."""

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.fit import OUTSIDE, Fit, covariance, evaluate, refine
from bsslab.sar.patch import FINE, Patch, Points

ROUNDS, GAMBLES = 60, 12
TAIL_ERROR = 0.015
SMALL = 256  # pixels
# Shares of the threshold at which a peak gets a trial. Beside a target it takes less, since the
# target has moved to absorb most of whatever hides there.
TRIAL, TRIAL_BESIDE = 0.93, 0.65
NEAR = 2.5  # resolution cells
CROWDED = 0.08  # targets per cell


def solve(patch: Patch, kappa: float, start: Points, rounds: int = ROUNDS) -> tuple[Points, bool]:
    """The targets, and whether the search came to its end."""
    fit, tried = refine(patch, start), np.zeros((*patch.apparent.shape, 2))
    gamble = patch.data.size <= SMALL and patch.noise_std is None
    for _ in range(rounds):
        fit, matched, floor = _prune(patch, fit, kappa)
        new = _candidates(patch, fit.points, matched, floor, tried)
        ended = not len(new.amplitudes)
        if _demote_objects(patch, fit.points, matched, floor / kappa, ended):
            return solve(patch, kappa, Points(), rounds)
        if not ended:
            fit = _step_outside(patch, refine(patch, fit.points.join(new)))
        elif gamble and (better := _gamble(patch, fit, kappa)):
            fit, gamble = better, False
        else:
            return fit.points, True
    return _prune(patch, fit, kappa)[0].points, False


def _step_outside(patch: Patch, fit: Fit) -> Fit:
    """Try each target on the edge further out. Small steps cannot cross the zeros of its tail."""
    positions, last = fit.points.positions, np.array(patch.data.shape) - 1
    on_edge = ((positions < -0.1) | (positions > last + 0.1)) & (last > 0)
    for k, d in np.argwhere(on_edge):
        points, further = fit.points, np.arange(1.5, OUTSIDE)
        alone = patch.weighted(fit.residual + patch.image(own := points.take(np.array([k]))))
        places = np.repeat(own.positions, len(further), axis=0)
        places[:, d] = -further if positions[k, d] < 0 else last[d] + further
        (rows, _), (columns, _) = atoms = patch.atoms(places)
        energies = np.prod([a.energies(v) for a, (v, _) in zip(patch.axes, atoms, strict=True)], 0)
        products = np.vecdot(columns.T, rows.conj().T @ alone)
        best = np.argmax(np.abs(products) ** 2 / (energies + TINY))
        moved = Points(points.positions.copy(), points.amplitudes.copy())
        moved.positions[k], moved.amplitudes[k] = (
            places[best],
            products[best] / (energies[best] + TINY),
        )
        if (trial := evaluate(patch, moved)).cost < fit.cost:
            fit = refine(patch, trial.points)
    return fit


def _demote_objects(
    patch: Patch, points: Points, matched: Array, level: Array, ended: bool
) -> bool:
    """Take for clutter each object that needs very many targets. Say whether there was one.

    Speckle passes for an object when it holds a bright target.
    """
    demoted = False
    for index, area in enumerate(patch.areas if patch.noise_std is None else []):
        if area.is_object:
            count = patch.at(area.outline, points.positions).sum()
            density = count * np.prod(patch.cells) / area.outline.sum()
            stands_out = np.mean(np.abs(matched[::FINE, ::FINE] / level)[area.outline] ** 2) > 1.3
            if stands_out and density > (CROWDED if ended else 1.5 * CROWDED):
                patch.areas[index], demoted = area._replace(is_object=False), True
    return demoted


def _gamble(patch: Patch, fit: Fit, kappa: float) -> Fit | None:
    """In little data, targets pass for clutter. Take peaks on trust, and see if it collapses."""
    trial = fit
    for _ in range(GAMBLES):
        matched = patch.matched(trial.residual)
        found, _ = peaks(patch, matched, 0.45 * kappa * patch.level(matched))
        if not len(found.amplitudes) or len(trial.points.amplitudes) > patch.data.size / 6:
            break
        trial = refine(patch, trial.points.join(found.take(np.arange(1))), steps=4)
        added = len(trial.points.amplitudes) - len(fit.points.amplitudes)
        gain = np.log((fit.cost + TINY) / (trial.cost + TINY)) / added  # per target and pixel
        if gain * patch.data.size > 1.5 * kappa**2 and trial.cost < fit.cost / 2:
            return refine(patch, trial.points)
        if gain < max(0.5 / GAMBLES, 4 / patch.data.size):
            break
    return None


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
    near = patch.sidelobes(positions, sources, 2.0)
    # An error in the band's width leaves faint tails that run far along the row and the column.
    tails = sum(patch.sidelobes(positions, sources, widths) for widths in ([40, 2], [2, 40]))
    shares = np.maximum(patch.error * near, min(patch.error / 3, TAIL_ERROR) * tails)
    spill = np.linalg.norm(shares * np.abs(amplitudes), axis=1)
    return np.hypot(
        clutter, patch.norm * np.maximum(spill, patch.error * patch.brightness(positions))
    )


def _candidates(patch: Patch, points: Points, matched: Array, floor: Array, tried: Array) -> Points:
    found, heights = peaks(patch, matched, 0.85 * TRIAL_BESIDE * floor)
    gaps = _gaps(patch, found.positions, points.positions).min(axis=1, initial=np.inf)
    needed = thresholds(patch, points, found.positions, floor)
    beside = (gaps < 1.6).astype(int)
    needed = needed * np.where(beside, TRIAL_BESIDE, TRIAL)
    scores = heights / needed
    # A place gets another trial when its case has grown stronger, or a target has come beside it.
    before = np.choose(beside, patch.at(tried, found.positions, FINE).T)
    worthy = np.flatnonzero(scores > np.maximum(1, 1.2 * before))[:300]
    places = found.positions[worthy]
    # Whatever could be a sidelobe of a taller peak waits until that one has been subtracted.
    # What a target leaves of a close pair has the strongest sidelobes of all.
    widths = np.where(gaps[worthy] < NEAR, 3.0, 1.0)[:, None]
    spill = np.tril(patch.sidelobes(places, places, widths), -1) * heights[worthy]
    crowded = np.tril(_gaps(patch, places, places) < NEAR, -1).any(axis=1)
    clear = heights[worthy] - spill.max(axis=1, initial=0) > 0.7 * needed[worthy]
    chosen = worthy[clear & ~crowded]
    for k in chosen:
        row, column = np.rint(FINE * found.positions[k]).astype(int)
        tried[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2, beside[k]] = scores[k]
    return found.take(chosen)


def _prune(patch: Patch, fit: Fit, kappa: float) -> tuple[Fit, Array, Array]:
    """Drop each target without which the rest fit nearly as well: a likelihood-ratio test."""
    proven: set[bytes] = set()  # targets that have passed the refit, with their neighbours
    while True:
        matched = patch.matched(fit.residual)
        points, count = fit.points, len(fit.points.amplitudes)
        # Each target takes some clutter with it. That must not lower the floor for the next.
        left = 1 - 3 * count * np.prod(patch.cells) / patch.data.size * (patch.noise_std is None)
        floor = kappa / max(left, 0.1) ** 0.5 * patch.level(matched)
        if not count:
            return fit, matched, floor
        needed = thresholds(patch, points, points.positions, floor) ** 2
        margins = _wald(fit) / needed
        near = _gaps(patch, points.positions, points.positions) < NEAR
        kept, settled = np.ones(count, bool), np.zeros(count, bool)
        positions, amplitudes = (values.copy() for values in points)
        for k in sorted(np.flatnonzero(margins < 1), key=lambda k: abs(amplitudes[k])):
            if settled[near[k]].any():
                continue
            # Wald's test is too harsh on close pairs, so refit the neighbours and see.
            rest = np.flatnonzero(near[k] & (np.arange(count) != k))
            if abs(amplitudes[k]) ** 2 * fit.hessian[k, k] >= needed[k]:
                group = np.rint(2 * points.positions[[k, *rest]]).tobytes()
                if group in proven:
                    continue
                alone = fit.residual + patch.image(points.take(near[k]))
                without = refine(patch, points.take(rest), alone, 8, enough=0.03 * needed[k])
                if without.cost - fit.cost >= needed[k]:
                    proven.add(group)
                    continue
                positions[rest], amplitudes[rest] = without.points
            kept[k], settled[near[k]] = False, True
        if kept.all():
            return fit, matched, floor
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
