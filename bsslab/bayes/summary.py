"""Turn a run into a Posterior in the user's channels and units."""

from dataclasses import asdict
from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.bayes.calibration import leaks, widen
from bsslab.bayes.chains import Progress, Sampler, averages, diagnose, reorder
from bsslab.bayes.model import Model
from bsslab.bayes.posterior import Posterior
from bsslab.bayes.verdict import judge_chains, judge_model


def summarise(sampler: Sampler, progress: Progress, params: dict[str, Any]) -> Posterior:
    model, observations = sampler.model, sampler.model.observations
    means, raw = averages(sampler, progress), progress.traces()
    # Until the warm-up ends there are no draws, and its latest half stands for them.
    first = sampler.warmup if progress.totals else progress.iteration // 2
    sources, own = means["expected"], raw["mixing"][:, first:]
    variances = np.maximum(means["squared"] - means["drawn"] ** 2, 0)
    white = model.basis.transform.name == "identity"
    calibrated = widen(own, means["scores"], white) if "scores" in means else own
    variances += _leaked_variance(own, calibrated, sources)

    order, signs = _canonical(model, own.mean(axis=(0, 1)), sources)
    history = _for_user(model, raw, order, signs)
    draws = {name: x[:, first:] for name, x in history.items() if name != "acceptance"}
    rhat, ess = (
        diagnose(draws) if progress.totals and progress.stop_reason else progress.diagnostics
    )
    if "scores" in means:
        draws["uncalibrated_mixing"] = draws["mixing"]
        draws |= _for_user(model, {"mixing": calibrated}, order, signs)
    sources, stds = sources[order] * signs[:, None], np.sqrt(variances[order])
    sources[:, ~observations.valid] = stds[:, ~observations.valid] = np.nan
    mixing = unit_columns(history["mixing"][:, first:].mean(axis=(0, 1)))
    verdict = judge_chains(progress.stop_reason or "running", own, rhat, ess, model)
    stop_reason, advice = judge_model(verdict, mixing, params.get("start"), model)
    return Posterior(
        mixing=mixing,
        sources=sources.reshape(-1, *observations.shape),
        offset=observations.mean - mixing @ np.nanmean(sources, axis=1),
        data=observations.data,
        noise_std=draws["noise_std"].mean(axis=(0, 1)),
        stop_reason=stop_reason,
        warnings=[*observations.notes, *advice],
        params=params | {"settings": asdict(model.settings), "warmup": sampler.warmup},
        history=history,
        channel_names=observations.names,
        source_std=stds.reshape(-1, *observations.shape),
        beta_s=draws["beta_s"].mean(axis=(0, 1)),
        acceptance=float(raw["acceptance"][:, first:].mean()),
        rhat=rhat,
        ess=ess,
        draws=draws,
        state={
            "sampler": progress.state._asdict(),
            "reference": progress.reference,
            "trace": raw,
            "totals": progress.totals,
            "valid": observations.valid,
            "channels": observations.channels,
        },
    )


def _leaked_variance(own: Array, calibrated: Array, sources: Array) -> Array:
    """What the widening of A adds to the variance of the sources."""
    if calibrated is own:
        return np.zeros(1)
    wide, narrow = (leaks(draws).reshape(-1, *own.shape[-1:] * 2) for draws in (calibrated, own))
    added = np.einsum("dij,dik->ijk", wide, wide) - np.einsum("dij,dik->ijk", narrow, narrow)
    return np.maximum([(part @ sources * sources).sum(axis=0) for part in added / len(wide)], 0)


def _canonical(model: Model, mixing: Array, sources: Array) -> tuple[Array, Array]:
    order = np.arange(len(sources))
    if np.linalg.matrix_rank(model.mixing_mean) == len(order):  # the prior names the columns
        return order, np.ones(len(order))
    order = np.argsort(-sources[:, model.observations.valid].var(axis=1), kind="stable")
    return order, np.sign(mixing[np.abs(mixing).argmax(axis=0), range(len(order))])[order]


def _for_user(
    model: Model, traces: dict[str, Array], order: Array, signs: Array
) -> dict[str, Array]:
    leading = traces["mixing"].shape[:2]
    flat = {name: x.reshape(-1, *x.shape[2:]) for name, x in traces.items()}
    count = (len(flat["mixing"]), 1)
    flat = reorder(flat, np.tile(order, count), np.tile(signs, count))
    for name, values in flat.items():
        if name in ("mixing", "noise_std"):
            values = model.observations.all_channels(values.swapaxes(0, 1)).swapaxes(0, 1)
        if name in ("alpha_s", "noise_std"):
            values = values * model.unit
        flat[name] = values.reshape(*leading, *values.shape[1:])
    return flat
