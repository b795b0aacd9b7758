"""The likelihood with the sources integrated out: x_k ~ N(0, A·diag(v_k)·Aᵀ + diag(σ²)).

Unmixing by weighted least squares gives y_k = s_k + noise of covariance R = (AᵀΣ⁻¹A)⁻¹, and a
remainder that holds noise alone. So each coefficient costs one n×n inverse, of C_k = diag(v_k) + R.
Arrays lead with the chain. The long ones are float32, and sums that enter the density are float64.
"""

from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array


class Data(NamedTuple):
    values: Array  # channels × coefficients, float32; 0 where not used
    weights: Array | None  # 0 for the coefficients that are not used; None if all are
    moments: Array  # values·valuesᵀ
    size: int  # how many are used


def summarise(values: Array, used: Array) -> Data:
    kept = values * used
    weights = None if used.all() else used.astype(np.float32)
    return Data(kept.astype(np.float32), weights, kept @ kept.mT, int(used.sum()))


class Likelihood:
    def __init__(self, data: Data, mixing: Array, noise: Array, variances: Array) -> None:
        """`noise` holds the variances σ²."""
        self.data, self.mixing, self.noise, self.variances = data, mixing, noise, variances
        weighted = (mixing / noise[..., None]).mT
        precision = weighted @ mixing
        # Invertible even where a trajectory has diverged.
        ridge = np.eye(mixing.shape[-1]) * (1e-13 * precision + TINY)
        self.covariance = np.linalg.inv(precision + ridge)
        self.unmixing = self.covariance @ weighted
        self.unmixed = self.unmixing.astype(np.float32) @ data.values
        self.inverse, self._pivots = _invert(variances, self.covariance.astype(np.float32))
        if data.weights is not None:
            for entry in self.inverse.values():
                entry *= data.weights
        self.solved = self.solve(self.unmixed)

        crossed = data.moments @ self.unmixing.mT
        self._outside = crossed - mixing @ (self.unmixing @ crossed)
        total = np.diagonal(data.moments, axis1=-2, axis2=-1)
        self._remainder = total - np.vecdot(crossed + self._outside, mixing)

    def entry(self, i: int, j: int) -> Array:
        """Of every C_k⁻¹."""
        return self.inverse[min(i, j), max(i, j)]

    def solve(self, rows: Array) -> Array:
        """C_k⁻¹ times each column."""
        solved = np.empty_like(rows)
        for i in range(rows.shape[1]):
            np.multiply(self.entry(i, 0), rows[:, 0], out=solved[:, i])
            for j in range(1, rows.shape[1]):
                solved[:, i] += self.entry(i, j) * rows[:, j]
        return solved

    def draw_sources(self, rng: np.random.Generator) -> Array:
        """Their mean, plus the error that the same estimate makes on simulated data."""
        source, noise = rng.standard_normal((2, *self.variances.shape), np.float32)
        source *= np.sqrt(self.variances)
        noise = np.linalg.cholesky(self.covariance).astype(np.float32) @ noise
        return source + self.variances * self.solve(self.unmixed - source - noise)

    @cached_property
    def value(self) -> Array:
        logs = np.log(self._pivots).sum(axis=0)
        if self.data.weights is not None:
            logs = logs * self.data.weights
        inside = np.sum(logs + (self.solved * self.unmixed).sum(axis=1), axis=1, dtype=float)
        volume = np.log(self.noise).sum(axis=1) - np.linalg.slogdet(self.covariance)[1]
        return -(inside + (self._remainder / self.noise).sum(axis=1) + self.data.size * volume) / 2

    def slopes(self) -> tuple[Array, Array, Array]:
        """The gradient in A, in σ² and in log v, by Fisher's identity."""
        mixing, covariance, size = self.mixing, self.covariance, self.data.size
        by_variance, excess = self.solved * self.solved, np.empty_like(covariance)
        for (i, j), entry in self.inverse.items():
            if i == j:
                by_variance[:, i] -= entry
                excess[:, i, i] = by_variance[:, i].sum(axis=1)
            else:
                products = np.vecdot(self.solved[:, i], self.solved[:, j])
                excess[:, i, j] = excess[:, j, i] = products - entry.sum(axis=1)
        by_variance *= self.variances
        by_variance *= np.float32(0.5)

        crossed = (self.data.values @ self.solved.mT).astype(float)
        inside, spread = self.unmixing @ crossed, mixing @ covariance
        leak = (crossed - mixing @ inside) @ covariance
        blur = spread @ (size * np.eye(mixing.shape[-1]) + excess @ covariance)
        by_mixing = (self._outside - leak + spread @ inside.mT - blur) / self.noise[..., None]
        squares = self._remainder + np.vecdot(2 * leak + blur, mixing)
        return by_mixing, (squares / self.noise - size) / (2 * self.noise), by_variance


def _invert(
    variances: Array, covariance: Array
) -> tuple[dict[tuple[int, int], Array], list[Array]]:
    """The upper triangle of (diag(v_k) + R)⁻¹ for every k at once, and the pivots.

    It grows by a row at a time. LAPACK would spend far longer on calling than on so small a matrix.
    """
    inverse: dict[tuple[int, int], Array] = {}
    pivots = []
    for new in range(variances.shape[1]):
        pivot, gains = variances[:, new] + covariance[:, new, new, None], []
        for i in range(new):
            gain = inverse[0, i] * covariance[:, 0, new, None]
            for j in range(1, new):
                gain += inverse[min(i, j), max(i, j)] * covariance[:, j, new, None]
            pivot -= gain * covariance[:, i, new, None]
            gains.append(np.negative(gain, out=gain))
        pivots.append(pivot)
        inverse[new, new] = np.reciprocal(pivot)
        for i in range(new):
            inverse[i, new] = gains[i] * inverse[new, new]
        for i, j in combinations_with_replacement(range(new), 2):
            inverse[i, j] += gains[i] * inverse[j, new]
    return inverse, pivots
