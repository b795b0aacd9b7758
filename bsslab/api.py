"""The entry points."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from bsslab.auto import drive_auto
from bsslab.observations import observe
from bsslab.options import check_count
from bsslab.planning import Request, plan_nonnegative, plan_signed
from bsslab.result import Separation, SeparationWarning
from bsslab.solver import Iterate, drive, finish
from bsslab.spectra import check_spectra
from bsslab.transforms import Transform


def separate(
    X: ArrayLike,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    nonnegative: bool | None = None,
    spectra: ArrayLike | None = None,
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
    nonnegative : True asks for A ≥ 0 and S ≥ 0; None does so if the data looks like abundances.
    spectra : example mixing matrices, k × channels × sources, or one approximate matrix. Sources
        come back in their column order.
    channel_axis : the axis of X that holds the channels.
    mask : True for what to leave out, shaped like X or like one channel.
    seed : for the methods that start at random. The global generator is never used.
    max_iter : None takes the method's own limit.
    **options : `lam`, `kappa`, `per_scale`, `amca`, `reweight`, `gain`, `inertia`, `start` and
        `tol`, for the methods that have them.

    Warns
    -----
    SeparationWarning : when the result is not `converged`.
    """
    result = last_iterate(
        X, n_sources, method=method, transform=transform, nonnegative=nonnegative, spectra=spectra,
        channel_axis=channel_axis, mask=mask, seed=seed, max_iter=max_iter, **options,
    ).result  # fmt: skip
    if not result.converged:
        warnings.warn(" ".join(result.warnings), SeparationWarning, stacklevel=2)
    return result


def iterate(
    X: ArrayLike,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    nonnegative: bool | None = None,
    spectra: ArrayLike | None = None,
    channel_axis: int = 0,
    mask: ArrayLike | None = None,
    seed: int | None = 0,
    max_iter: int | None = None,
    **options: Any,
) -> Iterator[Iterate]:
    """The run of `separate` with the same arguments, a step at a time.

    If the defaults find that sparsity does not suit the data, they move on to another method, and
    `iteration` starts again from 1. Only the last iterate has a `stop_reason`.
    """
    for name, count in (("n_sources", n_sources), ("max_iter", max_iter)):
        if count is not None:
            check_count(name, count)
    observations, examples = observe(X, channel_axis, mask), None
    if spectra is not None:
        examples = check_spectra(spectra, len(observations.original), n_sources)
        n_sources = examples.shape[-1]
    request = Request(observations, n_sources, method, transform, examples, seed, max_iter, options)

    if nonnegative:
        if examples is not None:
            guided = finish(drive(plan_signed(replace(request, method="auto", options={}))))
            request = replace(request, options={"start": guided.mixing, **options})
        return drive(plan_nonnegative(request))
    if method == transform == "auto" and examples is None and not options:
        return drive_auto(request, may_be_nonnegative=nonnegative is None)
    return drive(plan_signed(request))


def last_iterate(X: ArrayLike, n_sources: int | None = None, **settings: Any) -> Iterate:
    """Run to the end, without a warning and without yet computing the sources."""
    return finish(iterate(X, n_sources, **settings))
