"""Denoise unmixed sources with no parameter, by minimising Stein's unbiased risk estimate.

The noise in a band is predicted as a linear combination of shrinkage functions of all sources, so
one source's noise helps to cancel another's (SURE-LET: Blu and Luisier, 2007).
"""

import numpy as np

from bsslab.arrays import Array, gram
from bsslab.local import local_energy
from bsslab.problem import Problem

SAMPLES_PER_WEIGHT = 8  # with fewer, the fitted weights add more error than they remove
POWERS = np.array([[1], [4]])  # of the gate, in the two kinds of feature


def predict_noise(problem: Problem, unmixing: Array, noise: Array) -> Array:
    """The part of the unmixed coefficients that is best put down to noise."""
    covariance = unmixing @ problem.noise_covariance(noise) @ unmixing.T
    std = np.sqrt(np.diag(covariance))
    n_sources = problem.n_sources
    if (std**2 <= 1e-13 * np.diag(unmixing @ problem.covariance @ unmixing.T)).any():
        return np.zeros_like(problem.coefficients)

    energy = local_energy(problem, unmixing / std[:, None])
    knee = 3 if problem.clustered else 12  # a lone coefficient must be larger to prove itself
    features = np.empty((2 * n_sources, len(problem.used)), energy.values.dtype)
    gate, sharp = features[:n_sources], features[n_sources:]
    np.divide(knee, np.add(energy.local, knee, out=gate), out=gate)
    np.square(np.square(gate, out=sharp), out=sharp)
    used = problem.used.astype(features.dtype)
    lift = np.multiply(energy.own, gate, out=energy.own)
    lift *= used / knee

    bands = [band.columns for band in problem.transform.bands]
    bands = [band for band in bands if used[band].sum() >= SAMPLES_PER_WEIGHT * len(features)]
    slopes = np.empty((len(bands), 2, n_sources))
    moments = np.empty((len(bands), len(features), len(features)))
    for index, band in enumerate(bands):
        gates = features[:, band].reshape(2, n_sources, -1)
        slopes[index] = gates @ used[band] - POWERS * np.vecdot(gates, lift[:, band])
        gates *= energy.values[:, band]
        moments[index] = gram(features[:, band], features[:, band])
    moments += (1e-4 * moments + 1) * np.eye(len(features))
    # Stein's lemma gives the correlation of each feature with the unseen noise.
    with_noise = np.tile(covariance / std, 2) * slopes.reshape(len(bands), 1, len(features))
    weights = np.linalg.solve(moments, with_noise.mT).mT.astype(features.dtype)
    predicted = np.zeros_like(energy.values)
    for band, matrix in zip(bands, weights, strict=True):
        np.matmul(matrix, features[:, band], out=predicted[:, band])
    return predicted
