"""From the channel covariance: the number of sources, the noise per channel, the signal subspace.

The model is factor analysis, C = L·Lᵀ + diag(noise). Directions outside the span of L hold noise
alone, so their variances measure it.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bsslab.arrays import Array
from bsslab.observations import Observations

SIGNIFICANT = 5.0  # standard errors
RANK_TOLERANCE = 1e-12  # on eigenvalues of the correlation matrix
MANY_SOURCES = 12
MOST_SOURCES = 512  # every pair of sources is solved for and tested
FEW_SAMPLES = 2048
WHITE_ENOUGH = 0.15  # correlation between neighbouring samples

Along = Callable[[Array], Array]  # the centred live samples along each of some directions


class RankError(ValueError):
    """More sources were asked for than the centred data has directions."""


class Subspace(NamedTuple):
    basis: Array  # channels × sources, orthonormal
    projector: Array  # sources × channels: the least noisy left inverse of the basis
    noise: Array | None  # variance per channel; None when no direction holds white noise alone
    reason: str  # for the number of sources


class Covariance:
    """The channels' covariance, which remembers its decompositions: each costs channels³."""

    def __init__(self, matrix: Array, count: int) -> None:
        self.matrix, self.size, self.count = matrix, len(matrix), count
        self.subspaces: dict[int | None, Subspace] = {}
        self._spectra: dict[bytes, tuple[Array, Array]] = {}

    def spectrum(self, weights: Array) -> tuple[Array, Array]:
        """Eigenvalues, largest first, and eigenvectors, when the channels have these weights."""
        relative = weights / weights[0]
        if (key := relative.tobytes()) not in self._spectra:
            values, vectors = np.linalg.eigh(self.matrix * np.outer(relative, relative))
            signs = np.sign(vectors[np.abs(vectors).argmax(0), range(self.size)])
            self._spectra = dict(list(self._spectra.items())[-2:])
            self._spectra[key] = values[::-1], (vectors * signs)[:, ::-1]
        values, vectors = self._spectra[key]
        return values * weights[0] ** 2, vectors

    @cached_property
    def rank(self) -> int:
        values = self.spectrum(np.ones(self.size))[0]
        plainly_full = values[-1] > self.size * RANK_TOLERANCE * values[0]
        return self.size if plainly_full else rank_of(self.matrix)

    @cached_property
    def precision(self) -> Array:
        values, vectors = self.spectrum(np.ones(self.size))
        if values[-1] > 1e-9 * values[0]:
            return (vectors / values) @ vectors.T
        return np.linalg.inv(self.matrix + np.diag(1e-13 * np.diag(self.matrix) + 1e-200))

    @property
    def unexplained(self) -> Array:
        """What the other channels cannot predict of each one: an upper bound on its noise."""
        return 1 / np.diag(self.precision)


_COVARIANCES: WeakKeyDictionary[Observations, Covariance] = WeakKeyDictionary()


def covariance_of(observations: Observations) -> Covariance:
    """Of all the data, even if these observations are a sample of it."""
    if observations not in _COVARIANCES:
        whole = observations.population or (observations.covariance, int(observations.live.sum()))
        _COVARIANCES[observations] = Covariance(*whole)
    return _COVARIANCES[observations]


def find_subspace(observations: Observations, n_sources: int | None) -> Subspace:
    """Remembered, since the defaults may try several methods on the same data."""
    found = covariance_of(observations).subspaces
    if n_sources not in found:
        found[n_sources] = _find_subspace(observations, n_sources)
    return found[n_sources]


