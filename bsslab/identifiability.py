"""Can two sources be told apart? Only if turning the pair changes its distribution."""

from functools import partial
from itertools import combinations, compress

import numpy as np

from bsslab.arrays import TINY, Array, gram, unit_columns
from bsslab.covariance import noise_edge
from bsslab.problem import Problem
from bsslab.sparse.axes import doubled_angles
from bsslab.structure import is_structured

SIGNIFICANT = 4.0  # standard errors
QUICK_LOOK = 1024  # the coarsest, least noisy coefficients: enough to clear most pairs
ONE_CHANNEL = 0.99  # an entry of a unit column
LAG = 4  # far enough that coefficients are uncorrelated, near enough to share their variance


def ambiguous_pairs(problem: Problem, unmixing: Array) -> list[tuple[int, int]]:
    """The pairs of sources whose joint scatter shows no preferred axes."""
    pairs = list(combinations(range(len(unmixing)), 2))
    # A solver picks the least Gaussian of all directions, which flatters many sources more.
    needed = SIGNIFICANT + 0.15 * (len(unmixing) - 2)
    used = np.flatnonzero(problem.used)
    for columns in (used[-QUICK_LOOK:], used):
        if pairs:
            sources = unmixing @ problem.coefficients.take(columns, axis=1)
            size = 1 + 2**14 // len(columns)  # pairs at once
            groups = (pairs[start : start + size] for start in range(0, len(pairs), size))
            evidence = np.concatenate([axis_evidence(sources[np.array(g)]) for g in groups])
            pairs = list(compress(pairs, evidence < needed))
    if pairs and problem.pooled is not None:  # all the data may show what a sample cannot
        totals = problem.pooled(partial(_pair_sums, unmixing, pairs))
        pairs = [pair for pair, sums in zip(pairs, totals, strict=True) if _evidence(sums) < needed]
    return pairs


def noise_only(problem: Problem, unmixing: Array, noise: Array) -> Array:
    """The sources whose variance the noise alone explains."""
    live = problem.observations.live
    samples = problem.samples if live.all() else problem.samples[:, live]
    variance = np.vecdot(unmixing @ gram(samples, samples), unmixing) / live.sum()
    from_noise = np.vecdot(unmixing @ problem.noise_covariance(noise), unmixing)
    margin = 2.1 if problem.subspace.noise is None else 1.05  # a level from the sources errs low
    empty = variance < margin * noise_edge(len(noise), live.sum()) * from_noise
    if len(noise) > len(unmixing):  # a spare source can take up one channel's noise
        columns = unit_columns(problem.subspace.basis @ np.linalg.pinv(unmixing))
        for index in np.flatnonzero(np.abs(columns).max(axis=0) > ONE_CHANNEL):
            empty[index] |= not is_structured(unmixing[index] @ samples)
    return np.flatnonzero(empty)


def axis_evidence(pair: Array) -> Array:
    """Evidence, in standard errors, that two rows have axes. It is blind to how they are mixed.

    With θ the angle of a whitened sample, non-Gaussian sources favour some 4θ. If they differ in
    shape, small samples favour some 2θ. If their variances change in different ways, 2θ persists
    from one sample to the next. Leading axes are a batch.
    """
    return _evidence(_axis_sums(pair))


def _pair_sums(unmixing: Array, pairs: list[tuple[int, int]], block: Problem) -> Array:
    sources = unmixing @ block.coefficients[:, block.used]
    return np.array([_axis_sums(sources[list(pair)]) for pair in pairs])


def _axis_sums(pair: Array) -> Array:
    """For each kind of evidence, a sum of complex terms and its variance with random phases."""
    first, second = pair[..., 0, :], pair[..., 1, :]
    first = first / _rms(first)
    second = second - first * np.mean(first * second, axis=-1, keepdims=True)
    white = np.stack([first, second / _rms(second)], dtype=np.float32)
    doubled = doubled_angles(white)
    persistence = doubled[..., LAG:] * doubled[..., :-LAG].conj()
    whole = (white[0] + 1j * white[1]) ** 2  # whitening has made its sum zero
    share = np.vecdot(whole, doubled).real / (np.vecdot(whole, whole).real + TINY)
    kinds = (doubled**2, doubled - whole * share[..., None], persistence)
    return np.array([(terms.sum(axis=-1), np.vecdot(terms, terms) / 2) for terms in kinds], complex)


def _rms(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)[..., None] / rows.shape[-1]) + TINY)


def _evidence(sums: Array) -> Array:
    fourfold, twofold, persistence = sums[:, 0] / np.sqrt(sums[:, 1].real + TINY)
    return np.max([abs(fourfold), abs(twofold), persistence.real], axis=0)
