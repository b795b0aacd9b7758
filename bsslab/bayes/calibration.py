"""Widen the draws of A to the error that it really has.

The model takes coefficients as independent. In a photo an edge shows in many at once, so the data
holds less than the model thinks. Tiles of the image are much nearer to independent. If J is the
covariance of the likelihood's slope as measured between tiles, and Σ the posterior covariance, then
resampling the tiles would move the posterior mean with covariance Σ·J·Σ. The average of all those
posteriors has covariance Σ + Σ·J·Σ (Huggins and Miller's bagged posterior), and a linear map gives
the draws that covariance (Shaby, 2014). White samples have no such neighbours, and get only the
larger of Σ and Σ·J·Σ, which are alike if the model is right.
"""

from itertools import combinations, product

import numpy as np

from bsslab.arrays import Array, matrix_power, unit_columns
from bsslab.bayes.likelihood import Likelihood


def tile_scores(likelihood: Likelihood, tiles: Array) -> Array:
    """chains × n × n × tiles: each tile's slope for a little of column i added to column j."""
    solved, variances = likelihood.solved, likelihood.variances
    chains, n = solved.shape[:2]
    scores = np.zeros((chains, n, n, tiles.max() + 1))
    for i, j in product(range(n), repeat=2):
        slopes = (solved[:, i] * solved[:, j] - likelihood.entry(i, j)) * variances[:, j]
        scores[:, i, j] = [np.bincount(tiles, row) for row in slopes]
    return scores


def leaks(draws: Array) -> Array:
    """Each draw of A as a mixture of the mean's columns, less the mean of that."""
    gains = np.linalg.pinv(draws.mean(axis=(0, 1))) @ draws
    return gains - np.eye(draws.shape[-1])


def widen(draws: Array, scores: Array, white: bool) -> Array:
    """`draws` is chains × draws × m × n, and `scores` the posterior mean of `tile_scores`."""
    errors, extra = leaks(draws), np.zeros((*draws.shape[:2], *scores.shape[:2]))
    scores = scores[..., scores.any(axis=(0, 1))]
    count = scores.shape[2]
    if count < 4 or draws.shape[0] * draws.shape[1] < 20:
        return draws
    for i, j in combinations(range(len(scores)), 2):
        pair = errors[..., [i, j], [j, i]]
        root = matrix_power(np.cov(pair.reshape(-1, 2).T), 0.5)
        ratios, axes = np.linalg.eigh(root @ (count * np.cov(scores[[i, j], [j, i]])) @ root)
        stretch = (axes * (np.sqrt(np.maximum(ratios, 1) if white else 1 + ratios) - 1)) @ axes.T
        extra[..., [i, j], [j, i]] = pair @ np.linalg.solve(root, stretch @ root)
    return unit_columns(draws + draws.mean(axis=(0, 1)) @ extra)
