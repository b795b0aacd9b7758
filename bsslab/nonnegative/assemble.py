"""Undo the cone's scalings, to give a Separation in the user's units."""

from typing import Any

import numpy as np

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.nonnegative.cone import Cone
from bsslab.nonnegative.palm import State
from bsslab.result import Separation
from bsslab.structure import kurtosis, neighbour_correlation
from bsslab.verdict import Verdict, judge_factors, too_few

LEFT_OVER = 0.02  # of the variance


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
    if stop_reason in ("converged", "max_iter") and params["why"]["n_sources"] == "as asked":
        stop_reason, advice = _judge_count((stop_reason, advice), cone)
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


def _judge_count(verdict: Verdict, cone: Cone) -> Verdict:
    """Materials vary a little, so only a strong direction that is left over counts as another."""
    count, power = cone.n_sources, np.vecdot(cone.samples, cone.samples)
    if count == len(power):
        return verdict
    weakest, spare = cone.samples[count - 1 : count + 1]
    if spare.var() > LEFT_OVER * cone.samples.var(axis=1).sum() and power[count] > 3 * power[-1]:
        return too_few(verdict[1], count)
    white = neighbour_correlation(weakest) < 0.03 + 4 / np.sqrt(len(weakest))
    if white and kurtosis(weakest) < 2 * kurtosis(spare) and power[count - 1] < 1.3 * power[count]:
        return "not identifiable", [
            *verdict[1],
            f"The sources are not identifiable: fewer than {count} stand above the noise. Ask for "
            "fewer, or leave n_sources to be estimated.",
        ]
    return verdict
