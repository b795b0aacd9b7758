"""Denoise unmixed sources with no parameter, by minimising Stein's unbiased risk estimate.

The noise in a band is predicted as a linear combination of shrinkage functions of all sources, so
one source's noise helps to cancel another's (SURE-LET: Blu and Luisier, 2007).
"""

import numpy as np

from bsslab.arrays import TINY, Array, gram
from bsslab.local import local_energy
from bsslab.problem import Problem

SAMPLES_PER_WEIGHT = 8  # with fewer, the fitted weights add more error than they remove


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

    predicted = np.zeros_like(energy.values)
    for columns in (band.columns for band in problem.transform.bands):
        if used[columns].sum() < SAMPLES_PER_WEIGHT * len(features):
            continue
        part = features[:, columns]
        gates = part.reshape(2, n_sources, -1)
        slopes = gates @ used[columns] - [[1], [4]] * np.vecdot(gates, lift[:, columns])
        gates *= energy.values[:, columns]
        # Stein's lemma gives the correlation of each feature with the unseen noise.
        with_noise = np.tile(covariance / std, 2) * slopes.ravel()
        moments = gram(part, part)
        moments += np.diag(1e-4 * np.diag(moments) + 1 + TINY)
        weights = np.linalg.solve(moments, with_noise.T).T.reshape(n_sources, -1)
        predicted[:, columns] = weights.astype(part.dtype) @ part
    return predicted
