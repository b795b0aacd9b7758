"""From validated data and the user's wishes to a Run, with every choice recorded."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.methods import NONNEGATIVE, Method, find_method, options_for, with_spectra
from bsslab.nonnegative.cone import build_cone, count_materials
from bsslab.observations import Observations
from bsslab.problem import build_problem
from bsslab.solver import Run
from bsslab.spectra import spectral_prior
from bsslab.subspace import find_subspace
from bsslab.transforms import Transform


@dataclass(frozen=True)
class Request:
    """The arguments of `separate`, with X and `spectra` validated."""

    observations: Observations
    n_sources: int | None
    method: str
    transform: str | Transform
    examples: Array | None
    seed: int | None
    max_iter: int | None
    options: dict[str, Any]


def plan_signed(request: Request, **reasons: str) -> Run:
    name = "newton" if request.method == "auto" else request.method
    method, observations = find_method(name), request.observations
    options = options_for(method, request.options)
    subspace = find_subspace(observations, request.n_sources)
    problem = build_problem(observations, subspace, request.transform, options, method.dtype)
    why = {"n_sources": subspace.reason, "transform": problem.transform_reason}
    if request.method == "auto":
        why["method"] = "the default for sparse sources"
    why |= reasons
    if request.examples is not None:
        prior = spectral_prior(request.examples[:, observations.channels], subspace.basis)
        problem, method = replace(problem, prior=prior), with_spectra(method)
        why["spectra"] = "the examples fit" if prior.trusted else "the examples do not fit"
    return _run(request, problem, method, name, problem.transform.name, why)


def plan_nonnegative(request: Request, reason: str = "as asked") -> Run:
    if request.method not in ("auto", "palm") or request.transform not in ("auto", "identity"):
        raise ValueError(
            "nonnegative=True runs PALM on the samples themselves. Leave out method and transform."
        )
    options = options_for(NONNEGATIVE, request.options)
    n_sources, why = count_materials(request.observations, request.n_sources)
    cone = build_cone(request.observations, n_sources, options)
    return _run(
        request, cone, NONNEGATIVE, "palm", "identity", {"n_sources": why, "nonnegative": reason}
    )


def _run(
    request: Request, problem: Any, method: Method, name: str, transform: str, why: dict[str, str]
) -> Run:
    max_iter = request.max_iter or method.max_iter
    params = {
        "method": name,
        "n_sources": problem.n_sources,
        "transform": transform,
        "nonnegative": method is NONNEGATIVE,
        "spectra": 0 if request.examples is None else len(request.examples),
        "seed": request.seed,
        "max_iter": max_iter,
        **{key: np.asarray(getattr(problem.options, key)).tolist() for key in method.options},
        "why": why,
    }
    return Run(problem, method, max_iter, request.seed, params)
