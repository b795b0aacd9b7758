"""Turn a state in the signal subspace into a Separation in the user's channels and units."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.noise import channel_noise
from bsslab.problem import Problem
from bsslab.result import Separation
from bsslab.verdict import judge_factors, judge_independence, judge_sparsity


def lift_mixing(problem: Problem, mixing: Array) -> Array:
    return problem.observations.all_channels(problem.subspace.basis @ unit_columns(mixing))


def assemble(
    problem: Problem,
    state: Any,
    stop_reason: str,
    params: dict[str, Any],
    history: dict[str, Array],
    removed: Callable[[Problem, Any], Array] | None = None,
) -> Separation:
    """`removed` gives the unmixed coefficients that the method puts down to noise."""
    observations = problem.observations
    mixing, unmixing = lift_mixing(problem, state.mixing), np.linalg.pinv(state.mixing, rcond=1e-8)
    sources = unmixing @ problem.samples
    if removed is not None:
        sources -= problem.transform.inverse(removed(problem, state))
    means = unmixing @ problem.subspace.projector @ observations.mean[observations.channels]

    order, signs = np.arange(problem.n_sources), np.ones(problem.n_sources)
    if problem.prior is None:
        signs = np.sign(mixing[np.abs(mixing).argmax(axis=0), order])
        order = np.argsort(-np.vecdot(sources, sources), kind="stable")
    sources = np.diag(observations.scale * signs)[order] @ sources
    sources += (means * signs)[order, None]
    if not observations.valid.all():
        sources[:, ~observations.valid] = np.nan

    noise = state.noise if hasattr(state, "noise") else channel_noise(problem, unmixing)
    thresholded = state.sources[order] if hasattr(state, "sources") else None
    verdict = judge_factors(stop_reason, params, thresholded, problem.whitening @ state.mixing)
    firmness = np.broadcast_to(getattr(state, "firmness", np.inf), unmixing.shape)[order][:, order]
    verdict = judge_sparsity(verdict, problem, unmixing[order], noise, firmness)
    if params["method"] == "newton":
        verdict = judge_independence(verdict, problem, unmixing[order], noise)
    stop_reason, advice = verdict
    return Separation(
        mixing=(mixing * signs)[:, order],
        sources=sources.reshape(-1, *observations.shape),
        offset=observations.mean - mixing @ means,
        data=observations.data,
        noise_std=observations.all_channels(np.sqrt(noise) * observations.scale),
        stop_reason=stop_reason,
        warnings=[*observations.notes, *advice],
        params=params,
        history=history,
        channel_names=observations.names,
    )
