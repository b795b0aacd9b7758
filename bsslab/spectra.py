"""Semi-blind separation: correct a blind mixing with example spectra.

The data fixes the subspace that holds the columns. Within it, column j is the direction that its
examples explain best. How badly they explain even that direction measures how far they can be
trusted, and the blind column is moved only by as much as it disagrees beyond that doubt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.metrics import Alignment, align

RIDGES = 10.0 ** np.arange(-10, -1)
NAMING_RIDGE = 1e-6
LONE_EXAMPLE_ERROR = 0.05  # radians, assumed where the data has no room to reveal it
# Levels of distrust: up to which the data is like the examples; from which they mislead as often
# as they help; and from which they are no guide at all.
EXACT, LOOSE, USELESS = 0.05, 0.2, 0.5
DEPENDENT = 0.2  # a rank correlation of two sources' sizes; more is needed of few samples
TYPICAL = 0.15  # of the worst case, in which all the misfit lies along one axis


class Family(NamedTuple):
    """All that the prior needs of the examples: per column, their principal shapes."""

    shapes: Array  # sources × rank × channels, with orthonormal rows
    power: Array  # sources × rank
    mean: Array  # channels × sources
    size: int  # the number of examples

    def on(self, channels: Array) -> "Family":
        """The family as these channels alone see it."""
        if len(channels) == len(self.mean):
            return self
        spread = self.shapes[..., channels] * np.sqrt(self.power)[..., None]
        _, singular, shapes = np.linalg.svd(spread, full_matrices=False)
        return Family(shapes, singular**2, self.mean[channels], self.size)


class Prior(NamedTuple):
    """Per column, in subspace coordinates: axes, best first, and the doubt along the others."""

    axes: Array  # sources × n × n
    doubt: Array  # sources × (n − 1) variances
    distrust: Array  # the worst such variance, if the worst misfit held for every column

    @property
    def trusted(self) -> bool:
        return bool(self.distrust < LOOSE)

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


def spectral_family(examples: Array) -> Family:
    examples = unit_columns(examples)
    _, singular, shapes = np.linalg.svd(examples.transpose(2, 0, 1), full_matrices=False)
    return Family(shapes, singular**2 / len(examples), examples.mean(axis=0), len(examples))


def spectral_prior(examples: Array, basis: Array) -> Prior:
    return family_prior(spectral_family(examples), basis)


def family_prior(family: Family, basis: Array) -> Prior:
    """The prior in the subspace with this basis. Leading axes of the basis are a batch."""
    channels, n_sources = basis.shape[-2:]
    unseen = (LONE_EXAMPLE_ERROR / (family.size * (1 + channels - n_sources))) ** 2
    overlap = family.shapes @ basis[..., None, :, :]
    power = family.power[:, None]
    ridges = RIDGES.reshape(-1, *[1] * overlap.ndim)
    # ridge·(second moment + ridge)⁻¹ in the subspace: 0 along the examples, 1 across them.
    misfit = np.eye(n_sources) - (overlap.mT * (power / (power + ridges))) @ overlap
    values, axes = np.linalg.eigh(misfit)
    best, others = values[..., :1].clip(0) + unseen, values[..., 1:].clip(1e-15)
    # Wrong examples can still fit one column well, or all fit the same one.
    distinct = np.linalg.svd(axes[..., 0], compute_uv=False)[..., -1]
    distrust = best.max(axis=(-2, -1)) / others.min(axis=(-2, -1), initial=1) / (distinct**2 + TINY)
    chosen = (distrust.argmin(axis=0), *np.indices(distrust.shape[1:]))
    axes, doubt, distrust = axes[chosen], (best / others)[chosen], distrust[chosen]
    doubt *= (TYPICAL + np.minimum(distrust / USELESS, 1) ** 2)[..., None, None]

    typical = unit_columns(basis.mT @ family.mean).mT
    # Examples that are not trusted still name the columns.
    columns = np.where((distrust < USELESS)[..., None, None], axes[..., 0], typical)
    axes[..., 0] = columns * np.where(np.vecdot(columns, typical) < 0, -1, 1)[..., None]
    return Prior(axes, doubt, distrust)


def named(mixing: Array, family: Family) -> Alignment:
    """The order and signs in which the examples explain the columns best, even if not well."""
    from scipy.optimize import linear_sum_assignment

    explained = family.power / (family.power + NAMING_RIDGE)
    fit = np.einsum("jr,jrk->jk", explained, (family.shapes @ unit_columns(mixing)) ** 2)
    order = linear_sum_assignment(np.sqrt((1 - fit).clip(0)))[1]
    return Alignment(order, np.where(np.vecdot(mixing.T[order], family.mean.T) < 0, -1, 1))


def light_up_together(sources: Array) -> bool:
    """Whether the sizes of some two rows go together. Sparsity alone then gives a biased mixing."""
    correlation = np.corrcoef(np.abs(sources).argsort().argsort()) - np.eye(len(sources))
    return bool(correlation.max() > max(DEPENDENT, 3.5 / np.sqrt(sources.shape[1])))


def corrected(mixing: Array, prior: Prior) -> Array:
    """The blind mixing in the examples' order, pulled towards them by a James-Stein rule."""
    blind = align(mixing, prior.mixing).columns(mixing)
    if not prior.trusted:
        return blind
    parts = np.einsum("jik,ij->jk", prior.axes, blind)
    parts[:, 1:] *= np.minimum(1, prior.doubt / (parts[:, 1:] ** 2 + TINY))
    return unit_columns(np.einsum("jik,jk->ij", prior.axes, parts))
