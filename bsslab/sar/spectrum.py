"""The band, its centre and its window, read from the image's own spectrum."""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.patch import Response
from bsslab.sar.psf import NARROWEST_BAND, PSF

SEGMENT, MOST_SEGMENTS = 128, 1024
DEPTH = 3e-3  # of the mean power: what lies deeper is leakage and ambiguities, and is not fitted
SHORTEST = 8  # pixels: a shorter axis says nothing about its spectrum


class Spectrum(NamedTuple):
    power: Array  # mean 1, at numpy's FFT frequencies, oversampled twice
    lag_window: Array  # the taper's autocorrelation, which blurs it
    segments: float  # how many it is worth

    @property
    def correlation(self) -> Array:
        return np.fft.ifft(self.power)

    @property
    def flat(self) -> bool:
        """Whether white clutter could have given it."""
        if len(self.power) < 2 * SHORTEST:
            return True
        error = np.sqrt(3 / (self.segments * len(self.power)))
        sloped = np.abs(self.correlation[1:3]).max() > max(4 * error, 0.05)
        notched = np.log(self.power.min() + TINY) < -max(6 / np.sqrt(self.segments), 0.5) - (
            12 / self.segments
        )
        return not (sloped or notched)

    @property
    def gapped(self) -> bool:
        """Whether a part of it is nearly empty, as no handful of targets could make it."""
        quiet = float(np.mean(self.power < 0.1))
        return self.segments > 8 and quiet > 0.03 + 0.3 / self.segments and not self.flat


def spectrum_along(image: Array, axis: int, equalise: bool = True) -> Spectrum:
    """Welch's mean periodogram. With `equalise` each segment has one vote, however bright."""
    lines = np.moveaxis(image, axis, -1)
    length = min(
        lines.shape[1], SEGMENT if len(lines) > 4 else max(lines.shape[1] // 8, 32), SEGMENT
    )
    starts = np.linspace(0, lines.shape[1] - length, -(-2 * lines.shape[1] // length) - 1).astype(
        int
    )
    windows = np.lib.stride_tricks.sliding_window_view(lines, length, axis=1)
    stride = -(-len(lines) * len(starts) // (4 * MOST_SEGMENTS))
    picks = np.arange(0, len(lines) * len(starts), stride | 1)
    segments = windows[picks // len(starts), starts[picks % len(starts)]]
    # Gaps in a segment spread its spectrum, so the most complete are used.
    filled = np.count_nonzero(segments, axis=1)
    segments = segments[filled >= 0.95 * np.quantile(filled[filled >= min(filled.max(), 1)], 0.7)]
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length)
    powers = np.abs(np.fft.fft(segments[:MOST_SEGMENTS] * taper, 2 * length)) ** 2
    energies = powers.mean(axis=1) + TINY
    weights = 1 / energies if equalise else np.ones_like(energies)
    power, votes = weights @ powers + TINY, weights * energies
    lag_window = np.fft.ifft(np.abs(np.fft.fft(taper, 2 * length)) ** 2).real
    return Spectrum(
        power / power.mean(), lag_window / lag_window[0], votes.sum() ** 2 / (votes @ votes)
    )


def fit_response(spectrum: Spectrum) -> Response:
    """The PSF and white floor whose blurred spectrum is nearest, on a log scale."""
    from scipy.optimize import least_squares

    if spectrum.flat:
        return Response()
    frequencies, logs = np.fft.fftfreq(len(spectrum.power)), np.log(spectrum.power + DEPTH)
    # A weak pull towards a plain window stops it imitating a narrower band.
    pull = np.array([0.1, 4, 8, 1])

    def response(values: Array) -> Response:
        band, centre, floor, *cosines, tilt = values[:-1].tolist()
        psf = PSF(band, (centre + 0.5) % 1 - 0.5, cosines=tuple(cosines), tilt=tilt)
        return Response(psf, float(np.exp(floor)))

    def misfit(values: Array) -> Array:
        expected = np.log(_expected(spectrum, response(values)) + DEPTH) + values[-1]
        return np.concatenate([expected - logs, pull * values[3:-1], np.exp(values[2:3])])

    starts = []
    for share in (0.15, 0.5):  # of the way up from the floor, where the band may begin
        gap = logs < np.interp(share, [0, 1], np.quantile(logs, [0.01, 0.9]))
        centre = np.angle(-np.exp(2j * np.pi * frequencies[gap]).sum()) / (2 * np.pi)
        band = np.clip(1 - gap.mean(), NARROWEST_BAND + 0.01, 0.99)
        floor = np.log(np.clip(spectrum.power.min(), 1e-4, 0.9))
        starts.append([band, centre, floor, 0.3, 0, 0, 0, 0])
    if spectrum.power.min() > 0.01:  # perhaps a window over the whole band
        starts.append([0.999, np.angle(spectrum.correlation[1]) / (2 * np.pi), -4, 0.3, 0, 0, 0, 0])
    low = [NARROWEST_BAND, -1, -9.5, -0.5, -0.4, -0.2, -0.8, -3]
    high = [1, 1, -0.01, 1.4, 0.4, 0.2, 0.8, 3]
    fits = [
        least_squares(misfit, start, bounds=(low, high), x_scale="jac", ftol=1e-4, max_nfev=40)
        for start in starts
    ]
    best = min(fits, key=lambda fit: fit.cost).x
    if best[0] > 0.98 and abs(best[1]) < 0.03:  # with no gap to mark its ends, take the usual band
        best[:2] = 1, 0
    return response(best)


def white_share(spectrum: Spectrum, psf: PSF) -> float:
    """How much of the clutter has not passed through a known PSF."""
    if psf.ideal or spectrum.flat:
        return 1.0
    shares = np.geomspace(1e-3, 1, 31)[:, None]
    expected = shares + (1 - shares) * _expected(spectrum, Response(psf, 0.0))
    return float(shares[np.log(expected / (spectrum.power + 1e-4)).var(axis=1).argmin(), 0])


def _expected(spectrum: Spectrum, response: Response) -> Array:
    lags = np.arange(len(spectrum.power) // 2 + 1)
    shifted = response.psf.correlation(lags) * np.exp(2j * np.pi * response.psf.centre * lags)
    coloured = np.fft.hfft(shifted * spectrum.lag_window[: len(lags)]).clip(0)
    return response.white + (1 - response.white) * coloured
