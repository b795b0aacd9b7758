"""A solver that has stopped moving has not always separated anything. Say which, and what to do."""

from typing import Any

import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.dependence import correlated_pairs
from bsslab.identifiability import ambiguous_pairs, noise_only
from bsslab.problem import Problem
from bsslab.recurrence import chance_pairs
from bsslab.spectra import light_up_together

COLLAPSED = 0.03  # least singular value of the whitened mixing; uncorrelated sources give 1

UNSTABLE = "not identifiable"  # as the solver reports it, when halves of the data disagree
CORRELATED, TOO_FEW = "correlated sources", "too few sources"

Verdict = tuple[str, list[str]]


def judge_factors(
    stop_reason: str, params: dict[str, Any], sources: Array | None, white_mixing: Array
) -> Verdict:
    """The faults that any factorisation can have. `sources` are thresholded, if given."""
    if stop_reason == "running":
        return stop_reason, []
    if sources is not None and len(dead := np.flatnonzero(~sources.any(axis=1))):
        return "source removed", [
            f"The threshold removed all of source {_listed(dead)}, so its column of the mixing is "
            "arbitrary. Lower lam or kappa, or ask for fewer sources."
        ]
    if np.linalg.svd(unit_columns(white_mixing), compute_uv=False)[-1] < COLLAPSED:
        return "collapsed", [
            "The columns of the mixing have merged. Ask for fewer sources, or use the defaults."
        ]
    if stop_reason == "max_iter":
        return stop_reason, [
            f"The solver was still moving when it reached its limit (max_iter={params['max_iter']}"
            "). Raise max_iter, or try another method or number of sources."
        ]
    return stop_reason, []


def too_few(advice: list[str], n_sources: int) -> Verdict:
    return TOO_FEW, [
        *advice,
        f"The data holds more sources than the {n_sources} asked for, so these are mixtures of "
        "them. Ask for more.",
    ]


def judge_sparsity(
    verdict: Verdict, problem: Problem, unmixing: Array, noise: Array, firmness: Array
) -> Verdict:
    """Add the faults of a separation that rests on sparsity alone."""
    stop_reason, advice = verdict
    if stop_reason not in ("converged", "max_iter", UNSTABLE):
        return verdict
    lam = problem.options.lam
    if problem.options.kappa == 0 or (lam is not None and not np.any(lam)):
        return "no threshold", [
            "A threshold of 0 asks for no sparsity, so any mixing fits. Raise lam or kappa."
        ]
    if problem.subspace.too_small:
        return too_few(advice, problem.n_sources)
    if len(empty := noise_only(problem, unmixing, noise)):
        subject = "Source {} is" if len(empty) == 1 else "Sources {} are"
        return "not identifiable", [
            *advice,
            f"{subject.format(_listed(empty))} not identifiable: no stronger than the noise. Ask "
            "for fewer sources, or leave n_sources to be estimated.",
        ]
    if problem.prior is not None:
        if problem.prior.trusted:
            return verdict
        advice = [
            *advice,
            "The example spectra do not fit this data, so they only set the order of the sources. "
            "Check their channels and calibration, or give more varied examples.",
        ]
        if _correlated(problem, unmixing, noise):
            return "not identifiable", [
                *advice,
                "The sources are not identifiable without them: they are correlated, which biases "
                "a blind mixing.",
            ]
    by_chance = chance_pairs(problem, unmixing, noise, np.log(np.maximum(firmness, 1)))
    if pairs := [*ambiguous_pairs(problem, unmixing), *by_chance]:
        return "not identifiable", [
            *advice,
            f"Sources {_listed(np.unique(pairs))} are not identifiable: other mixes of them fit as "
            "well, as happens with Gaussian sources or with the parts of one larger source. The "
            "rest are unaffected. Give more samples, or try another transform or n_sources.",
        ]
    if stop_reason == UNSTABLE:
        return stop_reason, [
            "The sources are not identifiable: two halves of the data give different mixings. "
            "Noise nearly hides one. Ask for fewer sources, or give more samples, more distinct "
            "channels or example spectra."
        ]
    return stop_reason, advice


def judge_independence(
    verdict: Verdict, problem: Problem, unmixing: Array, noise: Array
) -> Verdict:
    """For a method that would leave independent sources uncorrelated."""
    stop_reason, advice = verdict
    if stop_reason != "converged" or problem.prior is not None:
        return verdict
    if pairs := correlated_pairs(problem, unmixing, noise):
        return CORRELATED, [
            *advice,
            f"Sources {_listed(np.unique(pairs))} are correlated, which biases a blind mixing: "
            "each may hold a part of another. Give example spectra or, for abundances, "
            "nonnegative=True.",
        ]
    return verdict


def _correlated(problem: Problem, unmixing: Array, noise: Array) -> bool:
    """Unmixing correlates the noise, so independent noise stands in for the quiet coefficients."""
    std = np.sqrt(np.diag(unmixing @ problem.noise_covariance(noise) @ unmixing.T))[:, None]
    sources = unmixing @ problem.excerpt
    quiet = std * np.random.default_rng(0).random(sources.shape)
    return light_up_together(np.where(np.abs(sources) < 3 * std, quiet, sources))


def _listed(indices: Array) -> str:
    return ", ".join(map(str, indices))
