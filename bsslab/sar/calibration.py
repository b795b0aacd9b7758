"""Decide what the radar's response is, when the user has not said."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.sar import joint
from bsslab.sar.patch import FAINTEST, Points, Response
from bsslab.sar.psf import PSF
from bsslab.sar.spectrum import fit_response, spectrum_along, white_share
from bsslab.sar.tiles import Problem

KAPPA, BRIGHT = 4.0, 15.0  # in units of the clutter's rms
IDEAL = (Response(), Response())
PSF_PRICE = 3  # a fitted PSF must save as much as this many targets cost


class Trial(NamedTuple):
    responses: tuple[Response, ...]
    points: Points
    residual: Array
    cost: float
    coloured: bool  # whether the residual is


def with_known_psf(image: Array, psfs: tuple[PSF, ...]) -> tuple[Response, ...]:
    return tuple(
        Response(psf) if psf.ideal else Response(psf, white_share(spectrum_along(image, axis), psf))
        for axis, psf in enumerate(psfs)
    )


def with_measured_error(problem: Problem) -> Problem:
    """Lower the PSF's tolerance if the bright targets match it better than real ones often do."""
    if all(response.psf.error is not None or response.psf.ideal for response in problem.responses):
        return problem
    patch = problem.patch(problem.tiles[0])
    points, _ = joint.solve(patch, KAPPA, Points(), rounds=2)
    matched = patch.matched(patch.data - patch.image(points))
    heights = patch.norm * np.abs(points.amplitudes)
    levels = patch.at(patch.level(matched), points.positions)
    leftovers = patch.greatest(np.abs(matched), points.positions, 2)
    # Clutter alone peaks at about twice its rms in such a neighbourhood.
    misfits = np.sqrt((leftovers**2 - 4 * levels**2).clip(0)) / heights
    bright = heights > np.maximum(BRIGHT * levels, 0.3 * heights.max(initial=0))
    error = (
        np.clip(3 * np.median(misfits[bright]), 0.05, patch.error) if bright.any() else patch.error
    )
    responses = tuple(
        r._replace(psf=replace(r.psf, error=float(error))) if r.psf.error is None else r
        for r in problem.responses
    )
    return replace(problem, responses=responses)


def estimate(image: Array, valid: Array) -> tuple[tuple[Response, ...], str, Points]:
    """The response per axis, the reason for it, and any targets found on the way."""
    spectra = [spectrum_along(image, axis) for axis in (0, 1)]
    fitted = "fitted to the image's spectrum"
    if any(spectrum.gapped for spectrum in spectra):
        return tuple(map(fit_response, spectra)), fitted, Points()

    # Close pairs bend the spectrum as a window would, so look at what the ideal sinc leaves.
    ideal = _trial(image, valid, IDEAL)
    gaps = np.linalg.norm(ideal.points.positions[:, None] - ideal.points.positions, axis=-1)
    # A wrong PSF turns each bright target into a cluster, and each faint one into a pair.
    neighbours = (gaps < joint.NEAR).sum(axis=1) - 1
    crowded = np.sum(neighbours > 1) >= 3 or np.sum(neighbours > 0) > 10
    notched = any(not s.flat and s.segments > 8 and s.power.min() < 0.3 for s in spectra)
    rivals = []
    if ideal.coloured or notched:
        rivals.append(rival := _trial(image, valid, tuple(map(fit_response, spectra))))
        if ideal.coloured and rival.coloured and all(s.flat or s.segments > 8 for s in spectra):
            return rival.responses, fitted, Points()
    if crowded:  # if noise was added after focusing, only the targets carry the PSF
        loud = [
            spectrum_along(image, axis, equalise=False)._replace(segments=1e4) for axis in (0, 1)
        ]
        responses = tuple(map(fit_response, loud))
        # A window on one axis alone is more likely a set of pairs that lie along it.
        if not any(r.psf.ideal for r, size in zip(responses, image.shape, strict=True) if size > 1):
            rivals.append(_trial(image, valid, responses))
    best = min([ideal, *rivals], key=lambda trial: trial.cost)
    if best is ideal:
        known = ideal.points if ideal.residual.shape == image.shape else Points()
        return IDEAL, "the ideal sinc: no band or window explains the image better", known
    psfs = tuple(response.psf for response in best.responses)
    moved = [replace(psf, centre=0.0) for psf in psfs]  # the residual is at baseband
    shares = [response.white for response in with_known_psf(best.residual, tuple(moved))]
    return tuple(map(Response, psfs, shares)), fitted, Points()


def _trial(image: Array, valid: Array, responses: tuple[Response, ...]) -> Trial:
    """A short search of the brightest tile."""
    # Every response is held to the same standard, with no allowance for its error.
    strict = tuple(
        r._replace(psf=replace(r.psf, error=0.0)) if not r.psf.ideal else r for r in responses
    )
    problem = Problem(image, valid, strict, whiten=False)
    patch = problem.patch(problem.tiles[0])
    points, _ = joint.solve(patch, KAPPA, Points(), rounds=5)
    residual = patch.data - patch.image(points)
    # Minus the log-likelihood at an unknown level, and a price for each parameter.
    fitted = len(points.amplitudes) + PSF_PRICE * (responses != IDEAL)
    misfit = residual.size * np.log(np.mean(np.abs(residual) ** 2) + FAINTEST**2)
    white = residual.std() < 10 * FAINTEST or all(spectrum_along(residual, d).flat for d in (0, 1))
    return Trial(responses, points, residual, misfit + KAPPA**2 * fitted, not white)
