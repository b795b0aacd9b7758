"""What `method="auto"` decides from the data."""

import numpy as np

from bsslab.arrays import matrix_power
from bsslab.problem import Problem
from bsslab.transforms import Identity


def choose_method(problem: Problem) -> tuple[str, str]:
    """The method's name, and the reason for it."""
    if isinstance(problem.transform, Identity) and _has_flat_direction(problem):
        return "efica", "a source is flatter than a Gaussian, so sparsity cannot find it"
    return "newton", "the default for sparse sources"


def _has_flat_direction(problem: Problem) -> bool:
    """Whether some direction has clearly negative kurtosis, by the fourth-moment matrix."""
    samples = problem.samples[:, problem.observations.live]
    samples = samples - samples.mean(axis=1, keepdims=True)
    n_sources, count = samples.shape
    white = matrix_power(samples @ samples.T / count, -0.5) @ samples
    moments = (white * np.einsum("ij,ij->j", white, white)) @ white.T / count
    # Its eigenvectors are near the sources, even where heavy tails make its eigenvalues noisy.
    squares = (np.linalg.eigh(moments)[1].T @ white) ** 2
    kurtosis = np.einsum("ij,ij->i", squares, squares) / count - 3
    return bool(kurtosis.min() < -4 * np.sqrt(24 / count) and n_sources > 1)
