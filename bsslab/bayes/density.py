"""The posterior density that the default sampler explores, and its gradient.

The unknowns are one vector of parameters per chain, and the latent scores of the source model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.hyperpriors import Published, UnitFree
from bsslab.bayes.likelihood import Data, Likelihood
from bsslab.bayes.sources import Gaussian

# A column of A is its parameter, with the norm raised to this power. The data leaves that norm
# free, and so the parameter stays in a thin shell, on which a direction always has the same width.
SHELL = 10


class Parts(NamedTuple):
    columns: Array  # chains × channels × sources
    noise: Array  # chains × channels: log σ
    scales: Array  # chains × sources × subbands: log std, when the columns have unit norm
    own: Array  # chains × kinds × sources: the parameters of the source model

    def joined(self) -> Array:
        return np.concatenate([part.reshape(len(part), -1) for part in self], axis=1)


class Point(NamedTuple):
    value: Callable[[], Array]  # the log density, computed only where a trajectory ends
    by_parameter: Array
    by_latent: Array
    likelihood: Likelihood


@dataclass(frozen=True)
class Density:
    data: Data
    starts: Array  # of the subbands
    sources: Gaussian
    hyperprior: UnitFree | Published
    mixing_mean: Array  # channels × sources
    mixing_variance: Array

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.starts, append=self.data.values.shape[-1])

    def split(self, parameters: Array) -> Parts:
        (m, n), chains = self.mixing_mean.shape, len(parameters)
        first, second = m * n + m, m * n + m + n * len(self.starts)
        return Parts(
            parameters[:, : m * n].reshape(chains, m, n),
            parameters[:, m * n : first],
            parameters[:, first:second].reshape(chains, n, -1),
            parameters[:, second:].reshape(chains, len(self.sources.prior), n),
        )

    def __call__(self, parameters: Array, latents: Array) -> Point:
        columns, log_noise, scales, own = self.split(parameters)
        radii = np.sqrt(np.vecdot(columns.mT, columns.mT))[:, None]
        directions, norms, noise = columns / radii, radii**SHELL, np.exp(2 * log_noise)
        logs, back = self.sources.log_variances(own, latents)
        variances = (2 * scales).astype(np.float32).repeat(self.sizes, axis=2)
        variances += logs
        likelihood = Likelihood(
            self.data, directions, noise + self.hyperprior.floor, np.exp(variances, out=variances)
        )
        by_direction, by_noise, by_variance = likelihood.slopes()
        by_own, by_latent = back(by_variance)

        hyper = self.hyperprior(log_noise, scales, np.log(norms[:, 0]))
        gaps = directions * norms - self.mixing_mean
        pull = -gaps / self.mixing_variance * norms
        jacobian = (SHELL - 1) * columns.shape[1]
        means, stds = np.reshape(self.sources.prior, (-1, 2)).T[..., None]
        standard = (own - means) / stds

        by_direction += pull
        along = SHELL * (np.vecdot(pull.mT, directions.mT) + hyper[3]) + jacobian
        along -= np.vecdot(by_direction.mT, directions.mT)
        gradient = Parts(
            (by_direction + along[:, None] * directions) / radii,
            2 * noise * by_noise + hyper[1],
            2 * np.add.reduceat(by_variance, self.starts, axis=2) + hyper[2],
            by_own - standard / stds,
        )

        def value() -> Array:
            squares = (gaps**2 / self.mixing_variance, standard**2, latents * latents)
            gaussians = sum(part.sum(axis=(1, 2), dtype=float) for part in squares) / 2
            volume = jacobian * np.log(radii).sum(axis=(1, 2))
            return likelihood.value + hyper[0] + volume - gaussians

        return Point(value, gradient.joined(), by_latent - latents, likelihood)