def _find_subspace(observations: Observations, n_sources: int | None) -> Subspace:
    live, channels = observations.live, len(observations.channels)
    covariance = covariance_of(observations)
    rank, count, reason = covariance.rank, covariance.count, "as asked"

    def along(directions: Array) -> Array:
        rows = observations.project(directions)
        if not live.all():
            rows = rows.compress(live, axis=1)
            rows -= rows.mean(axis=1, keepdims=True)
        return rows

    check_rank(rank, n_sources or 0)
    if n_sources is None:
        n_sources, reason = _count_sources(covariance, along, rank, count)
        check_sources(n_sources)

    noise = None if n_sources == channels else fit_noise(covariance, n_sources, count, rank)
    if noise is not None and noise.all() and not _leaves_white(covariance, along, noise, n_sources):
        noise = None
    weights = noise**-0.5 if noise is not None and noise.all() else np.ones(channels)
    vectors = covariance.spectrum(weights)[1][:, :n_sources]
    basis, triangle = np.linalg.qr(vectors / weights[:, None])
    return Subspace(basis, triangle @ (vectors.T * weights), noise, reason)


def check_sources(n_sources: int) -> None:
    if n_sources > MOST_SOURCES:
        raise ValueError(
            f"{n_sources} sources are above the limit of {MOST_SOURCES}. Pass a smaller n_sources."
        )


def rank_of(moments: Array) -> int:
    size = np.sqrt(np.diag(moments)) + 1e-150
    values = np.linalg.eigvalsh(moments / np.outer(size, size))
    return int((values > RANK_TOLERANCE * values[-1]).sum())


def check_rank(rank: int, n_sources: int) -> None:
    if n_sources > rank:
        raise RankError(
            f"{n_sources} sources were asked for, but the data has rank {rank}: it varies along "
            f"only {rank} directions. Ask for at most {rank}, or add independent channels."
        )


def fit_noise(covariance: Covariance, n_sources: int, count: int, rank: int) -> Array:
    """Noise variances: all equal unless the data rejects that, and else by Fisher scoring."""
    channels = covariance.size
    if rank == n_sources:
        return np.zeros(channels)
    values, vectors = covariance.spectrum(np.ones(channels))
    floor = RANK_TOLERANCE * np.diag(covariance.matrix)
    level = max(values[n_sources:rank].sum() / (channels - n_sources), floor.min())
    equal = np.full(channels, level)
    if rank < channels:
        return equal
    score, information = _noise_score(values / level, vectors, n_sources, count)
    evidence = score @ np.linalg.solve(information + np.eye(channels), score)
    if evidence < channels + SIGNIFICANT * np.sqrt(2 * channels):
        return equal

    # A weak prior towards a common level settles the channels that the data says nothing about.
    prior = 2 * (np.eye(channels) - 1 / channels)
    log_noise = np.log(covariance.unexplained)
    for _ in range(30):
        values, vectors = covariance.spectrum(np.exp(-log_noise / 2))
        score, information = _noise_score(values, vectors, n_sources, count)
        step = np.linalg.solve(information + prior, score - prior @ log_noise)
        log_noise = np.maximum(log_noise + step.clip(-1, 1), np.log(floor))
        if np.abs(step).max() < 0.02:
            break
    return np.exp(log_noise)


def _leaves_white(covariance: Covariance, along: Along, noise: Array, n_sources: int) -> bool:
    """Whether what lies outside the subspace is white. Measured data often leaves signal there."""
    weights = noise**-0.5
    strongest = covariance.spectrum(weights)[1][:, n_sources]
    (row,) = along((strongest * weights)[None])
    return abs(neighbour_correlation(row)) < WHITE_ENOUGH + SIGNIFICANT / len(row) ** 0.5


def neighbour_correlation(row: Array) -> float:
    """The correlation between neighbouring samples."""
    return float(row[1:] @ row[:-1] / (row @ row + 1e-300))


def kurtosis(row: Array) -> float:
    squares = row * row / (row @ row + 1e-300)
    return float(len(row) * (squares @ squares))


def _noise_score(values: Array, vectors: Array, n_sources: int, count: int) -> tuple[Array, Array]:
    """Gradient and information of the likelihood in the log variances, from a whitened spectrum."""
    outside = vectors[:, n_sources:]
    score = outside**2 @ (values[n_sources:] - 1)
    return count / 2 * score, count / 2 * (outside @ outside.T) ** 2


