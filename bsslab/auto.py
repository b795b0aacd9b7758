"""The defaults: separate by sparsity, and start again if the data proves to be of another kind."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from bsslab.flat import has_flat_direction, information_gain
from bsslab.nonnegative.cone import check_sign
from bsslab.nonnegative.recognise import fills_cone, is_nonnegative, is_physical, looks_nonnegative
from bsslab.planning import Request, plan_nonnegative, plan_signed
from bsslab.recurrence import chance_pairs
from bsslab.solver import Iterate, Run, drive, finish
from bsslab.sparse.halves import halves_disagree
from bsslab.subspace import RankError
from bsslab.transforms import Identity, Lapped
from bsslab.verdict import UNSTABLE

FIRM, CERTAIN = 30, 1e4  # firmnesses: enough to overrule wavelets, and a small gain by ICA
BIASES_ICA = 0.05  # the noise's share of the power in some direction
PLAIN_GAIN = 0.08  # of information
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
    if not isinstance(sparse.run.problem.transform, Lapped) or _firmness(sparse) > FIRM:
        return None
    reason = "cosines are sparser, but wavelets tell the sources apart better"
    runs = [plan_signed(replace(request, transform=name), transform=reason) for name in WAVELETS]
    best = max((list(drive(run)) for run in runs), key=lambda steps: _firmness(steps[-1]))
    return best if _firmness(best[-1]) > 2 * _firmness(sparse) else None


def _firmness(sparse: Iterate) -> float:
    return float(sparse.state.firmness.min())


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
    problem, noise = sparse.run.problem, sparse.state.noise
    unstructured = isinstance(problem.transform, Identity)
    # The pixels of photographs are flat too, but too dependent for ICA.
    if not (unstructured or len(problem.observations.shape) == 1):
        return None
    certain = not unstructured and _firmness(sparse) > CERTAIN
    tones = isinstance(problem.transform, Lapped) and _firmness(sparse) > FIRM
    if tones and (certain or problem.noise_share(noise) > BIASES_ICA):
        return None
    if not has_flat_direction(problem):
        return None

    def by_ica(method: str) -> list[Iterate]:
        reason = "a source is flatter than a Gaussian, so sparsity cannot find it"
        on_samples = replace(request, method=method, transform="identity")
        run = plan_signed(on_samples, method=reason, transform="ICA works on the samples")
        return list(drive(run))

    steps = by_ica("efica")
    # A smooth signal has few independent samples, so ICA can win by chance; not in every part.
    samples = problem.samples[:, problem.observations.live]
    gains = [
        information_gain(part, sparse.state.mixing, steps[-1].state.mixing)
        for part in np.array_split(samples, 1 if unstructured else 3, axis=1)
    ]
    # Even a firm fit can be wrong, since wavelets hardly see a slow, clean wave.
    if min(gains) <= 0 or (certain and max(gains) < PLAIN_GAIN):
        return None
    problem = steps[-1].run.problem
    if problem.subspace.noise is not None and problem.noise_share(noise) > BIASES_ICA:
        steps = by_ica("noisy_ica")
    unmixing = np.linalg.pinv(steps[-1].state.mixing)
    # A few periods of a wave hardly recur, but ICA gains far more on them than on a drift.
    credit = np.full_like(unmixing, 10 * max(gains) if certain else 5 * min(gains))
    return None if len(chance_pairs(problem, unmixing, noise, credit)) else steps
