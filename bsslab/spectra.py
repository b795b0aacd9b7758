"""Semi-blind separation: correct a blind mixing with example spectra.

The data fixes the subspace that holds the columns. Within it, column j is the direction that its
examples explain best. How badly they explain even that direction measures how far they can be
trusted, and the blind column is moved only by as much as it disagrees beyond that doubt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.metrics import align

RIDGES = 10.0 ** np.arange(-10, -1)
LONE_EXAMPLE_ERROR = 0.05  # radians, assumed where the data has no room to reveal it
USELESS = 0.5  # a level of distrust
TYPICAL = 0.15  # of the worst case, in which all the misfit lies along one axis


class Prior(NamedTuple):
    """Per column, in subspace coordinates: axes, best first, and the doubt along the others."""

    axes: Array  # sources × n × n
    doubt: Array  # sources × (n − 1) variances
    distrust: float  # the worst such variance, if the worst misfit held for every column

    @property
    def trusted(self) -> bool:
        return bool(self.distrust < USELESS)

    @property
    def mixing(self) -> Array:
        return self.axes[:, :, 0].T


def check_spectra(spectra: ArrayLike, channels: int, n_sources: int | None) -> Array:
    """The examples as k × channels × sources."""
    examples = np.asarray(spectra, float)
    examples = examples[None] if examples.ndim == 2 else examples
    expected = (channels, n_sources or examples.shape[-1]) if examples.ndim == 3 else None
    if examples.shape[1:] != expected or not examples.size:
        raise ValueError(
            f"spectra has shape {np.shape(spectra)}. Give one matrix of {channels} channels × "
            f"{n_sources or 'n'} sources, or a stack of them along a first axis."
        )
    if not np.isfinite(examples).all() or not examples.any(axis=1).all():
        raise ValueError("spectra holds NaN, inf or an all-zero column. Drop those examples.")
    return examples


def spectral_prior(examples: Array, basis: Array) -> Prior:
    examples = unit_columns(examples)
    _, singular, shapes = np.linalg.svd(examples.transpose(2, 0, 1), full_matrices=False)
    power, overlap = singular[:, None] ** 2 / len(examples), shapes @ basis
    spare = len(basis) - basis.shape[1]
    unseen = (LONE_EXAMPLE_ERROR / (len(examples) * (1 + spare))) ** 2
    priors = []
    for ridge in RIDGES:
        # ridge·(second moment + ridge)⁻¹ in the subspace: 0 along the examples, 1 across them.
        misfit = np.eye(basis.shape[1]) - (overlap.mT * (power / (power + ridge))) @ overlap
        values, axes = np.linalg.eigh(misfit)
        best, others = values[:, :1].clip(0) + unseen, values[:, 1:].clip(1e-15)
        # Wrong examples can still fit one column well, or all fit the same one.
        distinct = np.linalg.svd(axes[:, :, 0], compute_uv=False)[-1]
        distrust = best.max() / others.min(initial=1) / (distinct**2 + TINY)
        doubt = best / others * (TYPICAL + min(distrust / USELESS, 1) ** 2)
        priors.append(Prior(axes, doubt, distrust))
    prior = min(priors, key=lambda candidate: candidate.distrust)
    typical = basis.T @ examples.mean(axis=0)
    if not prior.trusted:  # the examples still name the columns
        prior.axes[:, :, 0] = unit_columns(typical).T
    prior.axes[:, :, 0] *= np.where(np.vecdot(prior.mixing.T, typical.T) < 0, -1, 1)[:, None]
    return prior


def corrected(mixing: Array, prior: Prior) -> Array:
    """The blind mixing in the examples' order, pulled towards them by a James-Stein rule."""
    blind = align(mixing, prior.mixing).columns(mixing)
    if not prior.trusted:
        return blind
    parts = np.einsum("jik,ij->jk", prior.axes, blind)
    parts[:, 1:] *= np.minimum(1, prior.doubt / (parts[:, 1:] ** 2 + TINY))
    return unit_columns(np.einsum("jik,jk->ij", prior.axes, parts))
