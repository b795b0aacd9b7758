"""The channels' covariance, and the noise of each channel.

The model is factor analysis, C = L·Lᵀ + diag(noise). Directions outside the span of L hold noise
alone, so their variances measure it.
"""

from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np

from bsslab.arrays import Array, eigen, is_few_of_many, leading_eigen
from bsslab.observations import Observations
from bsslab.structure import SIGNIFICANT, Structure, find_structure

RANK_TOLERANCE = 1e-12  # on eigenvalues of the correlation matrix


class Covariance:
    """It remembers its decompositions, since each costs channels³."""

    def __init__(self, observations: Observations) -> None:
        whole = observations.population or (observations.covariance, int(observations.live.sum()))
        self.matrix, self.count = whole
        self.size, self._observations = len(self.matrix), proxy(observations)
        self.subspaces: dict[int | None, Any] = {}
        self._last_weights = np.zeros(0)

    def along(self, directions: Array) -> Array:
        """The centred live samples along each of some directions."""
        rows, live = self._observations.project(directions), self._observations.live
        if not live.all():
            rows = rows.compress(live, axis=1)
            rows -= rows.mean(axis=1, keepdims=True)
        return rows

    def goes_below_zero(self) -> bool:
        return bool(self._observations.stretches(2**12).min() < 0)

    def spectrum(self, weights: Array | None = None) -> tuple[Array, Array]:
        """Eigenvalues, largest first, and eigenvectors, when the channels have these weights."""
        if weights is None or (weights == weights[0]).all():
            values, vectors = self._plain
            return values * (1 if weights is None else weights[0] ** 2), vectors
        if not np.array_equal(weights, self._last_weights):
            self._last_weights = weights
            self._last = eigen(self.matrix * np.outer(weights, weights))
        return self._last

    def leading(self, weights: Array, count: int) -> tuple[Array, Array]:
        """The start of `spectrum`."""
        if is_few_of_many(count, self.size) and (weights != weights[0]).any():
            start = weights[:, None] * self._plain[1][:, : 2 * count + 4]
            return leading_eigen(self.matrix * np.outer(weights, weights), count, start)
        values, vectors = self.spectrum(weights)
        return values[:count], vectors[:, :count]

    @cached_property
    def _plain(self) -> tuple[Array, Array]:
        return eigen(self.matrix)

    @cached_property
    def rank(self) -> int:
        values = self.spectrum()[0]
        plainly_full = values[-1] > self.size * RANK_TOLERANCE * values[0]
        return self.size if plainly_full else rank_of(self.matrix)

    @cached_property
    def precision(self) -> Array:
        values, vectors = self.spectrum()
        if values[-1] > 1e-9 * values[0]:
            return (vectors / values) @ vectors.T
        return np.linalg.inv(self.matrix + np.diag(1e-13 * np.diag(self.matrix) + 1e-200))

    @property
    def unexplained(self) -> Array:
        """What the other channels cannot predict of each one: an upper bound on its noise."""
        return 1 / np.diag(self.precision)

    @cached_property
    def structure(self) -> Structure:
        return find_structure(self._observations.stretches(2**14) / self._observations.scale)


_KNOWN: WeakKeyDictionary[Observations, Covariance] = WeakKeyDictionary()


def covariance_of(observations: Observations) -> Covariance:
    """Of all the data, even if these observations are a sample of it."""
    if observations not in _KNOWN:
        _KNOWN[observations] = Covariance(observations)
    return _KNOWN[observations]


def rank_of(moments: Array) -> int:
    size = np.sqrt(np.diag(moments)) + 1e-150
    values = np.linalg.eigvalsh(moments / np.outer(size, size))
    return int((values > RANK_TOLERANCE * values[-1]).sum())


def fit_noise(covariance: Covariance, n_sources: int, count: int) -> Array:
    """Noise variances: all equal unless the data rejects that, and else by Fisher scoring."""
    channels, rank = covariance.size, covariance.rank
    if rank == n_sources:
        return np.zeros(channels)
    values = covariance.spectrum()[0]
    floor = RANK_TOLERANCE * np.diag(covariance.matrix)
    level = max(values[n_sources:rank].sum() / (channels - n_sources), floor.min())
    equal = np.full(channels, level)
    if rank < channels:
        return equal
    few_spare = (channels - n_sources) ** 2 < 3 * channels
    equations = (
        covariance.structure.noise_equations(n_sources) if few_spare else np.zeros((0, channels))
    )

    many_spare = channels > max(64, 8 * n_sources)

    def scoring(noise: Array, pull: Array, prior: Array) -> tuple[Array, Array]:
        """The gradient in the log variances, and the step that it asks for."""
        values, vectors = covariance.leading(noise**-0.5, n_sources)
        inside, slopes = vectors**2, equations * noise
        left = np.diag(covariance.matrix) / noise - inside @ values - (1 - inside.sum(axis=1))
        score = count / 2 * left - slopes.sum(axis=1) @ slopes - pull
        if many_spare:  # the channels' levels are then all but independent
            return score, score / (count / 2 * (1 - inside.sum(axis=1)) ** 2 + 2)
        information = count / 2 * (np.eye(channels) - vectors @ vectors.T) ** 2
        return score, np.linalg.solve(information + slopes.T @ slopes + prior, score)

    evidence = np.dot(*scoring(equal, np.zeros(channels), np.eye(channels)))
    if evidence < channels + SIGNIFICANT * np.sqrt(2 * channels):
        return equal

    # A weak prior towards a common level settles the channels that the data says nothing about.
    prior = 2 * (np.eye(channels) - 1 / channels)
    log_noise = np.log(covariance.unexplained)
    for _ in range(10 if many_spare else 30):
        step = scoring(np.exp(log_noise), prior @ log_noise, prior)[1]
        log_noise = np.maximum(log_noise + step.clip(-1, 1), np.log(floor))
        if np.abs(step).max() < 0.02:
            break
    return np.exp(log_noise)


def strongest_left(covariance: Covariance, noise: Array, n_sources: int) -> Array:
    """The samples along the strongest direction outside the subspace that goes with this noise."""
    weights = noise**-0.5
    return covariance.along((covariance.leading(weights, n_sources + 1)[1][:, -1] * weights)[None])[
        0
    ]


def above_noise(values: Array, count: int) -> int:
    """How many eigenvalues stand above what white noise of the remaining ones' level gives."""
    remaining = np.arange(len(values), 0, -1)
    level = np.cumsum(values[::-1])[::-1] / remaining
    return int(np.argmax(values < level * noise_edge(remaining, count)))


def noise_edge(dimensions: Array | int, count: int) -> Array:
    """The Marchenko-Pastur edge, with a margin for its fluctuation."""
    return (1 + (np.sqrt(dimensions) + 2.5) / np.sqrt(count)) ** 2
