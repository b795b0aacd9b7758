"""Efficient FastICA (Koldovský, Tichavský and Oja, 2006).

Symmetric FastICA with a test for saddle points; then a nonlinearity fitted to each source and
one-unit fine-tuning; then an orthogonalisation weighted by the accuracy of each source.
"""

from itertools import combinations
from math import gamma

import numpy as np

from bsslab.arrays import Array, nearest_orthogonal, unit_columns
from bsslab.baselines.libraries import State, fastica, whitened
from bsslab.problem import Problem

GAUSSIAN_LOG_COSH = 0.3745672
SHAPES = np.linspace(15, 2, 100)
KURTOSES = np.array([gamma(5 / b) * gamma(1 / b) / gamma(3 / b) ** 2 for b in SHAPES])


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    white, colour = whitened(problem)
    first = fastica(problem, state, rng)
    rotation = nearest_orthogonal(np.linalg.solve(first.mixing, colour))
    rotation = _leave_saddles(rotation, white)

    tuned = [_fine_tune(row, white) for row in rotation]
    rows, tau, spread = (np.array(part) for part in zip(*tuned, strict=True))
    refined = np.empty_like(rows)
    for k in range(len(rows)):
        weights = tau * spread[k] / (tau[k] * (spread + tau**2))
        weights[k] = 1
        refined[k] = nearest_orthogonal((weights * tau)[:, None] * rows)[k]
    return first._replace(mixing=unit_columns(colour @ np.linalg.inv(refined)))


def _leave_saddles(rotation: Array, white: Array) -> Array:
    """Turn a pair by 45° where that makes it less Gaussian."""

    def contrast(rows: Array) -> float:
        values = rows @ white
        log_cosh = np.logaddexp(values, -values).mean(axis=1) - np.log(2)
        return float(np.max((log_cosh - GAUSSIAN_LOG_COSH) ** 2))

    rotation = rotation.copy()
    for pair in map(list, combinations(range(len(rotation)), 2)):
        turned = np.array([[1, 1], [1, -1]]) @ rotation[pair] / np.sqrt(2)
        if contrast(turned) > contrast(rotation[pair]):
            rotation[pair] = turned
    return rotation


def _fine_tune(start: Array, white: Array) -> tuple[Array, float, float]:
    """One-unit FastICA. Returns the row, and the paper's τ and γ."""
    kurtosis, row = float(np.mean((start @ white) ** 4)), start
    for _ in range(50):
        score, slope = _nonlinearity(row @ white, kurtosis)
        moved = white @ score / len(score) - slope.mean() * row
        moved *= np.sign(moved @ row) / np.linalg.norm(moved)
        if moved @ start < 0.95:  # it has left for another source
            row = start
            break
        row, moved = moved, row
        if row @ moved > 1 - 1e-10:
            break
    source = row @ white
    score, slope = _nonlinearity(source, kurtosis)
    gain = np.mean(source * score)
    return row, abs(gain - slope.mean()), np.mean(score**2) - gain**2


def _nonlinearity(source: Array, kurtosis: float) -> tuple[Array, Array]:
    size = np.abs(source)
    if kurtosis > 3:
        decay = np.exp(-3.348 * size)
        return source * decay, (1 - 3.348 * size) * decay
    power = max(np.interp(kurtosis, KURTOSES, SHAPES) - 1, 1.1)
    return np.sign(source) * size**power, power * size ** (power - 1)
