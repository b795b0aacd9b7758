"""Decide what the radar's response is, when the user has not said."""

from dataclasses import replace

import numpy as np

from bsslab.arrays import Array
from bsslab.sar import joint
from bsslab.sar.patch import Points, Response
from bsslab.sar.psf import PSF
from bsslab.sar.spectrum import fit_response, spectrum_along, white_share
from bsslab.sar.tiles import Problem

KAPPA = 4.0
IDEAL = (Response(), Response())
PSF_PRICE = 3  # a fitted PSF must save as much as this many targets cost


def with_known_psf(image: Array, psfs: tuple[PSF, ...]) -> tuple[Response, ...]:
    return tuple(
        Response(psf) if psf.ideal else Response(psf, white_share(spectrum_along(image, axis), psf))
        for axis, psf in enumerate(psfs)
    )


def estimate(image: Array, valid: Array) -> tuple[tuple[Response, ...], str, Points]:
    """The response per axis, the reason for it, and any targets found on the way."""
    spectra = [spectrum_along(image, axis) for axis in (0, 1)]
    if any(spectrum.gapped for spectrum in spectra) and min(s.segments for s in spectra) > 8:
        return tuple(map(fit_response, spectra)), "fitted to the image's spectrum", Points()

    # Close pairs bend the spectrum as a window would, so look at what the ideal sinc leaves.
    ideal = Problem(image, valid, IDEAL)
    tile = ideal.tiles[0]
    patch = ideal.patch(tile)
    points, _ = joint.solve(patch, KAPPA, Points())
    residual = patch.data - patch.image(points)
    white = all(spectrum_along(residual, axis).flat for axis in (0, 1))
    gaps = np.linalg.norm(points.positions[:, None] - points.positions, axis=-1)
    crowded = np.sum((gaps < joint.NEAR).sum(axis=1) > 1)
    plain = (
        IDEAL,
        "the ideal sinc: the clutter is white",
        points if len(ideal.tiles) == 1 else Points(),
    )
    if white and crowded < PSF_PRICE + 1:
        return plain
    if white:  # noise added after focusing: only the targets carry the PSF
        spectra = [spectrum_along(image[tile.window], axis, equalise=False) for axis in (0, 1)]
        psfs = [fit_response(spectrum._replace(segments=100)).psf for spectrum in spectra]
        responses, reason = tuple(map(Response, psfs)), "fitted to the targets' spectrum"
        if any(psf.ideal for psf, size in zip(psfs, image.shape, strict=True) if size > 1):
            return plain
    else:
        responses, reason = tuple(map(fit_response, spectra)), "fitted to the image's spectrum"
        if (
            all(s.segments > 8 for s in spectra if not s.flat)
            and np.median(np.abs(residual)) > 1e-4
        ):
            return responses, reason, Points()
    rival = replace(ideal, responses=responses, whiten=False).patch(tile)
    fewer, _ = joint.solve(rival, KAPPA, Points())
    # Penalised likelihood, with the clutter's level unknown.
    costs = [np.linalg.norm(r) + 1e-9 for r in (residual, rival.data - rival.image(fewer))]
    saved = len(points.amplitudes) - len(fewer.amplitudes) - PSF_PRICE
    better = KAPPA**2 * saved > 2 * residual.size * np.log(costs[1] / costs[0])
    return (responses, reason, Points()) if better else plain
