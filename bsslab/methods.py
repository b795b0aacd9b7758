"""The one table of methods. It feeds `separate`, the dropdowns and the tests."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.baselines import efica, libraries, rna
from bsslab.options import Options
from bsslab.problem import Problem
from bsslab.sparse import bcd, gmca, newton, palm, pals, shared, two_step


class Method(NamedTuple):
    """A state is a NamedTuple with `mixing` and `change`; the run ends when change ≤ tol."""

    label: str
    init: Callable[[Problem, np.random.Generator], Any]
    step: Callable[[Problem, Any, np.random.Generator], Any]
    removed: Callable[[Problem, Any], Array] | None = None  # the coefficients it calls noise
    options: tuple[str, ...] = ()
    max_iter: int = 1
    defaults: Mapping[str, Any] = MappingProxyType({"tol": 0.0})
    dtype: type = np.float64


_MAD = ("kappa", "per_scale", "start", "tol")

METHODS: dict[str, Method] = {
    "newton": Method(
        "Newton", newton.init, newton.step, newton.removed,
        ("start", "tol"), 300, {"tol": 2.0}, np.float32,
    ),
    "gmca": Method(
        "GMCA", shared.init, gmca.step, gmca.removed,
        (*_MAD, "amca"), 500, {"tol": 1e-3, "per_scale": True}, np.float32,
    ),
    "two_step": Method(
        "Two-step", shared.init, two_step.step, shared.removed,
        (*_MAD, "amca", "reweight", "inertia"), 5000,
        {"tol": 1e-5, "reweight": True, "inertia": 0.7, "per_scale": True},
    ),
    "palm": Method(
        "PALM", palm.init, palm.step, shared.removed,
        (*_MAD, "lam", "reweight", "inertia"), 20000, {"tol": 1e-6},
    ),
    "pals": Method(
        "pALS", shared.init, pals.step, shared.removed, (*_MAD, "lam"), 2000, {"tol": 1e-5}
    ),
    "bcd": Method(
        "BCD", shared.init, bcd.step, shared.removed, (*_MAD, "lam"), 2000, {"tol": 1e-5}
    ),
    "pca": Method("PCA", libraries.init, libraries.pca),
    "fastica": Method("FastICA", libraries.init, libraries.fastica),
    "picard": Method("Picard", libraries.init, libraries.picard),
    "efica": Method("EFICA", libraries.init, efica.step),
    "rna": Method("RNA", rna.init, rna.step, None, ("tol",), 500, {"tol": 1e-5}),
}  # fmt: skip


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Use 'auto' or one of: {', '.join(METHODS)}.")
    return METHODS[name]


def options_for(name: str, given: Mapping[str, Any]) -> Options:
    """The method's defaults, overridden. An option that it would ignore is an error."""
    method = find_method(name)
    for option in given.keys() - set(method.options):
        takers = [other for other in METHODS if option in METHODS[other].options]
        remedy = f"It belongs to: {', '.join(takers)}." if takers else "No method has it."
        raise ValueError(
            f"Method {name!r} has no option {option!r}. {remedy} "
            f"The options of {name!r} are: {', '.join(method.options) or 'none'}."
        )
    chosen = {option: value for option, value in given.items() if value is not None}
    return Options(**{**method.defaults, **chosen})
