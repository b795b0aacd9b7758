"""Undo the cone's scalings, to give a Separation in the user's units."""

from typing import Any

import numpy as np

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.nonnegative.cone import Cone
from bsslab.nonnegative.palm import State
from bsslab.result import Separation
from bsslab.verdict import judge_factors


def lift_mixing(cone: Cone, mixing: Array) -> Array:
    return cone.observations.all_channels(unit_columns(mixing * cone.channel_noise[:, None]))


def assemble(
    cone: Cone, state: State, stop_reason: str, params: dict[str, Any], history: dict[str, Array]
) -> Separation:
    observations = cone.observations
    norms = np.linalg.norm(state.mixing * cone.channel_noise[:, None], axis=0)[:, None]
    found = state.sources * norms * cone.sample_noise
    order = np.arange(len(found)) if params["spectra"] else np.argsort(-found.var(axis=1))
    sources = np.full((len(found), len(observations.valid)), np.nan)
    sources[:, observations.valid] = found[order] * observations.scale
    offset = observations.mean.copy()
    offset[observations.channels] = 0
    level = (
        cone.noise_of(cone.samples) * np.sqrt(np.mean(cone.sample_noise**2)) * observations.scale
    )

    strength = np.linalg.norm(cone.samples[: cone.n_sources], axis=1, keepdims=True)
    white = (cone.basis.T @ state.mixing)[: cone.n_sources] / (strength + TINY)
    stop_reason, advice = judge_factors(stop_reason, params, found[order], white)
    return Separation(
        mixing=lift_mixing(cone, state.mixing)[:, order],
        sources=sources.reshape(-1, *observations.shape),
        offset=offset,
        data=observations.data,
        noise_std=observations.all_channels(level * cone.channel_noise),
        stop_reason=stop_reason,
        warnings=[*observations.notes, *advice],
        params=params,
        history=history,
        channel_names=observations.names,
    )
