"""The data as a sampler sees it: coefficients in the source model's basis, and the way back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pywt

from bsslab.arrays import Array
from bsslab.bayes.basis import Basis, Cosine
from bsslab.bayes.settings import Settings
from bsslab.observations import Observations


class Reading(NamedTuple):
    """What one iteration says. Arrays lead with the chain, and are in the model's units."""

    draws: dict[str, Array]  # "mixing" has unit columns; all but "noise_std" go by source
    unmixing: Array
    expected: Array | None = None  # the sources' coefficients, given all the other unknowns
    drawn: Array | None = None  # a draw of them
    scores: Array | None = None  # see `calibration`


@dataclass(frozen=True)
class Model:
    settings: Settings
    observations: Observations
    basis: Basis
    coefficients: Array  # channels × (details, then the coarse band)
    n_details: int
    used: Array  # per coefficient: whether the likelihood has it. The others are just unmixed
    means: Array  # taken off the channels
    unit: float  # one unit of `coefficients` in the user's units
    mixing_mean: Array
    mixing_variance: Array

    def sources(self, reading: Reading, modelled: Array, noise: Array | float = 0) -> Array:
        """chains × sources × samples in the user's units, from the `used` coefficients."""
        full = reading.unmixing @ (self.coefficients + noise)
        full[..., self.used] = modelled
        rows = self.basis.inverse(full[..., : self.n_details], full[..., self.n_details :])
        return (rows + (reading.unmixing @ self.means)[..., None]) * self.unit


def build_model(observations: Observations, settings: Settings, domain: str) -> Model:
    """`domain` is "identity", "cosine", "lapped" or the name of a wavelet."""
    if domain not in ("identity", "cosine", "lapped", *pywt.wavelist(kind="discrete")):
        raise ValueError(
            f"Unknown transform {domain!r}. The samplers need an orthonormal one: 'identity', "
            "'lapped', 'wavelet', or a wavelet such as 'haar' or 'db2'."
        )
    basis, channels = Basis.named(domain, observations.shape), observations.channels
    if isinstance(basis.transform, Cosine) and not observations.valid.all():
        raise ValueError(
            "prior='markov' cannot leave samples out. Crop the data, or use 'wavelet'."
        )
    rows = observations.fill_masked(observations.centred) * observations.scale
    means, used = observations.mean[channels], basis.used(observations.live)
    if used.sum() < 8 * settings.n_sources:
        raise ValueError(
            f"Only {used.sum()} coefficients are clear of the mask and the edges: too few. "
            "Give more data, or use transform='identity'."
        )
    published = settings.hyperpriors == "paper"
    if published and settings.prior != "markov":  # whose differences cannot see a mean
        rows, means = rows + means[:, None], 0 * means
    details, coarse = basis.forward(rows)
    # The coarse band is neither sparse nor independent between sources, but the paper keeps it.
    whole = published and settings.prior == "wavelet"
    unit = float(np.sqrt(np.mean(details[:, used] ** 2)))
    mean, variance = settings.mixing_prior(len(observations.original))
    return Model(
        settings,
        observations,
        basis,
        coefficients=np.hstack([details, coarse]) / unit,
        n_details=details.shape[1],
        used=np.append(used, np.full(coarse.shape[1], whole)),
        means=means / unit,
        unit=unit,
        mixing_mean=mean[channels],
        mixing_variance=variance[channels],
    )
