"""Tell signal from noise without knowing the noise's level.

Noise is white and Gaussian. So it is uncorrelated with the next sample and, by Stein's lemma, with
the non-linear part of any function of its own.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array, gram, matrix_power

SIGNIFICANT = 5.0  # standard errors
WHITE_ENOUGH = 0.15  # correlation between neighbouring samples


class Structure(NamedTuple):
    """Whitened directions, from the most structured to the least."""

    axes: Array  # directions × channels
    evidence: Array  # χ², on up to twice as many degrees of freedom as there are channels

    @property
    def n_structured(self) -> int:
        return int(np.count_nonzero(self.evidence > 12 * len(self.axes) + 20))

    def noise_equations(self, n_sources: int) -> Array:
        """Rows e with e·(noise variances) = 0 ± 1.

        Noise along a direction that holds no signal is uncorrelated with that along the others.
        """
        known = self.n_structured if self.n_structured <= n_sources else 0
        signal = self.axes[:known] * np.sqrt(self.evidence[:known, None])
        return (signal[:, None] * self.axes[n_sources:]).reshape(-1, self.axes.shape[1])


def neighbour_correlation(row: Array) -> float:
    """The correlation between neighbouring samples."""
    return float(row[1:] @ row[:-1] / (row @ row + 1e-300))


def kurtosis(row: Array) -> float:
    squares = row * row / (row @ row + 1e-300)
    return float(len(row) * (squares @ squares))


def is_white(row: Array) -> bool:
    return abs(neighbour_correlation(row)) < WHITE_ENOUGH + SIGNIFICANT / len(row) ** 0.5


def is_structured(row: Array) -> bool:
    departure = max(abs(kurtosis(row) - 3) / np.sqrt(24), abs(neighbour_correlation(row)))
    return bool(departure * np.sqrt(len(row)) > SIGNIFICANT)


def find_structure(samples: Array) -> Structure:
    """From consecutive samples of every channel."""
    samples = samples - samples.mean(axis=1, keepdims=True)
    size, count = samples.shape
    whiten = matrix_power(gram(samples, samples) / count, -0.5)
    white = (whiten @ samples).astype(np.float32)

    lagged = gram(white[:, 1:], white[:, :-1]) / count
    memory, axes = np.linalg.eigh(lagged + lagged.T)
    memory = (memory / 2).clip(-0.999, 0.999)
    by_memory = (axes * memory / np.sqrt(1 - memory**2)).T

    weights = 1 / (np.einsum("ij,ij->j", white, white) + np.float32(size / 4))
    shrunk = white * weights
    linear, square = gram(shrunk, white) / count, gram(shrunk, shrunk) / count
    stein = linear - weights.mean() * np.eye(size) + 2 * square
    by_shape = matrix_power(square - linear @ linear, -0.5) @ stein

    _, strength, axes = np.linalg.svd(np.vstack([by_memory, by_shape]), full_matrices=False)
    return Structure(axes @ whiten, count * strength**2)
