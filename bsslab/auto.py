"""The defaults: separate by sparsity, and start again if the data proves to be of another kind."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from bsslab.arrays import TINY, Array, matrix_power
from bsslab.nonnegative.cone import check_sign
from bsslab.nonnegative.recognise import fills_cone, is_nonnegative, is_physical, looks_nonnegative
from bsslab.planning import Request, plan_nonnegative, plan_signed
from bsslab.problem import Problem
from bsslab.solver import Iterate, Run, drive, finish
from bsslab.sparse.halves import halves_disagree
from bsslab.structure import kurtosis
from bsslab.subspace import RankError
from bsslab.transforms import Identity, Lapped
from bsslab.verdict import UNSTABLE

FIRM, CERTAIN = 30, 1e4  # firmnesses that need no second opinion from wavelets, and from ICA
WAVELETS = ("wavelet", "haar")


def drive_request(request: Request, nonnegative: bool | None) -> Iterator[Iterate]:
    """Run what was asked for, or the defaults if nothing was."""
    if nonnegative:
        check_sign(request.observations)
        if request.examples is not None:
            guided = finish(drive(plan_signed(replace(request, method="auto", options={}))))
            request = replace(request, options={"start": guided.mixing, **request.options})
        return drive(plan_nonnegative(request))
    unguided = request.examples is None and not request.options
    if request.method == request.transform == "auto" and unguided:
        return drive_auto(request, may_be_nonnegative=nonnegative is None)
    return drive(plan_signed(request))


def drive_auto(request: Request, may_be_nonnegative: bool) -> Iterator[Iterate]:
    positive = may_be_nonnegative and looks_nonnegative(request.observations)
    try:
        return _with_second_opinions(request, plan_signed(request), positive)
    except RankError:
        if not (positive and is_nonnegative(request.observations)):
            raise
    # Exact abundances sum to one, so centring took a direction away.
    return drive(plan_nonnegative(request, "the mean fills a direction of its own"))


def _with_second_opinions(request: Request, sparse: Run, positive: bool) -> Iterator[Iterate]:
    for current in drive(sparse):
        if current.stop_reason:
            *before, last = _in_wavelets(request, current) or [current]
            other = _as_abundances(request, last) if positive else None
            yield from other or _as_flat_sources(request, last) or [*before, _double_checked(last)]
        else:
            yield current


def _double_checked(last: Iterate) -> Iterate:
    problem = last.run.problem
    # A sample of more data has been refined on none of it yet.
    whole = last.stop_reason == "converged" and not problem.observations.population
    return (
        replace(last, stop_reason=UNSTABLE)
        if whole and halves_disagree(problem, last.state)
        else last
    )


def _in_wavelets(request: Request, sparse: Iterate) -> list[Iterate] | None:
    """Cosines look sparse when all the sources share one steep spectrum, yet tell none apart."""
    if not isinstance(sparse.run.problem.transform, Lapped) or sparse.state.firmness > FIRM:
        return None
    reason = "cosines are sparser, but wavelets tell the sources apart better"
    runs = [plan_signed(replace(request, transform=name), transform=reason) for name in WAVELETS]
    best = max((list(drive(run)) for run in runs), key=lambda steps: steps[-1].state.firmness)
    return best if best[-1].state.firmness > 2 * sparse.state.firmness else None


def _as_abundances(request: Request, sparse: Iterate) -> Iterator[Iterate] | None:
    if is_physical(sparse.result, request.observations) or not is_nonnegative(request.observations):
        return None
    reason = "a signed fit is unphysical, and the data fills a cone out to its faces"
    steps = drive(plan_nonnegative(request, reason))
    first = next(steps)
    if fills_cone(first.run.problem, first.state.mixing, sparse.result):
        return chain([first], steps)
    return None


def _as_flat_sources(request: Request, sparse: Iterate) -> list[Iterate] | None:
    """Square waves and uniform noise are flatter than a Gaussian, and ICA finds them better."""
    problem = sparse.run.problem
    unstructured = isinstance(problem.transform, Identity)
    # The pixels of photographs are flat too, but too dependent for ICA.
    open_to_doubt = len(problem.observations.shape) == 1 and sparse.state.firmness < CERTAIN
    if not (unstructured or open_to_doubt) or not _has_flat_direction(problem):
        return None
    reason = "a source is flatter than a Gaussian, so sparsity cannot find it"
    by_ica = replace(request, method="efica", transform="identity")
    steps = list(drive(plan_signed(by_ica, method=reason, transform="ICA works on the samples")))
    # A smooth signal has few independent samples, so ICA can win by chance; not in every part.
    samples = problem.samples[:, problem.observations.live]
    gains = [
        _dependence(part, sparse.state.mixing) - _dependence(part, steps[-1].state.mixing)
        for part in np.array_split(samples, 1 if unstructured else 3, axis=1)
    ]
    return steps if min(gains) > 0 else None


def _dependence(samples: Array, mixing: Array) -> float:
    """The mutual information of the sources, up to a constant, from the gaps between quantiles."""
    unmixing = np.linalg.pinv(mixing)
    edges = np.quantile(unmixing @ samples, np.linspace(0.002, 0.998, 41), axis=1)
    # Without a least gap, one source with few levels would outweigh all the others.
    gaps = np.diff(edges, axis=0) + 2e-3 * np.ptp(edges, axis=0) + TINY
    return float(np.log(gaps).mean(axis=0).sum() - np.linalg.slogdet(unmixing)[1])


def _has_flat_direction(problem: Problem) -> bool:
    """Whether some direction has clearly negative kurtosis, by the fourth-moment matrix."""
    live = np.flatnonzero(problem.observations.live)
    samples = problem.samples.take(live[:: len(live) // 8192 | 1], axis=1)
    samples = samples - samples.mean(axis=1, keepdims=True)
    n_sources, count = samples.shape
    white = matrix_power(samples @ samples.T / count, -0.5) @ samples
    moments = (white * np.einsum("ij,ij->j", white, white)) @ white.T / count
    # Its eigenvectors are near the sources, even where heavy tails make its eigenvalues noisy.
    least = min(map(kurtosis, np.linalg.eigh(moments)[1].T @ white))
    # Equally flat sources leave those eigenvectors arbitrary. The trace sums all their kurtoses.
    gaussian = n_sources * (n_sources + 2)
    flat_on_the_whole = np.trace(moments) - gaussian < -4 * np.sqrt(8 * gaussian / count)
    return n_sources > 1 and bool(flat_on_the_whole or least - 3 < -4 * np.sqrt(24 / count))
