"""The signal subspace: the span of the mixing, with the noise of each channel."""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.counting import count_sources, plainly_more
from bsslab.covariance import Covariance, covariance_of, fit_noise, strongest_left
from bsslab.observations import Observations
from bsslab.structure import is_structured, is_white

MOST_SOURCES = 512  # every pair of sources is solved for and tested


class RankError(ValueError):
    """More sources were asked for than the centred data has directions."""


class Subspace(NamedTuple):
    basis: Array  # channels × sources, orthonormal
    projector: Array  # sources × channels: the least noisy left inverse of the basis
    noise: Array | None  # variance per channel; None when no direction holds white noise alone
    reason: str  # for the number of sources
    too_small: bool = False  # plainly, a source was left out


def find_subspace(observations: Observations, n_sources: int | None) -> Subspace:
    """Remembered, since the defaults may try several methods on the same data."""
    covariance = covariance_of(observations)
    if n_sources not in covariance.subspaces:
        covariance.subspaces[n_sources] = _find_subspace(covariance, n_sources)
    return covariance.subspaces[n_sources]


def _find_subspace(covariance: Covariance, wanted: int | None) -> Subspace:
    check_rank(covariance.rank, wanted or 0)
    n_sources, reason = count_sources(covariance) if wanted is None else (wanted, "as asked")
    check_sources(n_sources)
    noise, weights, too_small = None, np.ones(covariance.size), False
    if n_sources < covariance.size:
        noise = fit_noise(covariance, n_sources, covariance.count)
    if noise is not None and noise.all():
        left = strongest_left(covariance, noise, n_sources)
        too_small = bool(wanted) and is_structured(left) and plainly_more(covariance, n_sources)
        # Measured data often leaves signal outside the subspace, which is no measure of the noise.
        noise, weights = (noise, noise**-0.5) if is_white(left) else (None, weights)
    vectors = covariance.leading(weights, n_sources)[1]
    basis, triangle = np.linalg.qr(vectors / weights[:, None])
    return Subspace(basis, triangle @ (vectors.T * weights), noise, reason, too_small)


def check_sources(n_sources: int) -> None:
    if n_sources > MOST_SOURCES:
        raise ValueError(
            f"{n_sources} sources are above the limit of {MOST_SOURCES}. Pass a smaller n_sources."
        )


def check_rank(rank: int, n_sources: int) -> None:
    if n_sources > rank:
        raise RankError(
            f"{n_sources} sources were asked for, but the data has rank {rank}: it varies along "
            f"only {rank} directions. Ask for at most {rank}, or add independent channels."
        )
