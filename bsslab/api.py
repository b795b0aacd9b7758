"""The entry points."""

import warnings
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bsslab.auto import choose_method
from bsslab.methods import find_method, options_for
from bsslab.observations import observe
from bsslab.options import check_count
from bsslab.problem import build_problem
from bsslab.result import Separation, SeparationWarning
from bsslab.solver import Iterate, Run, drive
from bsslab.subspace import find_subspace
from bsslab.transforms import Transform


def separate(
    X: ArrayLike,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    channel_axis: int = 0,
    mask: ArrayLike | None = None,
    seed: int | None = 0,
    max_iter: int | None = None,
    **options: Any,
) -> Separation:
    """Estimate A and S from X = A·S + N.

    Parameters
    ----------
    X : channels × any sample shape: signals, images or volumes.
    n_sources : how many sources; None estimates it.
    method : "auto", or a key of `bsslab.METHODS`.
    transform : "auto", "identity", "wavelet", "starlet", "lapped", the name of an orthonormal
        wavelet, or an instance from `bsslab.transforms`.
    channel_axis : the axis of X that holds the channels.
    mask : True for what to leave out, shaped like X or like one channel.
    seed : for the methods that start at random. The global generator is never used.
    max_iter : None takes the method's own limit.
    **options : `lam`, `kappa`, `per_scale`, `amca`, `reweight`, `inertia`, `start` and `tol`, for
        the methods that have them.

    Warns
    -----
    SeparationWarning : when the result is not `converged`.
    """
    result = last_iterate(
        X, n_sources, method=method, transform=transform, channel_axis=channel_axis, mask=mask,
        seed=seed, max_iter=max_iter, **options,
    ).result  # fmt: skip
    if not result.converged:
        warnings.warn(" ".join(result.warnings), SeparationWarning, stacklevel=2)
    return result


def iterate(X: ArrayLike, n_sources: int | None = None, **settings: Any) -> Iterator[Iterate]:
    """The run of `separate` with the same arguments, a step at a time."""
    return drive(plan(X, n_sources, **settings))


def last_iterate(X: ArrayLike, n_sources: int | None = None, **settings: Any) -> Iterate:
    """Run to the end, without a warning and without yet computing the sources."""
    return deque(iterate(X, n_sources, **settings), maxlen=1)[0]


def plan(
    X: ArrayLike,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    channel_axis: int = 0,
    mask: ArrayLike | None = None,
    seed: int | None = 0,
    max_iter: int | None = None,
    **options: Any,
) -> Run:
    """Validate the arguments of `separate`, make its automatic choices, and record them."""
    for name, count in (("n_sources", n_sources), ("max_iter", max_iter)):
        if count is not None:
            check_count(name, count)
    chosen = "newton" if method == "auto" else method
    settings = options_for(chosen, options)
    observations = observe(X, channel_axis, mask)
    subspace = find_subspace(observations, n_sources)
    problem = build_problem(observations, subspace, transform, settings, find_method(chosen).dtype)
    why = {"n_sources": subspace.reason, "transform": problem.transform_reason}
    if method == "auto":
        chosen, why["method"] = choose_method(problem)

    solver = find_method(chosen)
    params = {
        "method": chosen,
        "n_sources": problem.n_sources,
        "transform": problem.transform.name,
        "seed": seed,
        "max_iter": max_iter or solver.max_iter,
        **{name: np.asarray(getattr(settings, name)).tolist() for name in solver.options},
        "why": why,
    }
    return Run(problem, solver, max_iter or solver.max_iter, seed, params)
