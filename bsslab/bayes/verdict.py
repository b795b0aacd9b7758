"""Whether to believe a run: chains can agree, and still sample a model that does not fit."""

from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.bayes.calibration import leaks
from bsslab.bayes.chains import GOOD_ESS, GOOD_RHAT
from bsslab.bayes.model import Model
from bsslab.metrics import mixing_criterion
from bsslab.verdict import CORRELATED, TOO_FEW, Verdict, too_few

AGREEMENT = 7.0  # dB of C_A between the posterior mean and the answer of `separate`
LOOSEST = 0.17  # radians: two sources that can be turned into each other this far are not separate
ENDINGS = {
    "max_draws": "The draws ran out",
    "seconds": "The time ran out",
    "interrupted": "The run was interrupted",
}


def judge_chains(reason: str, mixings: Array, rhat: float, ess: float, model: Model) -> Verdict:
    spread = leaks(mixings).std(axis=(0, 1))
    # A product of two leaks does not depend on the sources' strengths.
    loose = np.argwhere(np.triu(spread * spread.T, 1) > LOOSEST**2)
    if len(loose) and reason in ("converged", "max_draws") and model.settings.sampler != "paper":
        return "not identifiable", [
            "Some sources can be turned into each other at no cost under this prior, as Gaussian "
            "ones can, so their posterior means are blends. Try prior='wavelet', another "
            "transform or fewer sources."
        ]
    if reason not in ENDINGS:
        return reason, []
    remedy = "Go on with posterior.resume()"
    if model.settings.sampler == "paper":
        remedy = "The paper's sampler mixes too slowly to get there: use sampler='auto'"
    return reason, [
        f"{ENDINGS[reason]} at R-hat {rhat:.3f} and ESS {ess:.0f}. The means and error bars are "
        f"reliable from R-hat ≤ {GOOD_RHAT} and ESS ≥ {GOOD_ESS}. {remedy}."
    ]


def judge_model(
    verdict: Verdict, mixing: Array, start: dict[str, Any] | None, model: Model
) -> Verdict:
    """`start` is what `separate` found on the same data, with no prior to get wrong."""
    stop_reason, advice = verdict
    if start is None or stop_reason not in ("converged", "max_draws"):
        return verdict
    if start["stop_reason"] == TOO_FEW:
        return too_few(advice, mixing.shape[1])
    if model.mixing_mean.any():  # then the user knows more of A than the data tells
        return verdict
    if start["stop_reason"] == CORRELATED:
        return CORRELATED, [
            *advice,
            "The sources are correlated, which biases the mixing beyond its error bars. Give what "
            "you know of it as mixing_mean and mixing_variance.",
        ]
    forced = model.settings.beta_s is not None
    sure = start["stop_reason"] == "converged"
    if forced and sure and mixing_criterion(mixing, start["mixing"]) < AGREEMENT:
        return "prior does not fit", [
            *advice,
            "The sources are sparser than this prior allows, and it has drawn the mixing far from "
            "the one that sparsity gives. Leave out beta_s and prior.",
        ]
    return verdict
