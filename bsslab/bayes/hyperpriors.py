"""Priors on the noise levels and on the sources' scales.

Each takes log σ (chains × channels), the log std of each subband of each source when the columns
of A have unit norm (chains × sources × subbands), and the log norms of those columns. It returns
the log density, and its gradient in each of the three.
"""

from dataclasses import dataclass

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.scale_mixture import alpha_per_std

# Channels depart from their common level by a Student law. When m = n the data says little about
# single channels, and a free one would collapse to no noise at all.
DEPARTURE, FREEDOM = 0.05, 20


class UnitFree:
    """Broad, for data scaled to unit power. Like subbands have like scales.

    The channels' common noise variance is exponential, and so nearly flat. A prior that is flat in
    its logarithm would put most of its mass where there is no noise to be seen.
    """

    floor = 1e-8  # added to σ², so that data with no noise has a posterior

    def __init__(self, levels: Array) -> None:
        trend = levels - 1.0
        self.covariance = (
            3.0**2  # the source's strength
            + 1.0**2 * np.outer(trend, trend)  # its growth from level to level
            + 0.3**2 * np.equal.outer(levels, levels)
            + 0.4**2 * np.eye(len(levels))
        )
        self._precision = np.linalg.inv(self.covariance)

    def __call__(self, noise: Array, scales: Array, norms: Array) -> tuple[Array, ...]:
        channels, common = noise.shape[1], noise.mean(axis=1, keepdims=True)
        departures, level = noise - common, np.exp(2 * common)
        spread = FREEDOM * DEPARTURE**2 + np.vecdot(departures, departures)[:, None]
        power, by_scale = FREEDOM + channels - 1, -scales @ self._precision
        of_noise = 2 * common - level - power / 2 * np.log(spread)
        by_noise = 2 * (1 - level) / channels - power * departures / spread
        return (
            of_noise[:, 0] + (by_scale * scales).sum(axis=(1, 2)) / 2,
            by_noise,
            by_scale,
            0 * norms,
        )


@dataclass(frozen=True)
class Published:
    """The paper's Gamma(2, 1) priors on every 1/α^β, which depend on the data's units."""

    beta_s: float
    unit: float  # one unit of the scaled data, in the user's
    floor = 0.0

    def __call__(self, noise: Array, scales: Array, norms: Array) -> tuple[Array, ...]:
        log_alphas = scales[..., 0] - norms + np.log(self.unit * alpha_per_std(self.beta_s))
        of_noise, by_noise = _gamma(noise + np.log(self.unit * np.sqrt(2)), 2)
        of_scales, by_scale = _gamma(log_alphas, self.beta_s)
        return of_noise + of_scales, by_noise, by_scale[..., None], -by_scale


def _gamma(log_alphas: Array, beta: float) -> tuple[Array, Array]:
    rates = np.exp(-beta * log_alphas)
    return (-2 * beta * log_alphas - rates).sum(axis=1), beta * (rates - 2)
