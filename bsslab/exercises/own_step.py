"""Run a student's step as if it were one of the kit's methods."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bsslab.api import iterate
from bsslab.arrays import Array, column_change
from bsslab.exercises.exercise import Answer
from bsslab.exercises.feedback import describe_error
from bsslab.problem import Problem
from bsslab.solver import Iterate, drive
from bsslab.sparse.gmca import DESCENT
from bsslab.sparse.shared import Factors, least_squares_sources, thresholds_for

if TYPE_CHECKING:
    from bsslab.widgets import SeparationLab

LABEL = "Your step"
ARGUMENTS = ("X", "A", "S", "lam", "kappa", "height", "iteration")


def race(step: Answer, **parameters: Any) -> "SeparationLab | None":
    """A SeparationLab with your step on the left, or a reminder if it is not written yet."""
    from bsslab.widgets import SeparationLab

    lab = SeparationLab(step=step, **parameters)
    try:
        lab.wait()
    except NotImplementedError:
        lab.close()
        print("○ Write the step above, and run this cell again to race it.")
        return None
    except (ValueError, TimeoutError):
        pass  # the lab shows the error, or how far it has got
    return lab


def iterate_step(step: Answer, X: Array, n_sources: int, **settings: Any) -> Iterator[Iterate]:
    """`bsslab.iterate` for a function of yours that returns the next A and S.

    It meets the same coefficients and the same start as the kit's ℓ1 methods, takes pALS's
    settings, and is given those of these arguments that it names:

    X, A, S : the data in the sparse domain and the signal subspace, and the current factors.
    lam : a column of thresholds: the setting `lam`, or else κ·MAD of the rows of A⁺X.
    kappa : the setting.
    height : falls from 1 to 0 over the iterations in which GMCA's thresholds fall.
    iteration : counts from 0.
    """
    wanted = arguments_of(step)
    run = next(iterate(X, n_sources, method="pals", **{"tol": 1e-6, **settings})).run
    method = run.method._replace(label=LABEL, step=partial(_advance, step, wanted))
    return drive(replace(run, method=method, params=run.params | {"method": LABEL.lower()}))


def arguments_of(step: Answer) -> list[str]:
    parameters = inspect.signature(step).parameters
    for name, parameter in parameters.items():
        if name not in ARGUMENTS and parameter.default is parameter.empty:
            raise ValueError(
                f"A step cannot ask for {name!r}. It can have: {', '.join(ARGUMENTS)}."
            )
    return [name for name in parameters if name in ARGUMENTS]


def _advance(
    step: Answer, wanted: list[str], problem: Problem, state: Factors, _: np.random.Generator
) -> Factors:
    lam = np.full((problem.n_sources, 1), np.nan)
    if "lam" in wanted:
        lam = thresholds_for(problem, least_squares_sources(problem, state.mixing))
    height = max(1 - state.iteration / DESCENT, 0)
    arrays = (array.copy() for array in (problem.coefficients, state.mixing, state.sources, lam))
    values = (*arrays, problem.options.kappa, height, state.iteration)
    offered = dict(zip(ARGUMENTS, values, strict=True))
    try:
        with np.errstate(all="ignore"):
            returned = step(**{name: offered[name] for name in wanted})
    except NotImplementedError:
        raise
    except Exception as error:
        raise ValueError(f"{LABEL} failed. {describe_error(error, step)}") from error
    mixing, sources = _checked(returned, state)
    change = np.inf if height else column_change(mixing, state.mixing)
    return Factors(mixing, sources, lam, state.iteration + 1, change)


def _checked(returned: Any, state: Factors) -> tuple[Array, Array]:
    shapes = [state.mixing.shape, state.sources.shape]
    if not isinstance(returned, tuple | list) or list(map(np.shape, returned)) != shapes:
        raise ValueError(f"{LABEL} must return A and S, of shapes {shapes[0]} and {shapes[1]}.")
    mixing, sources = (np.asarray(factor, float) for factor in returned)
    if not (np.isfinite(mixing).all() and np.isfinite(sources).all() and mixing.any(axis=0).all()):
        raise ValueError(
            f"{LABEL} gave NaN, infinity or an empty column at iteration {state.iteration + 1}. "
            "Either it diverged, or the threshold removed a whole source: try a lower λ or κ."
        )
    return mixing, sources
