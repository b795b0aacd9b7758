"""Do the sources light up together? Sparsity alone then gives a biased mixing."""

from functools import partial
from itertools import combinations, compress

import numpy as np

from bsslab.arrays import TINY, Array, gram
from bsslab.local import local_energy
from bsslab.problem import Problem

WORTH_A_LOOK = 0.065  # a correlation over a whole band
MOST_PAIRS = 16
TILE = 256  # samples
# The rms correlation within a tile. Unrelated photos reach 0.16, and maps of one object exceed 0.2.
BIASED = 0.18
SIGNIFICANT = 8.0  # standard errors, were the coefficients independent


def correlated_pairs(problem: Problem, unmixing: Array, noise: Array) -> list[tuple[int, int]]:
    """The pairs that are correlated from place to place.

    A separation absorbs most of the mean correlation into its mixing. It cannot absorb that the
    correlation is above the mean in some places, and below it in others.
    """
    unmixing = unmixing / np.sqrt(np.vecdot(unmixing @ problem.covariance, unmixing))[:, None]
    from_noise = unmixing @ problem.noise_covariance(noise) @ unmixing.T
    overall = np.zeros_like(from_noise)
    for band in problem.transform.bands[:2]:
        part, count = problem.coefficients[:, band.columns], problem.used[band.columns].sum()
        moments = unmixing @ gram(part, part) @ unmixing.T
        sizes = np.sqrt(np.diag(moments).clip(TINY))
        overall = np.maximum(overall, np.abs(moments - count * from_noise) / np.outer(sizes, sizes))
    pairs = sorted(combinations(range(len(overall)), 2), key=overall.__getitem__)[-MOST_PAIRS:]
    if not pairs or overall[pairs[-1]] < WORTH_A_LOOK:
        return []

    sums = partial(_tile_sums, unmixing, np.diag(from_noise)[:, None], pairs)
    excess, most, variance = (problem.pooled(sums) if problem.pooled else sums(problem)).T
    needed = np.maximum(BIASED**2 * most, SIGNIFICANT * np.sqrt(variance))
    return list(compress(pairs, excess > needed + TINY))


def _tile_sums(
    unmixing: Array, noise: Array, pairs: list[tuple[int, int]], problem: Problem
) -> Array:
    """Per pair: the tiles' squared covariances beyond chance, their bound, and their variance."""
    energy = local_energy(problem, unmixing)
    # Every coefficient that stands above the noise gets about the same say.
    evened = energy.values / np.sqrt(energy.local + (8 * noise + 0.05).astype(energy.local.dtype))
    evened *= (energy.local > 4 * noise) & problem.used
    # Peaks of one sign would otherwise agree everywhere.
    evened -= evened.sum(axis=1, keepdims=True) / max(1, int(problem.used.sum())) * problem.used
    shape = np.array(problem.transform.shape)
    side = TILE ** (1 / max(1, int(np.sum(shape >= 8))))
    per_tile = partial(np.bincount, problem.transform.tiles(np.ceil(shape / side).astype(int)))

    def sums(first: Array, second: Array) -> tuple[Array, ...]:
        by_chance = per_tile((first * second) ** 2)
        excess = np.sum(per_tile(first * second) ** 2 - by_chance)
        return excess, per_tile(first**2) @ per_tile(second**2), 2 * by_chance @ by_chance

    return np.array([sums(evened[i], evened[j]) for i, j in pairs])