def _count_sources(covariance: Covariance, along: Along, rank: int, total: int) -> tuple[int, str]:
    channels = covariance.size
    values, vectors = covariance.spectrum(np.ones(channels))
    # Noise that is smooth, or strong in only a few places, has in effect fewer samples.
    (weakest,) = along(vectors.T[rank - 1 : rank])
    memory, unevenness = neighbour_correlation(weakest), max(1, kurtosis(weakest) / 3)
    count = max(int(total * ((1 - memory**2) / (1 + memory**2)) ** 2 / unevenness), channels + 1)
    found = above_noise(values[:rank], count)
    if rank == channels:
        found = _fewer_with_unequal_noise(covariance, along, found, count, total)
    # The weakest few sources may have like powers by chance, so odd noise must fill more room.
    spare = max(4, rank // 2) if _is_structured(weakest) and rank <= 4 * MANY_SOURCES else 2
    if rank < min(channels, total) - 1 and found > rank - max(4, rank // 2):
        found = rank  # noise would have filled the directions that are empty
    elif not 0 < found <= rank - spare:
        # A few samples of more data could not show structure that is there.
        blind = len(weakest) < min(total, FEW_SAMPLES)
        found = rank if blind else _count_structured(vectors.T[:rank], along)
    reason = (
        "the other directions hold only noise" if found < rank else "no direction is mere noise"
    )
    if found > MANY_SOURCES and found < rank and values[found - 1] < 2 * values[found]:
        # Measured spectra vary a little everywhere, so significance alone would count dozens.
        found = min(found, int(np.searchsorted(np.cumsum(values), 0.998 * values.sum())) + 1)
        reason = "the eigenvalues fade with no edge; this many hold 99.8% of the variance"
    return found, reason


def _fewer_with_unequal_noise(
    covariance: Covariance, along: Along, found: int, count: int, total: int
) -> int:
    """Unequal noise mimics sources: find the fewest that fit when each channel has its own."""
    channels = covariance.size
    values = covariance.spectrum(covariance.unexplained**-0.5)[0]
    fewest = max(
        1,
        int((values > noise_edge(channels, count) / (1 - channels / (total + 1))).sum()),
    )
    if fewest > 2 * MANY_SOURCES:
        return fewest
    for candidate in range(fewest, min(found or channels, fewest + 4)):
        if (channels - candidate) ** 2 - channels - candidate < 4:
            break  # so free a model would fit any covariance
        noise = fit_noise(covariance, candidate, count, channels)
        fits = covariance.spectrum(noise**-0.5)[0][candidate] < noise_edge(channels, count)
        if fits and _leaves_white(covariance, along, noise, candidate):
            # What fills one channel alone, and comes in spikes, is a source and not its noise.
            loud = (noise > 0.5 * np.diag(covariance.matrix)) & (noise > 100 * noise.min())
            lone = sum(kurtosis(row) > 12 for row in along(np.eye(channels)[loud]))
            return max(candidate, min(candidate + lone, found))
    return found


def above_noise(values: Array, count: int) -> int:
    """How many eigenvalues stand above what white noise of the remaining ones' level gives."""
    remaining = np.arange(len(values), 0, -1)
    level = np.cumsum(values[::-1])[::-1] / remaining
    return int(np.argmax(values < level * noise_edge(remaining, count)))


def noise_edge(dimensions: Array | int, count: int) -> Array:
    """The Marchenko-Pastur edge, with a margin for its fluctuation."""
    return (1 + (np.sqrt(dimensions) + 2.5) / np.sqrt(count)) ** 2


def _count_structured(axes: Array, along: Along) -> int:
    """Principal components up to the last that is not white and Gaussian; all, if none is."""
    for end in range(len(axes), 0, -8):  # a few at a time, as all would be a copy of the data
        for weaker, component in enumerate(along(axes[max(end - 8, 0) : end])[::-1]):
            if _is_structured(component):
                return end - weaker
    return len(axes)


def _is_structured(row: Array) -> bool:
    departure = max(abs(kurtosis(row) - 3) / np.sqrt(24), abs(neighbour_correlation(row)))
    return bool(departure * np.sqrt(len(row)) > SIGNIFICANT)
