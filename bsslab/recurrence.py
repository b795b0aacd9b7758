"""Do a pair's axes recur from one part of the data to the next?

Where coefficients come in groups they are not independent. One loud place, such as a drift or an
image's seam, can then show axes that Gaussian sources do not have, but the other parts disagree.
"""

from functools import partial

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.local import local_energy, sum_neighbours
from bsslab.problem import Problem
from bsslab.transforms import Identity

PARTS = 16
SIGNIFICANT, ENOUGH_CREDIT = 3.3, 2.3  # standard errors
MODEL_ERROR = 0.02  # of the terms' size: an error in the noise's level does not average out
ABOVE_NOISE = 8  # a place with this many times the noise's energy gets half a say
NEIGHBOURS_SAY = 0.1
MOST_BALANCINGS, BALANCED = 12, 1.05  # and a ratio of powers


def chance_pairs(problem: Problem, unmixing: Array, noise: Array, credit: Array) -> Array:
    """The pairs whose axes may be chance, a row each.

    `credit` is what the solver's own fit says for each pair, counted in standard errors.
    """
    pairs = np.argwhere(np.triu(credit < ENOUGH_CREDIT, 1))
    if not len(pairs) or not problem.clustered:
        return pairs[:0]
    needed = SIGNIFICANT - credit[*pairs.T]
    evidence = _evidence(_part_sums(unmixing, noise, pairs, problem))
    # Only what a sample leaves in doubt is worth a pass over all the data.
    if problem.pooled is not None and (doubtful := evidence < needed + 1).any():
        sums = problem.pooled(partial(_part_sums, unmixing, noise, pairs[doubtful]))
        evidence[doubtful] = _evidence(sums)
    return np.asarray(pairs[evidence < needed])


def _evidence(sums: Array) -> Array:
    """In standard errors: from the scatter of the parts, but at least that of the terms."""
    counts, totals, (squares, sizes) = sums[0, :-2].real, sums[1:, :-2], sums[1:, -2:].real.T
    total, filled = totals.sum(axis=1), np.count_nonzero(counts)
    scatter = np.sum(np.abs(totals - np.outer(total, counts / counts.sum())) ** 2, axis=1)
    error = np.sqrt(np.maximum(scatter * filled / max(filled - 1, 1), squares) / 2)
    return np.asarray(np.abs(total.real) / np.maximum(error, MODEL_ERROR * sizes + TINY))


def _part_sums(unmixing: Array, noise: Array, pairs: Array, problem: Problem) -> Array:
    """A row of the parts' sizes. Then per pair: its terms t summed by part, Σ|t|² and Σ|t|."""
    variances = np.vecdot(unmixing @ problem.covariance, unmixing)
    unmixing = unmixing / np.sqrt(variances + TINY)[:, None]
    covariance = unmixing @ problem.noise_covariance(noise) @ unmixing.T
    if isinstance(problem.transform, Identity):
        # The local energy of smooth samples is their own, and would hide a flat source's edges.
        values = unmixing.astype(problem.coefficients.dtype) @ problem.coefficients
        local = np.ones_like(values)
    else:
        values, local, _ = local_energy(problem, unmixing)
    values, local = (rows.compress(problem.used, axis=1) for rows in (values, local))
    per_part = partial(np.bincount, _parts(problem)[problem.used], minlength=PARTS)
    sums = [np.append(per_part(), [0, 0])]
    for pair in pairs:
        terms = _fourfold(values[pair], local[pair], covariance[np.ix_(pair, pair)])
        totals = per_part(terms.real) + 1j * per_part(terms.imag)
        sums.append(np.append(totals, [np.vdot(terms, terms), np.abs(terms).sum()]))
    return np.array(sums)


def _fourfold(values: Array, local: Array, noise: Array) -> Array:
    """Terms of argument 4θ, with the noise's bias taken away and about equal say for all places."""
    gains, squares = np.ones(2, values.dtype), values * values
    # Equal variances may rest on a few loud coefficients, so balance the weighted ones.
    for balancings_left in reversed(range(MOST_BALANCINGS)):
        scaled = noise * np.sqrt(np.outer(gains, gains))
        weight = 1 / (gains @ local + float(ABOVE_NOISE * np.linalg.eigvalsh(scaled)[1] + 1e-6))
        power = np.abs(squares @ weight - np.diag(noise) * weight.sum()) * gains + TINY
        if power.max() < BALANCED * power.min() or not balancings_left:
            break
        gains = (gains * power.mean() / power.clip(power.max() / 20)).astype(values.dtype)
    first, second = np.sqrt(gains)[:, None] * values
    square = (first + 1j * second) ** 2
    bias = complex(scaled[0, 0] - scaled[1, 1], 2 * scaled[0, 1])
    doubled = (square - bias) * weight
    # Gaussian sources with unlike spectra show their axes mostly in that neighbours agree.
    around = sum_neighbours(doubled[None], [1, 3, 9])[0] - doubled
    alone = ((square - 6 * bias) * square + 3 * bias**2) * weight**2
    return np.asarray(alone + NEIGHBOURS_SAY * doubled * around)


def _parts(problem: Problem) -> Array:
    """The run of samples that each coefficient describes. Long frames are cut by frequency too."""
    transform, size = problem.transform, len(problem.observations.valid)
    if len(transform.bands) == 1:
        return np.arange(len(problem.used)) * PARTS // len(problem.used)
    return (transform.spread(np.arange(size) / size) * PARTS).astype(int)
