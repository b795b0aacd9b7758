"""The point spread function along one axis. An image's is the product of two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bsslab.arrays import Array

REAL_SYSTEM_ERROR = 0.3
NARROWEST_BAND = 0.1


@dataclass(frozen=True)
class PSF:
    """h(t) = ∫ W(f)·exp(2πi·f·t) df over the band, with h(0) = 1. `PSF()` is sinc(t).

    Attributes
    ----------
    band : the share of the sampling rate that the signal fills: 1 ÷ the oversampling.
    centre : the middle of the band, in cycles per pixel (the Doppler centroid, in azimuth).
    window : what `scipy.signal.get_window` takes, such as "hamming" or ("taylor", 4, 35).
    cosines, tilt : the window itself, if it has no name. With u from −½ to ½ across the band,
        W = 1 + Σ cosines[m − 1]·cos(2π·m·u) + tilt·sin(π·u).
    error : how far the true response may be from this one, relative to its peak. Anything fainter
        beside a bright target is put down to that. By default it is measured on the bright
        targets, up to 0.3; for the ideal sinc, which only simulations have, it is 0.
    """

    band: float = 1.0
    centre: float = 0.0
    window: Any = None
    cosines: tuple[float, ...] = ()
    tilt: float = 0.0
    error: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.band, Real) or not NARROWEST_BAND <= self.band <= 1:
            raise ValueError(
                f"band must be from {NARROWEST_BAND} to 1, not {self.band!r}. It is the "
                "bandwidth divided by the sampling rate."
            )
        if isinstance(self.window, list):  # as JSON gives it back
            object.__setattr__(self, "window", tuple(self.window))
        cosines = self.cosines if self.window is None else _cosines_of(self.window)
        object.__setattr__(self, "cosines", tuple(map(float, cosines)))
        if not np.isfinite([self.centre, self.tilt, *self.cosines]).all():
            raise ValueError("A PSF's centre, cosines and tilt must be finite numbers.")
        if self.error is not None and not 0 <= self.error < 1:
            raise ValueError(f"error must be at least 0 and below 1, not {self.error!r}.")

    @property
    def ideal(self) -> bool:
        return self.band == 1 and not (self.centre or self.tilt or any(self.cosines))

    @property
    def tolerance(self) -> float:
        return REAL_SYSTEM_ERROR * (not self.ideal) if self.error is None else self.error

    def __call__(self, offsets: Array) -> Array:
        """h at these distances from the target, in pixels."""
        return self.baseband(offsets)[0] * np.exp(2j * np.pi * self.centre * offsets)

    def baseband(self, offsets: Array) -> tuple[Array, Array]:
        """h and dh/dt, once the band is moved to 0. Each term of W gives a shifted sinc."""
        shifts, weights = self._terms
        angles = np.pi * (self.band * offsets[..., None] + shifts)
        angles[np.abs(angles) < 1e-7] = 1e-7
        sincs = np.sin(angles) / angles
        slopes = (np.cos(angles) - sincs) / angles
        return np.dot(sincs, weights), np.dot(slopes, np.pi * self.band * weights)

    def weights(self, u: Array) -> Array:
        """W across the band."""
        shifts, weights = self._terms
        return (np.exp(2j * np.pi * u[..., None] * shifts) @ weights).real

    def correlation(self, lags: Array) -> Array:
        """Of clutter seen through this response, with the band moved to 0."""
        shifts, weights = self._terms
        pairs, sums = np.outer(weights, weights).ravel(), np.add.outer(shifts, shifts).ravel()
        return np.sinc(self.band * lags[..., None] + sums) @ pairs / (np.sinc(sums) @ pairs).real

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        terms: dict[float, complex] = {0: 1.0}
        for m, cosine in enumerate(self.cosines, 1):
            terms |= {m: cosine / 2, -m: cosine / 2}
        if self.tilt:
            terms |= {0.5: self.tilt / 2j, -0.5: -self.tilt / 2j}
        return np.array(list(terms), float), np.array(list(terms.values()))


def per_axis(psf: PSF | Sequence[PSF], ndim: int) -> tuple[PSF, ...]:
    psfs = tuple(psf) if isinstance(psf, list | tuple) else (psf,) * ndim
    if len(psfs) != ndim or not all(isinstance(each, PSF) for each in psfs):
        raise ValueError(
            f"psf must be a bsslab.sar.PSF, or one for each of the {ndim} axes, such as "
            f"PSF(band=0.8, window='hamming'). It is {psf!r}."
        )
    return psfs  # type: ignore[return-value]


def _cosines_of(window: Any, samples: int = 1024) -> Array:
    from scipy.signal import get_window

    series = np.fft.rfft(np.fft.ifftshift(get_window(window, samples))).real
    return np.trim_zeros((2 * series[1:9] / series[0]).round(4), "b")
