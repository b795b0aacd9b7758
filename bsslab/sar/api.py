"""The entry point, and the table of methods."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import islice
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array
from bsslab.options import check_count
from bsslab.sar import bp, calibration, cbp, clean, joint, tiles
from bsslab.sar.grid import Grid
from bsslab.sar.inputs import checked
from bsslab.sar.patch import Patch, Points
from bsslab.sar.psf import PSF, per_axis
from bsslab.sar.result import Targets

# The methods that work on a grid, each with its default ρ.
PURSUITS: dict[str, tuple[Callable[[Grid, float], Iterator[bp.State]], int]] = {
    "ista": (partial(bp.iterate, accelerate=False), 4),
    "fista": (bp.iterate, 4),
    "bp": (bp.iterate, 4),
    "cbp": (cbp.iterate, 2),
}
METHODS = ("auto", "clean", *PURSUITS)
FALSE_ALARMS = 0.02
FINEST_GRID, MAX_ITER = 16, 2000


def extract_targets(
    x: ArrayLike,
    method: str = "auto",
    *,
    false_alarms: float = FALSE_ALARMS,
    mask: ArrayLike | None = None,
    psf: PSF | Sequence[PSF] | None = None,
    noise_std: ArrayLike | None = None,
    kappa: float | None = None,
    rho: int | None = None,
    max_iter: int = MAX_ITER,
    progress: bool = False,
) -> Targets:
    """Find the point targets in a complex signal or image, between its pixels.

    Parameters
    ----------
    x : single-look complex data, 1-D or 2-D, of any size.
    method : "auto" refits all the targets jointly, on continuous positions. For comparison:
        "clean", basis pursuit by "ista" or "fista" (also called "bp"), and "cbp".
    false_alarms : how many targets Gaussian clutter alone may give, on average, in the whole of x.
    mask : True for the pixels to leave out. A masked array's own mask counts too.
    psf : the point spread function, or one per axis. By default it is estimated from x.
    noise_std : the clutter's rms, a number or a map. By default it is estimated at each pixel.
    kappa : the threshold over that rms, in place of the one that `false_alarms` sets.
    rho, max_iter : grid points per pixel and the most iterations, for basis pursuit and CBP.
    progress : show a bar over the tiles.
    """
    _check_settings(method, false_alarms, kappa, rho, max_iter)
    original, valid, notes = checked(x, mask)
    # Work on the rectangle that holds the data, as an image whose brightest pixel is 1.
    plane = valid.reshape(len(valid), -1)
    box = tuple(
        slice(seen[0], seen[-1] + 1) for seen in map(np.flatnonzero, (plane.any(1), plane.any(0)))
    )
    image = np.where(plane[box], original.reshape(plane.shape)[box], 0).astype(complex)
    scale = np.abs(image).max()
    image /= scale
    level = (
        None
        if noise_std is None
        else _known_level(noise_std, valid).reshape(plane.shape)[box] / scale
    )

    why, known = {}, Points()
    if psf is None:
        responses, why["psf"], known = calibration.estimate(image, plane[box])
    else:
        responses = calibration.with_known_psf(image, (*per_axis(psf, valid.ndim), PSF())[:2])
    problem = calibration.with_measured_error(tiles.Problem(image, plane[box], responses))
    responses = problem.responses
    problem = tiles.Problem(image, plane[box], responses, method == "auto", level)
    if kappa is None:
        kappa, why["kappa"] = problem.kappa(false_alarms), f"for {false_alarms:g} false alarms"
    if method in PURSUITS:
        rho = rho or PURSUITS[method][1]

    def solver(patch: Patch, start: Points) -> tuple[Points, bool]:
        if method == "auto":
            return joint.solve(patch, kappa, start.join(known))
        if method == "clean":
            return clean.solve(patch, kappa)
        grid = Grid(patch, rho or 1)
        (state,) = deque(islice(PURSUITS[method][0](grid, kappa), max_iter), maxlen=1)
        return grid.points(state.alpha, state.thresholds, state.shifts), state.converged

    found = tiles.solve(problem, solver, progress)
    if not found.finished:
        remedy = "Raise max_iter." if method in PURSUITS else "Lower false_alarms, or check psf=."
        notes.append(f"The search stopped before it converged. {remedy}")
    if found.capped.any() and method == "auto":
        notes.append(
            f"{found.capped.sum()} of the targets are too close to a neighbour to be told apart "
            "well. Their amplitudes were held near that of the image, and they may be closer."
        )

    order = np.argsort(-np.abs(found.points.amplitudes), kind="stable")
    positions, amplitudes = found.points.take(order)
    targets = np.zeros(plane.shape, original.dtype.newbyteorder("="))
    clutter = np.zeros(plane.shape, targets.real.dtype)
    targets[box], clutter[box] = found.targets * scale, found.clutter * scale * plane[box]
    params = {
        "method": method,
        "false_alarms": float(false_alarms) if "kappa" in why else None,
        "kappa": float(kappa),
        "rho": rho and int(rho),
        "psf": [_as_json(response.psf) for response in responses[: valid.ndim]],
        "white": [response.white for response in responses[: valid.ndim]],
        "why": why,
    }
    return Targets(
        positions=(positions + [span.start for span in box])[:, : valid.ndim],
        position_std=found.std[order, : valid.ndim],
        amplitudes=amplitudes * scale,
        snr=20 * np.log10(np.abs(amplitudes) / Patch.at(found.clutter, positions)),
        targets=targets.reshape(valid.shape),
        background=original - targets.reshape(valid.shape),
        clutter=clutter.reshape(valid.shape),
        params=params,
        warnings=notes,
    )


def _check_settings(
    method: str, false_alarms: float, kappa: float | None, rho: int | None, max_iter: int
) -> None:
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
    for name, value in (("false_alarms", false_alarms), ("kappa", 1.0 if kappa is None else kappa)):
        if not isinstance(value, Real) or not 0 < value < np.inf:
            raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
    check_count("max_iter", max_iter)
    if rho is not None:
        check_count("rho", rho)
        if method not in PURSUITS:
            raise ValueError(f"rho is for {', '.join(PURSUITS)}. Method {method!r} has no grid.")
        if rho > FINEST_GRID:
            raise ValueError(f"rho must be at most {FINEST_GRID}, not {rho}.")


def _known_level(noise_std: ArrayLike, valid: Array) -> Array:
    level = np.asarray(noise_std, float)
    if level.shape in ((), valid.shape):
        level = np.where(valid, level, level[valid].max() if level.ndim else level)
        if (np.isfinite(level) & (level > 0)).all():
            return level
    raise ValueError(f"noise_std must be above 0: one number, or a map of shape {valid.shape}.")


def _as_json(psf: PSF) -> dict[str, object]:
    fields = asdict(psf) | {"band": float(psf.band), "centre": float(psf.centre)}
    return {name: list(v) if isinstance(v, tuple) else v for name, v in fields.items()}
