"""Checks of a separation that need no ground truth."""

from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from bsslab.api import last_iterate
from bsslab.arrays import TINY, Array
from bsslab.covariance import RANK_TOLERANCE, noise_edge
from bsslab.domain import choose_domain
from bsslab.identifiability import axis_evidence
from bsslab.inputs import Input, Mask
from bsslab.mapped import is_stored, release
from bsslab.metrics import align
from bsslab.observations import observe
from bsslab.result import Separation
from bsslab.subspace import find_subspace


class SourceEvidence(NamedTuple):
    """Each source lifts one of the `variances` above the `ceiling`."""

    variances: Array  # of the principal directions, over the largest; channels have equal noise
    ceiling: float | None  # what noise alone would reach; None if no direction is mere noise
    n_sources: int
    reason: str


def source_evidence(X: Input, *, channel_axis: int = 0, mask: Mask = None) -> SourceEvidence:
    """The number of sources that the signed methods would choose, and the spectrum behind it."""
    observations = observe(X, channel_axis, mask)
    subspace = find_subspace(observations, None)
    covariance, count = observations.covariance, observations.live.sum()
    if subspace.noise is not None and subspace.noise.all():
        covariance = covariance / np.sqrt(np.outer(subspace.noise, subspace.noise))
    variances = np.linalg.eigvalsh(covariance)[::-1]
    variances = np.maximum(variances / variances[0], RANK_TOLERANCE)
    n_sources = subspace.basis.shape[1]
    rest = variances[n_sources:]
    ceiling = float(rest.mean() * noise_edge(len(rest), count)) if len(rest) else None
    return SourceEvidence(variances, ceiling, n_sources, subspace.reason)


def excerpt(result: Separation, most_values: int = 2**22) -> Separation:
    """The result on a window in the middle of the samples, for checks that must be quick."""
    shape = np.array(result.sources.shape[1:])
    sides, most = shape.copy(), max(most_values // len(result.mixing), 8 * len(result.mixing))
    while sides.prod() > most:
        sides[sides.argmax()] //= 2
    window = (slice(None), *map(slice, (shape - sides) // 2, (shape + sides) // 2))
    return replace(
        result, sources=_copied(result.sources[window]), data=_copied(result.data[window])
    )


class ResidualStructure(NamedTuple):
    """For a residual of pure noise, `power` is at most about 1 and `memory` is near 0."""

    power: float  # variance of the residual's strongest direction, over the largest noise gives
    memory: float  # correlation between neighbouring samples along that direction

    @property
    def structured(self) -> bool:
        return self.power > 1.2 or self.memory > 0.2


def residual_structure(result: Separation) -> ResidualStructure:
    """Look for a source that was missed, or signal that was thresholded away."""
    known = np.isfinite(result.sources[0]).ravel()
    rows = result.residual.reshape(len(result.mixing), -1)[:, known]
    kept = result.mixing.any(axis=1)
    floor = 1e-6 * np.nanstd(result.sources) + TINY
    rows = rows[kept] / np.maximum(result.noise_std[kept, None], floor)
    values, vectors = np.linalg.eigh(rows @ rows.T / rows.shape[1])
    strongest = vectors[:, -1] @ rows
    return ResidualStructure(
        float(values[-1] / (1 + np.sqrt(len(rows) / rows.shape[1])) ** 2),
        float(strongest[1:] @ strongest[:-1] / max(strongest @ strongest, 0.01 * len(strongest))),
    )


def stability(
    X: Input, n_sources: int | None = None, *, restarts: int = 8, **settings: Any
) -> Array:
    """Degrees by which each column moves when the run is repeated: restarts × sources.

    Each restart leaves out a different quarter of the samples, since a fit to chance patterns can
    be the same from every start. Signed methods also get a new random start; the non-negative one
    takes its start from the data. Takes the arguments of `separate`; columns are in the order of
    its result.
    """
    reference = last_iterate(X, n_sources, **settings).result
    data, size = reference.data, reference.data[0].size
    settings |= {"method": reference.params["method"], "channel_axis": -data.ndim}
    settings["nonnegative"] = reference.params["nonnegative"]
    if reference.params["transform"] == "identity":  # which ICA would not choose for itself
        settings["transform"] = "identity"
    if "start" in reference.params and not settings["nonnegative"]:
        settings["start"] = "random"
    angles = []
    for restart in range(restarts):
        quarter = np.roll(np.arange(size) < size // 4, restart * size // restarts)
        settings["mask"] = _left_out(reference) | quarter.reshape(data.shape[1:])
        settings["seed"] = (reference.params["seed"] or 0) + restart + 1
        mixing = last_iterate(data, len(reference.sources), **settings).mixing
        matched = align(mixing, reference.mixing).columns(mixing)
        angles.append(np.arccos(np.abs(np.vecdot(matched.T, reference.mixing.T)).clip(0, 1)))
    return np.degrees(angles)


def identifiability(result: Separation) -> Array:
    """For each pair of sources, the evidence that they can be told apart, in standard errors.

    Below about 4 the pair looks Gaussian. The diagonal is infinite.
    """
    observations = observe(result.data, -result.data.ndim, _left_out(result))
    unmixed = np.linalg.pinv(result.mixing[observations.channels]) @ observations.centred
    details = choose_domain(observations.fill_masked(unmixed), observations.shape, "auto").details
    evidence = np.full((len(details), len(details)), np.inf)
    for i, j in combinations(range(len(details)), 2):
        evidence[i, j] = evidence[j, i] = axis_evidence(details[[i, j]])
    return evidence


def _left_out(result: Separation) -> Array:
    """The mask that repeats the result's choice of channels and samples."""
    return np.logical_or.outer(~result.mixing.any(axis=1), np.isnan(result.sources[0]))


def _copied(window: Any) -> Array:
    """Row by row from a map, since each touch can bring in megabytes around it."""
    if not isinstance(window, np.ndarray) or not is_stored(window):
        return np.array(window, float)
    copy, outer = np.empty(window.shape), int(np.argmax(window.strides))
    for target, source in zip(*(np.moveaxis(a, outer, 0) for a in (copy, window)), strict=True):
        target[:] = source
        release(window)
    return copy
