"""Turn a solver's state into a Separation in the user's channels and units, with a verdict."""

from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.identifiability import ambiguous_pairs, noise_only
from bsslab.methods import Method
from bsslab.noise import channel_noise
from bsslab.problem import Problem
from bsslab.result import Separation

COLLAPSED = 0.03  # least singular value of the whitened mixing; uncorrelated sources give 1


def lift_mixing(problem: Problem, mixing: Array) -> Array:
    """From the subspace to all channels, with zeros for those left out."""
    observations = problem.observations
    lifted = np.zeros((len(observations.original), problem.n_sources))
    lifted[observations.channels] = problem.subspace.basis @ unit_columns(mixing)
    return lifted


def assemble(
    problem: Problem,
    method: Method,
    state: Any,
    stop_reason: str,
    params: dict[str, Any],
    history: dict[str, Array],
) -> Separation:
    observations, reduced = problem.observations, state.mixing
    mixing, unmixing = lift_mixing(problem, reduced), np.linalg.pinv(reduced, rcond=1e-8)
    sources = unmixing @ problem.samples
    if method.removed is not None:
        sources -= problem.transform.inverse(method.removed(problem, state))
    means = unmixing @ problem.subspace.projector @ observations.mean[observations.channels]
    offset = observations.mean - mixing @ means

    order = np.argsort(-np.einsum("ij,ij->i", sources, sources), kind="stable")
    signs = np.sign(mixing[np.abs(mixing).argmax(axis=0), range(len(order))])
    sources *= observations.scale * signs[:, None]
    sources += (means * signs)[:, None]
    sources[:, ~observations.valid] = np.nan

    noise = np.zeros(len(mixing))
    noise[observations.channels] = (
        state.noise if hasattr(state, "noise") else channel_noise(problem, unmixing)
    )
    stop_reason, advice = _verdict(problem, state, stop_reason, order, noise, params)
    return Separation(
        mixing=(mixing * signs)[:, order],
        sources=sources[order].reshape(-1, *observations.shape),
        offset=offset,
        data=observations.original.reshape(-1, *observations.shape),
        noise_std=np.sqrt(noise) * observations.scale,
        stop_reason=stop_reason,
        warnings=[*observations.notes, *advice],
        params=params,
        history=history,
    )


def _verdict(
    problem: Problem,
    state: Any,
    stop_reason: str,
    order: Array,
    noise: Array,
    params: dict[str, Any],
) -> tuple[str, list[str]]:
    """A solver that has stopped moving has not always separated anything."""
    if stop_reason == "running":
        return stop_reason, []
    if hasattr(state, "sources") and not (alive := state.sources.any(axis=1)[order]).all():
        return "source removed", [
            f"The threshold removed all of source {_listed(np.flatnonzero(~alive))}, so its column "
            "of the mixing is arbitrary. Lower lam or kappa, or ask for fewer sources."
        ]
    lam = problem.options.lam
    if problem.options.kappa == 0 or (lam is not None and not np.any(lam)):
        return "no threshold", [
            "A threshold of 0 asks for no sparsity, so any mixing fits. Raise lam or kappa."
        ]
    if (
        np.linalg.svd(unit_columns(problem.whitening @ state.mixing), compute_uv=False)[-1]
        < COLLAPSED
    ):
        return "collapsed", [
            "The columns of the mixing have merged. Ask for fewer sources, or use method='auto'."
        ]
    unmixing = np.linalg.inv(state.mixing)[order]
    if len(empty := noise_only(problem, unmixing, noise[problem.observations.channels])):
        return "not identifiable", [
            f"Source {_listed(empty)} is not identifiable: it is no stronger than the noise. Ask "
            "for fewer sources, or leave n_sources to be estimated."
        ]
    advice = []
    if stop_reason == "max_iter":
        advice.append(
            f"The solver was still moving when it reached its limit (max_iter={params['max_iter']}"
            "). Raise max_iter, or try another method or number of sources."
        )
    if pairs := ambiguous_pairs(problem, unmixing):
        stop_reason = "not identifiable"
        advice.append(
            f"Sources {_listed(np.unique(pairs))} are not identifiable: other mixes of them fit as "
            "well, as happens with Gaussian sources or with the parts of one larger source. The "
            "rest are unaffected. Give more samples, or try another transform or n_sources."
        )
    return stop_reason, advice


def _listed(indices: Array) -> str:
    return ", ".join(map(str, indices))
