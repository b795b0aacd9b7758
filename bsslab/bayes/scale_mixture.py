"""The GE law as a Gaussian of random variance: s ~ N(0, v), with log v = Q(ξ, β) and ξ ~ N(0, 1).

The law of v is that of the inverse of a tilted stable variable (West, 1987). In Kanter's
representation v ∝ (G / Z(U))^p, with p = 2/β − 1, G ~ Gamma(1 + p/2), and U on (0, π) of density
∝ Z(U)^(−p/2), where Z is Zolotarev's function. One quadrature over U gives its quantiles Q.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import expit, gammainc, gammaincc, gammaln, logit, ndtri, softmax

from bsslab.arrays import TINY, Array

SHAPES = (0.3, 2.0)
GAUSSIAN = 1.9999  # a larger shape is taken as 2
LOWEST, PER_UNIT = -6, 10
SCORES = np.arange(LOWEST * PER_UNIT, 18 * PER_UNIT) / PER_UNIT  # the ξ at which Q is tabulated
MOST_PIECES = 1000  # far beyond the tables
END = np.zeros(1, np.float32)
KNOTS = np.linspace(-6, 6, 33)  # in the logit of β


def shape_of(logits: Array) -> Array:
    return SHAPES[0] + (SHAPES[1] - SHAPES[0]) * expit(logits.clip(KNOTS[0], KNOTS[-1]))


def logit_of(beta: Array) -> Array:
    return logit(np.clip((beta - SHAPES[0]) / (SHAPES[1] - SHAPES[0]), 0.05, 0.95))


def alpha_per_std(beta: Array | float) -> Array:
    return np.exp((gammaln(1 / beta) - gammaln(3 / beta)) / 2)


@lru_cache(maxsize=16)
def quantiles(beta: float) -> Array:
    """Q at SCORES, for the law of unit variance."""
    half, power = beta / 2, 2 / beta - 1
    stretched = np.arange(0.5, 240) / 30
    angles = np.pi * np.tanh(stretched)
    log_z = _zolotarev(angles, half) / (1 - half)
    weights = softmax(-power / 2 * log_z - 2 * np.log(np.cosh(stretched)))

    levels = np.log(690) - log_z[0] - 4 * np.sinh(np.linspace(np.arcsinh(7 / power + 3), 0, 200))
    gammas = np.exp(np.minimum(levels[:, None] + log_z, 50))
    low = gammas[:, 0] < 1  # each tail from its own side, or it would round to 1
    scores = np.concatenate(
        [
            ndtri(gammainc(1 + power / 2, gammas[low]) @ weights),
            -ndtri(gammaincc(1 + power / 2, gammas[~low]) @ weights),
        ]
    )
    kept = np.isfinite(scores)
    logs = PchipInterpolator(scores[kept], power * levels[kept])(SCORES.clip(scores[kept][0]))
    logs[1:-1] -= np.diff(logs, 2) / 8  # so that the spline of `look_up` passes through them
    logs[0], logs[-1] = 2 * logs[1] - logs[2], 2 * logs[-2] - logs[-3]  # and goes on straight
    return (logs + np.log(alpha_per_std(beta) ** 2 / 2)).astype(np.float32)


def quantiles_at(logits: Array) -> tuple[Array, Array]:
    """Q at SCORES for each logit of β, and its derivative in that logit."""
    inside = logits.clip(KNOTS[0], KNOTS[-1])
    cells = np.searchsorted(KNOTS[1:-1], inside)
    powers = (inside - KNOTS[cells])[..., None, None] ** [[3, 2, 1, 0], [2, 1, 0, 0]]
    both = (powers * [[1, 1, 1, 1], [3, 2, 1, 0]]).astype(np.float32) @ _cubics()[cells]
    return both[..., 0, :], both[..., 1, :] * (inside == logits)[..., None]


def look_up(
    tables: Array, scores: Array, starts: Array | None = None
) -> tuple[Array, Array, Array]:
    """Q and dQ/dξ for each score, and the nearest entries.

    The spline is quadratic, since a slope that jumped would cost a trajectory its energy.
    Among many tables, `starts` is the flat index at which each score's own begins.
    """
    position = scores * np.float32(PER_UNIT)
    position -= np.float32(LOWEST * PER_UNIT)
    cells = np.rint(position).clip(1, len(SCORES) - 2)
    position -= cells
    if starts is not None:
        cells += starts
    entries, flat = cells.astype(np.intp), np.concatenate([END, tables.ravel(), END])
    bends = np.diff(flat, 2) / 2
    bend = bends.take(entries, mode="clip")
    bend *= position
    rise = ((flat[2:] - flat[:-2]) / 2).take(entries, mode="clip")
    rise += bend
    position *= rise
    position += (flat[1:-1] + bends / 4).take(entries, mode="clip")
    rise += bend
    rise *= np.float32(PER_UNIT)
    return position, rise, entries


def scores_of(logs: Array, tables: Array, starts: Array | None = None) -> Array:
    """The inverse of `look_up`: linear interpolation, then a Newton step."""
    shift = np.zeros(1) if starts is None else starts.astype(float)  # keeps the tables apart
    rising = tables.reshape(-1, len(SCORES)) + np.arange(0, tables.size, len(SCORES))[:, None]
    entries = np.interp(logs + shift, rising.ravel(), np.arange(tables.size)) - shift
    scores = (LOWEST + entries.clip(0, len(SCORES) - 1) / PER_UNIT).astype(np.float32)
    found, slope, _ = look_up(tables, scores, starts)
    return scores + ((logs - found) / np.maximum(slope, 1e-6)).clip(-0.1, 0.1).astype(np.float32)


def draw_log_variances(samples: Array, beta: Array, rng: np.random.Generator) -> Array:
    """log v given s, for α = 1. Then 1/(2v) is a stable variable tilted by exp(−s²/(2v)).

    It is a sum of ⌈|s|^β⌉ like pieces, each drawn by rejection with a chance of at least 1/e.
    """
    if (beta == 1).all():  # then 1/v is inverse Gaussian, which is quicker
        return -np.log(rng.wald(1 / np.maximum(np.abs(samples, dtype=float), 1e-7), 1))
    logs, half = np.log(np.abs(samples.ravel()) + TINY), beta.ravel() / 2
    pieces = np.ceil(np.exp(2 * half * logs)).clip(1, MOST_PIECES)
    owners, shrink = np.arange(len(logs)).repeat(pieces.astype(int)), np.log(pieces)
    tilt = np.minimum(2 * logs, shrink / half)
    found_owners, found = [], []
    while len(owners):
        index, (angles, first, second) = half[owners], 1 - rng.random((3, len(owners)), np.float32)
        waits = np.log(-np.log(first) + np.float32(1e-8))
        stable = (
            _zolotarev(3.141592 * angles, index) - (1 - index) * waits - shrink[owners]
        ) / index
        taken = np.log(-np.log(second) + np.float32(1e-8)) > tilt[owners] + stable
        found_owners.append(owners[taken])
        found.append(stable[taken])
        owners = owners[~taken]
    total = np.bincount(np.concatenate(found_owners), np.exp(np.concatenate(found), dtype=float))
    return -np.log(2 * total).reshape(samples.shape)


def _zolotarev(angles: Array, index: Array | float) -> Array:
    """(1 − index)·log Z, for the stable law of this index."""
    own, rest = (part * np.log(np.sin(part * angles)) for part in (index, 1 - index))
    return own + rest - np.log(np.sin(angles))


@cache
def _cubics() -> Array:
    spline = CubicSpline(KNOTS, [quantiles(beta) for beta in shape_of(KNOTS)])
    return np.ascontiguousarray(spline.c.swapaxes(0, 1), np.float32)
