"""The noise level when no direction of the data holds noise alone, as when m = n.

Two clues remain. No source can be quieter than its noise, which bounds the level from above. And
unmixing correlates the noise of the sources, which shows wherever two of them are quiet together.
"""

from functools import partial

import numpy as np

from bsslab.arrays import TINY, Array, gram, matrix_power, quantiles
from bsslab.local import Energy, local_energy
from bsslab.problem import Problem

MODEL_ERROR = 0.03  # relative
UNEQUAL = 12  # χ²


def channel_noise(problem: Problem, unmixing: Array, energy: Energy | None = None) -> Array:
    """The noise variance of each channel, in the problem's units; 0 if it cannot be seen."""
    if problem.subspace.noise is not None:
        return problem.subspace.noise
    if energy is None:
        energy = local_energy(problem, unmixing)
    gains = unmixing @ problem.subspace.projector
    quiet, has_rests = _quiet_level(problem, energy)
    quiet = quiet + 1e-12 * energy.local.mean(axis=1)
    quietest = np.argmin(quiet / (gains**2).sum(axis=1))
    ceiling = quiet[quietest] / (gains[quietest] ** 2).sum()

    sums = partial(_price_sums, unmixing, quiet)
    scores, slopes, variances = problem.pooled(sums) if problem.pooled else sums(problem, energy)
    gains = gains * np.sqrt(ceiling / quiet[:, None])
    i, j = np.nonzero(~np.tri(len(gains), dtype=bool))
    error = np.sqrt(variances[i, j] + (MODEL_ERROR * scores[i, j]) ** 2) + TINY
    design = gains[i] * gains[j] * (slopes[i, j] / error)[:, None]
    observed = scores[i, j] / error
    least, share, doubt = _shares(problem, energy, quiet, has_rests)

    # Levels are in units of the ceiling: a common one first, then each channel's departure.
    together = design.sum(axis=1)
    precision = together @ together + 1
    common = (together @ observed + has_rests[quietest]) / precision
    if not has_rests[quietest]:  # too high a level does more harm than too low a one
        common -= 1 / (precision * max(common, TINY))
    common = np.full(gains.shape[1], np.clip(common, least[quietest], 1))
    levels = np.maximum(_posterior_mean(design, observed, common, 0.3 * common), common / 10)

    # If that explains the data badly, each channel has a level of its own.
    design = np.vstack([design, gains**2 / doubt[:, None]])
    observed = np.append(observed, share / doubt)
    if (misfit := np.sum((design @ levels - observed) ** 2)) > UNEQUAL:
        most = 1 / (gains**2).max(axis=0)
        own = _posterior_mean(design, observed, most / 5, most / 2).clip(most / 100)
        if np.sum((design @ own - observed) ** 2) < misfit / 3:
            levels = own
    return ceiling * levels / max(1, (gains**2 @ levels).max())


def signal_covariance(total: Array, of_noise: Array) -> Array:
    """The covariance less the noise's, which may take at most 90% of any direction."""
    whiten = matrix_power(total, -0.5)
    share, axes = np.linalg.eigh(whiten @ of_noise @ whiten)
    colour = np.linalg.solve(whiten, axes)
    return np.asarray((colour * np.maximum(1 - share, 0.1)) @ colour.T)


def _posterior_mean(design: Array, observed: Array, mean: Array, std: Array) -> Array:
    """Of x, where design·x = observed ± 1, and x = mean ± std beforehand."""
    left, gains, right = np.linalg.svd(design * std, full_matrices=False)
    pull = (observed - design @ mean) @ left * gains / (gains**2 + 1)
    return np.asarray(mean + std * (pull @ right))


def _price_sums(
    unmixing: Array, quiet: Array, problem: Problem, energy: Energy | None = None
) -> Array:
    """The two sides of Price's theorem, and the variance of the first:

    E[f(y_i)·f(y_j)] = noise covariance · E[f′(y_i)·f′(y_j)].
    """
    energy = energy or local_energy(problem, unmixing)
    score, slope = energy.attenuated(2 * quiet[:, None])
    # With the linear part of f taken out, a small error in the unmixing does not pass for noise.
    power = np.vecdot(energy.values, energy.values) + TINY
    linear = (np.vecdot(score, energy.values) / power)[:, None]
    size = quiet[:, None].astype(score.dtype)
    score = (score - linear * energy.values) * np.sqrt(size)
    slope = (slope - linear) * size * problem.used
    if not problem.used.all():
        score *= problem.used
    return np.stack([gram(score, score), gram(slope, slope), gram(score**2, score**2)])


def _shares(
    problem: Problem, energy: Energy, quiet: Array, has_rests: Array
) -> tuple[Array, Array, Array]:
    """How much of each source's quiet level is noise: at least, most likely, and give or take."""
    if problem.clustered and len(problem.transform.bands) > 1:
        # White noise is as strong at the next scale. A texture is about four times stronger there.
        growth = np.maximum(_quiet_level(problem, energy, scale=1)[0] / quiet - 1, 0)
        return 0.9 * (growth < 0.6), np.maximum(1 - growth / 3, 0.2), 0.05 + growth / 6
    least = 0.5 * (has_rests & (quiet > 0.05 * energy.local.mean(axis=1)))
    return least, np.where(has_rests, 0.8, 0.3), np.where(has_rests, 0.25, 1)


def _quiet_level(problem: Problem, energy: Energy, scale: int = 0) -> tuple[Array, Array]:
    """The variance of each source where it is quietest, and whether it seems to rest there."""
    band = problem.transform.bands[scale].columns
    columns = band.start + np.flatnonzero(problem.used[band])
    columns = columns if len(columns) else np.flatnonzero(problem.used)
    columns = columns[:: len(columns) // 8192 | 1]
    squares = energy.values.take(columns, axis=1) ** 2
    if problem.clustered:
        # Chosen by its neighbours alone, a coefficient is a fair sample of a quiet place.
        around = (energy.local - energy.own / 2).take(columns, axis=1)
        is_quiet = around <= quantiles(around, 0.2).T
        quiet = (squares * is_quiet).sum(axis=1) / is_quiet.sum(axis=1)
        return quiet, np.ones(len(quiet), bool)
    # A source that is mostly zero has a narrow Gaussian core, on which two quantiles agree.
    quiet, wider = quantiles(squares, 0.2, 0.6) / np.array([[0.2533], [0.8416]]) ** 2
    return quiet, (wider < 1.35 * quiet) & (quiet < 0.25 * squares.mean(axis=1))
