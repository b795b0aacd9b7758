"""What the user asked of a sampler, checked."""

from dataclasses import dataclass
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from bsslab.bayes.scale_mixture import SHAPES
from bsslab.options import check_count

PRIORS = {
    "wavelet": "GE wavelets",
    "tree": "GE, across scales",
    "markov": "Gauss-Markov pixels",
    "gaussian": "Gaussian i.i.d. pixels",
}
MOST_ENTRIES = 1000  # of A: the curvature in all of them is measured and decomposed
MOST_VALUES = 2**26  # of X, times the chains


@dataclass(frozen=True)
class Settings:
    """See `bsslab.sample`. It is stored in `Posterior.params`, from which a run resumes."""

    n_sources: int
    prior: str
    sampler: str
    hyperpriors: str
    transform: str
    beta_s: float | None
    beta_noise: float
    mixing_mean: Any
    mixing_variance: Any
    chains: int
    seed: int

    def __post_init__(self) -> None:
        check_count("n_sources", self.n_sources)
        check_count("chains", self.chains)
        _check_choice("prior", self.prior, *PRIORS)
        _check_choice("sampler", self.sampler, "auto", "paper")
        _check_choice("hyperpriors", self.hyperpriors, "auto", "paper")
        for name, beta in (("beta_s", self.beta_s), ("beta_noise", self.beta_noise)):
            if beta is not None and not (isinstance(beta, Real) and SHAPES[0] <= beta <= SHAPES[1]):
                raise ValueError(f"{name} must be a number from 0.3 to 2, not {beta!r}.")
        if self.prior in ("gaussian", "markov") and (self.beta_s != 2 or self.transform != "auto"):
            raise ValueError(
                f"prior={self.prior!r} is a Gaussian model of the samples themselves. Leave out "
                "beta_s and transform, or use prior='wavelet'."
            )
        if self.prior == "tree" and self.hyperpriors == "paper":
            raise ValueError(
                "The paper announces the Markov chain across scales, but gives no sampler or "
                "priors for it. With prior='tree', leave sampler and hyperpriors at 'auto'."
            )
        if self.prior == "tree" and self.transform in ("identity", "lapped"):
            raise ValueError("prior='tree' needs scales. Give a wavelet as the transform.")
        if self.beta_noise != 2 and self.sampler != "paper":
            raise ValueError(
                "Only sampler='paper' takes noise that is not Gaussian (beta_noise=2)."
            )

    def check_size(self, shape: tuple[int, ...]) -> None:
        """`shape` is the data's, channels first."""
        if shape[0] * self.n_sources > MOST_ENTRIES:
            raise ValueError(
                f"A would have {shape[0]} × {self.n_sources} entries, above the limit of "
                f"{MOST_ENTRIES}. Average neighbouring channels, or use bsslab.separate."
            )
        if self.chains * prod(shape) > MOST_VALUES:
            raise ValueError(
                f"{self.chains} chains on {prod(shape)} values are above the limit of "
                f"{MOST_VALUES:.1e} in all. Sample a crop, or use bsslab.separate."
            )

    def mixing_prior(self, channels: int) -> tuple[Any, Any]:
        """The mean and variance of every entry of A."""
        shape = (channels, self.n_sources)
        mean, variance = (np.asarray(x, float) for x in (self.mixing_mean, self.mixing_variance))
        if not (
            {mean.shape, variance.shape} <= {(), shape}
            and np.isfinite(mean + variance).all()
            and (variance > 0).all()
        ):
            raise ValueError(
                f"mixing_mean and mixing_variance must each be a finite number, or an array of "
                f"shape {shape}, and the variances must be positive."
            )
        return np.broadcast_to(mean, shape), np.broadcast_to(variance, shape)


def _check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"Unknown {name} {value!r}. Choose from: {', '.join(choices)}.")
