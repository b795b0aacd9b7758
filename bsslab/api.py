"""The entry points."""

import warnings
from collections.abc import Iterator
from typing import Any

from numpy.typing import ArrayLike

from bsslab.auto import drive_request
from bsslab.domain import transform_for
from bsslab.inputs import Channels, Input, Mask, unpack
from bsslab.large.blocks import Cube
from bsslab.large.run import drive_blocks, suits_blocks
from bsslab.methods import NONNEGATIVE, find_method, options_for
from bsslab.observations import Observations, observe
from bsslab.options import check_count
from bsslab.planning import Request
from bsslab.repair import drive_repaired
from bsslab.result import Separation, SeparationWarning
from bsslab.solver import Iterate, finish
from bsslab.spectra import check_spectra
from bsslab.subspace import check_sources
from bsslab.transforms import Transform


def separate(
    X: Input,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    nonnegative: bool | None = None,
    spectra: ArrayLike | None = None,
    channel_axis: int = 0,
    mask: Mask = None,
    seed: int | None = 0,
    max_iter: int | None = None,
    repair: bool = True,
    blockwise: bool | None = None,
    progress: bool = False,
    **options: Any,
) -> Separation:
    """Estimate A and S from X = A·S + N.

    Parameters
    ----------
    X : channels × any sample shape: signals, images or volumes. A NumPy array, masked or
        memory-mapped, a Dask array, a DataFrame, or what `bsslab.read` returns.
    n_sources : how many sources; None estimates it.
    method : "auto", or a key of `bsslab.METHODS`.
    transform : "auto", "identity", "wavelet", "starlet", "lapped", the name of an orthonormal
        wavelet, or an instance from `bsslab.transforms`.
    nonnegative : True asks for A ≥ 0 and S ≥ 0; None does so if the data looks like abundances.
    spectra : example mixing matrices, k × channels × sources, or one approximate matrix. Sources
        come back in their column order.
    channel_axis : the axis of X that holds the channels.
    mask : True for what to leave out, shaped like X or like one channel; or a function that
        gives that from values, such as `np.isnan`.
    seed : for the methods that start at random. The global generator is never used.
    max_iter : None takes the method's own limit.
    repair : with method="auto", replace hot, stray and saturated values before separating.
    blockwise : True reads X a block at a time, and False all at once; None decides by its size.
    progress : show a bar for each pass over the blocks.
    **options : `lam`, `kappa`, `per_scale`, `amca`, `reweight`, `gain`, `inertia`, `start` and
        `tol`, for the methods that have them.

    Warns
    -----
    SeparationWarning : when the result is not `converged`.
    """
    result = last_iterate(
        X, n_sources, method=method, transform=transform, nonnegative=nonnegative, spectra=spectra,
        channel_axis=channel_axis, mask=mask, seed=seed, max_iter=max_iter, repair=repair,
        blockwise=blockwise, progress=progress, **options,
    ).result  # fmt: skip
    if not result.converged:
        warnings.warn(" ".join(result.warnings), SeparationWarning, stacklevel=2)
    return result


def iterate(
    X: Input | Channels,
    n_sources: int | None = None,
    *,
    method: str = "auto",
    transform: str | Transform = "auto",
    nonnegative: bool | None = None,
    spectra: ArrayLike | None = None,
    channel_axis: int = 0,
    mask: Mask = None,
    seed: int | None = 0,
    max_iter: int | None = None,
    repair: bool = True,
    blockwise: bool | None = None,
    progress: bool = False,
    **options: Any,
) -> Iterator[Iterate]:
    """The run of `separate` with the same arguments, a step at a time.

    If the defaults find that sparsity does not suit the data, they move on to another method, and
    `iteration` starts again from 1. Only the last iterate has a `stop_reason`.
    """
    for name, count in (("n_sources", n_sources), ("max_iter", max_iter)):
        if count is not None:
            check_count(name, count)
    data, examples = unpack(X, channel_axis, mask), None
    if spectra is not None:
        examples = check_spectra(spectra, len(data.values), n_sources)
        n_sources = examples.shape[-1]
    check_sources(n_sources or 0)

    def request_on(observations: Observations) -> Request:
        return Request(
            observations, n_sources, method, transform, examples, seed, max_iter, options
        )

    cube = Cube(data, progress)
    if blockwise is None:
        blockwise = suits_blocks(cube, method, n_sources, nonnegative)
    repair = repair and method == "auto"
    if not blockwise:
        return (drive_repaired if repair else drive_request)(request_on(observe(data)), nonnegative)
    # A slip in the settings should not wait for a pass over the data.
    signed = find_method("newton" if method == "auto" else method)
    options_for(NONNEGATIVE if nonnegative else signed, options)
    if transform != "auto":
        transform_for(transform, cube.shape)
    return drive_blocks(cube, request_on, n_sources, nonnegative, seed, repair)


def last_iterate(X: Input | Channels, n_sources: int | None = None, **settings: Any) -> Iterate:
    """Run to the end, without a warning and without yet computing the sources."""
    return finish(iterate(X, n_sources, **settings))
