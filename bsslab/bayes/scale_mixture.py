"""The GE law as a Gaussian of random variance: s ~ N(0, v), with log v = Q(ξ, β) and ξ ~ N(0, 1).

The law of v is that of the inverse of a tilted stable variable (West, 1987). In Kanter's
representation v ∝ (G / Z(U))^p, with p = 2/β − 1, G ~ Gamma(1 + p/2), and U on (0, π) of density
∝ Z(U)^(−p/2), where Z is Zolotarev's function. One quadrature over U gives its quantiles Q.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.special import expit, gammainc, gammaincc, gammaln, logit, ndtri, softmax

from bsslab.arrays import Array

SHAPES = (0.3, 2.0)
LOWEST, PER_UNIT = -6, 16
SCORES = np.arange(LOWEST * PER_UNIT, 20 * PER_UNIT) / PER_UNIT  # the ξ at which Q is tabulated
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
    if beta > 1.999:  # a Gaussian, to within the accuracy of the table
        return np.zeros(len(SCORES), np.float32)
    half, power = beta / 2, 2 / beta - 1
    stretched = np.arange(0.5, 240) / 30
    angles = np.pi * np.tanh(stretched)
    sines = np.log(np.sin(np.outer([half, 1 - half, 1], angles)))
    log_z = np.array([half, 1 - half, -1]) @ sines / (1 - half)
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


@cache
def _cubics() -> Array:
    spline = CubicSpline(KNOTS, [quantiles(beta) for beta in shape_of(KNOTS)])
    return np.ascontiguousarray(spline.c.swapaxes(0, 1), np.float32)
