"""The one table of methods. It feeds `separate`, the dropdowns and the tests."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.assemble import assemble, lift_mixing
from bsslab.baselines import efica, libraries, noisy_ica, rna
from bsslab.nonnegative import assemble as cone_results
from bsslab.nonnegative import palm as cone_palm
from bsslab.options import Options
from bsslab.problem import Problem
from bsslab.result import Separation
from bsslab.sparse import bcd, gmca, newton, palm, pals, semi_blind, shared, two_step


class Method(NamedTuple):
    """A state is a NamedTuple with `mixing` and `change`; the run ends when change ≤ tol."""

    label: str
    init: Callable[[Any, np.random.Generator], Any]
    step: Callable[[Any, Any, np.random.Generator], Any]
    assemble: Callable[..., Separation] = assemble
    options: tuple[str, ...] = ()
    max_iter: int = 1
    defaults: Mapping[str, Any] = MappingProxyType({"tol": 0.0})
    dtype: type = np.float64
    lift: Callable[[Any, Array], Array] = lift_mixing  # a state's mixing, in the user's channels


def _less(removed: Callable[[Problem, Any], Array]) -> Callable[..., Separation]:
    return partial(assemble, removed=removed)


_MAD = ("kappa", "per_scale", "start", "tol")

METHODS: dict[str, Method] = {
    "newton": Method(
        "Newton", newton.init, newton.step, _less(newton.removed),
        ("start", "tol"), 300, {"tol": 2.0}, np.float32,
    ),
    "gmca": Method(
        "GMCA", shared.init, gmca.step, _less(gmca.removed),
        (*_MAD, "amca"), 500, {"tol": 1e-3, "per_scale": True}, np.float32,
    ),
    "two_step": Method(
        "Two-step", shared.init, two_step.step, _less(shared.removed),
        (*_MAD, "amca", "reweight", "inertia"), 5000,
        {"tol": 1e-5, "reweight": True, "inertia": 0.7, "per_scale": True},
    ),
    "palm": Method(
        "PALM", palm.init, palm.step, _less(shared.removed),
        (*_MAD, "lam", "reweight", "inertia"), 20000, {"tol": 1e-6},
    ),
    "pals": Method(
        "pALS", shared.init, pals.step, _less(shared.removed), (*_MAD, "lam"), 2000, {"tol": 1e-5}
    ),
    "bcd": Method(
        "BCD", shared.init, bcd.step, _less(shared.removed), (*_MAD, "lam"), 2000, {"tol": 1e-5}
    ),
    "pca": Method("PCA", libraries.init, libraries.pca),
    "fastica": Method("FastICA", libraries.init, libraries.fastica),
    "picard": Method("Picard", libraries.init, libraries.picard),
    "efica": Method("EFICA", libraries.init, efica.step),
    "noisy_ica": Method(
        "Noisy ICA", noisy_ica.init, noisy_ica.step, assemble, ("tol",), 500, {"tol": 1e-5}
    ),
    "rna": Method("RNA", rna.init, rna.step, assemble, ("tol",), 500, {"tol": 1e-5}),
}  # fmt: skip


NONNEGATIVE = Method(
    "Non-negative PALM", cone_palm.init, cone_palm.step, cone_results.assemble,
    ("kappa", "reweight", "gain", "start", "tol"), 2000,
    {"tol": 1e-4, "reweight": True, "gain": True}, lift=cone_results.lift_mixing,
)  # fmt: skip


def with_spectra(blind: Method) -> Method:
    """The method, with each of its mixings corrected by the problem's prior."""
    return blind._replace(
        init=lambda problem, rng: semi_blind.guide(problem, blind.init(problem, rng)),
        step=lambda problem, state, rng: semi_blind.guide(
            problem, blind.step(problem, state.blind, rng)
        ),
        assemble=_less(semi_blind.removed),
    )


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Use 'auto' or one of: {', '.join(METHODS)}.")
    return METHODS[name]


def options_for(method: Method, given: Mapping[str, Any]) -> Options:
    """The method's defaults, overridden. An option that it would ignore is an error."""
    for option in given.keys() - set(method.options):
        takers = [other for other in METHODS if option in METHODS[other].options]
        takers += ["nonnegative=True"] * (option in NONNEGATIVE.options)
        remedy = f"It belongs to: {', '.join(takers)}." if takers else "No method has it."
        raise ValueError(
            f"{method.label} has no option {option!r}. {remedy} "
            f"Its options are: {', '.join(method.options) or 'none'}."
        )
    chosen = {option: value for option, value in given.items() if value is not None}
    return Options(**{**method.defaults, **chosen})
