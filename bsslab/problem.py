"""The problem that a method sees: n rows of sparse coefficients, and an n×n mixing to find.

Projecting on the signal subspace before the transform makes the cost of an iteration independent
of the number of channels. The basis is orthonormal, so unit columns stay unit columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bsslab.arrays import TINY, Array, gram, matrix_power
from bsslab.domain import choose_domain
from bsslab.observations import Observations
from bsslab.options import Options
from bsslab.prox import mad
from bsslab.spectra import Prior
from bsslab.subspace import Subspace
from bsslab.transforms import Identity, Lapped, Transform

MAD_SAMPLES = 1024  # per band: the MAD is then good to 4%, and costs less than a step


@dataclass(frozen=True)
class Problem:
    observations: Observations
    subspace: Subspace
    samples: Array  # the centred data in the subspace
    transform: Transform
    transform_reason: str
    coefficients: Array  # Z, zero over masked samples
    used: Array  # per column: False over masked or padded samples, and on a seam
    options: Options
    prior: Prior | None = None  # from example spectra
    centre: Array | None = None  # taken from the samples, if they are the coefficients
    known_clustered: bool | None = None
    # If this is a sample of more data: sums a statistic over all the blocks of that data.
    pooled: Callable[[Callable[["Problem"], Array]], Array] | None = None

    @property
    def n_sources(self) -> int:
        return len(self.coefficients)

    @cached_property
    def covariance(self) -> Array:
        return gram(self.coefficients, self.coefficients) / self.used.sum()

    @cached_property
    def excerpt(self) -> Array:
        """About 2,000 of the coefficients that are used."""
        columns = np.flatnonzero(self.used)
        return self.coefficients[:, columns[:: len(columns) // 2048 | 1]]

    @cached_property
    def whitening(self) -> Array:
        return matrix_power(self.covariance, -0.5)

    @cached_property
    def clustered(self) -> bool:
        """Whether large coefficients come in groups, so that neighbours tell each other's size."""
        if self.known_clustered is not None:
            return self.known_clustered
        band = self.transform.bands[0]
        columns = np.flatnonzero(self.used[band.columns])[:32768]
        whiten = self.whitening.astype(self.coefficients.dtype)
        white = whiten @ self.coefficients.take(columns, axis=1)
        size = np.log(np.einsum("ij,ij->j", white, white) + 1e-4)
        size -= size.mean()
        persistence = size[1:] @ size[:-1] / (size @ size + TINY)
        if persistence > max(0.05, 4 / np.sqrt(len(size) + 1)):
            return True
        # Noise may drown the finest band; bands of unequal power are groups as well.
        groups = [self.coefficients[:, band.columns] for band in self.transform.bands]
        if isinstance(self.transform, Lapped):  # its one band holds every frequency
            groups = np.array_split(groups[0].reshape(-1, self.transform.frame), 4, axis=1)
        power = [np.var(group) for group in groups]
        return bool(max(power) > 4 * min(power))

    def noise_covariance(self, noise: Array) -> Array:
        """The covariance in the subspace of noise with these variances per channel."""
        return (self.subspace.projector * noise) @ self.subspace.projector.T

    def noise_share(self, noise: Array) -> float:
        """That noise's share of the power, in the direction where it is largest."""
        white = self.whitening @ self.noise_covariance(noise) @ self.whitening
        return float(np.linalg.eigvalsh(white)[-1])

    def band_mad(self, rows: Array) -> Array:
        """The MAD of each row in each band, as sources × bands; one column unless `per_scale`."""
        levels = [mad(rows.take(columns, axis=1)) for columns in self._mad_columns]
        return np.stack(levels, axis=1)

    def per_column(self, per_band: Array) -> Array:
        """Expand values per band so that they broadcast against the coefficients."""
        if per_band.shape[-1] == 1:
            return per_band
        sizes = [band.columns.stop - band.columns.start for band in self.transform.bands]
        return np.repeat(per_band, sizes, axis=-1)

    @cached_property
    def _mad_columns(self) -> list[Array]:
        used = np.flatnonzero(self.used)
        bands = [band.columns for band in self.transform.bands]
        groups = [used[(used >= band.start) & (used < band.stop)] for band in bands]
        groups = [g if len(g) else used for g in groups] if self.options.per_scale else [used]
        # An odd stride does not fall in step with the rows of an image.
        return [group[:: len(group) // MAD_SAMPLES | 1] for group in groups]


def build_problem(
    observations: Observations,
    subspace: Subspace,
    transform: str | Transform,
    options: Options,
    dtype: type = np.float64,
) -> Problem:
    samples = observations.project(subspace.projector)
    domain = choose_domain(samples.astype(dtype, copy=False), observations.shape, transform)
    centre, valid = None, observations.valid
    if isinstance(domain.transform, Identity):
        centre = _mode(samples if valid.all() else samples[:, valid], dtype)
    return pose(
        observations, subspace, samples, domain.transform, options, dtype, centre,
        domain.reason, domain.details,
    )  # fmt: skip


def pose(
    observations: Observations,
    subspace: Subspace,
    samples: Array,
    transform: Transform,
    options: Options,
    dtype: type,
    centre: Array | None,
    reason: str = "",
    details: Array | None = None,
) -> Problem:
    """The problem in a domain that is already chosen. `details` saves transforming again."""
    # Gaps are filled only now: smooth filling would sway the choice of domain.
    if details is None or not observations.valid.all():
        samples = observations.fill_masked(samples)
        details = transform.forward(samples.astype(dtype))[0]
    coefficients, live = details if centre is None else details - centre, observations.live
    used = np.ones(coefficients.shape[1], bool)
    if not live.all():
        coverage = transform.spread(live.astype(float))
        used = coverage >= 0.5 * coverage.max()
        if isinstance(transform, Identity) or not observations.valid.all():
            # The edge of a padded area is signal; what was copied into a masked one is not.
            known = transform.spread(observations.valid.astype(float))
            coefficients = coefficients * (known >= 0.5 * known.max())
    used[transform.seams()] = False
    return Problem(
        observations, subspace, samples, transform, reason, coefficients, used, options,
        centre=centre,
    )  # fmt: skip


def _mode(samples: Array, dtype: type) -> Array:
    """The point around which the samples crowd: sparse sources rest there, not at their mean."""
    samples = samples[:, :: samples.shape[1] // 16384 | 1].astype(dtype)
    covariance = gram(samples, samples) / samples.shape[1]
    white: Array = matrix_power(covariance, -0.5).astype(dtype) @ samples
    centre: Array = np.zeros((len(samples), 1), dtype)
    for _ in range(25):  # Weiszfeld's iteration for the spatial median
        away = white - centre
        weights = 1 / np.sqrt(np.einsum("ij,ij->j", away, away) + 1e-20)
        step = away @ weights[:, None] / weights.sum()
        centre += step
        if np.abs(step).max() * weights.mean() < 1e-3:
            break
    return (matrix_power(covariance, 0.5) @ centre).astype(dtype)
