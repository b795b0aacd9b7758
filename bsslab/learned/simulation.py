"""Training mixtures drawn from example mixing matrices."""

from dataclasses import dataclass

import numpy as np

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.learned.batch import Batch, make_batch
from bsslab.observations import FEWEST_SAMPLES
from bsslab.options import check_count
from bsslab.spectra import Family, family_prior

LARGEST_SHIFT = 0.06  # of the number of channels
LARGEST_RIPPLE = 0.2
CANDIDATES = 4  # matrices drawn for each one kept
HARDEST, SINGULAR = 30, 1e4  # condition numbers

Range = tuple[float, float]


@dataclass(frozen=True)
class Simulation:
    """How training mixtures are drawn. A range is (low, high), or one number.

    Attributes
    ----------
    snr : in dB.
    beta : the shape of the sources' generalised Gaussian law. Smaller is sparser.
    density : the probability that a sample of a source is not zero.
    level : the power of each source, in dB.
    samples : per mixture.
    correlated : the share of the mixtures in which sources light up together.
    shifted : the share whose spectra are moved along the channels, and slightly distorted.
    """

    snr: Range | float = (20, 40)
    beta: Range | float = (0.25, 0.5)
    density: Range | float = (0.5, 1)
    level: Range | float = (-3, 3)
    samples: int = 500
    correlated: float = 0
    shifted: float = 0

    def __post_init__(self) -> None:
        check_count("samples", self.samples)
        limits = {"snr": (-20, 200), "beta": (0.1, 10), "density": (0.01, 1), "level": (-60, 60)}
        limits |= {"samples": (FEWEST_SAMPLES, 100_000), "correlated": (0, 1), "shifted": (0, 1)}
        for name, (low, high) in limits.items():
            value = np.asarray(getattr(self, name))
            shapes = [(), (2,)] if name in ("snr", "beta", "density", "level") else [()]
            fits = value.dtype.kind in "iuf" and value.shape in shapes
            if not fits or not np.all((low <= value) & (value <= high)):
                kind = "a number or a pair (low, high)" if len(shapes) > 1 else "a number"
                raise ValueError(f"{name} must be {kind}, from {low} to {high}, not {value}.")
            object.__setattr__(self, name, tuple(value.tolist()) if value.ndim else value.item())

    def draw(
        self, mixings: Array, count: int, rng: np.random.Generator, family: Family | None = None
    ) -> Batch:
        """A batch, with the spectral prior of `family` if there is one."""
        mixing = self._mixings(mixings, count, rng)
        sources = self._sources((count, mixing.shape[-1], self.samples), rng)
        moments = (sources @ sources.mT).astype(float)
        power = np.sum(mixing.mT @ mixing * moments, axis=(1, 2), keepdims=True)
        snr = _uniform(self.snr, (count, 1, 1), rng)
        std = np.sqrt(power / (mixing.shape[1] * self.samples)) * 10 ** (-snr / 20)
        # X is never formed. To first order its principal subspace spans A + N·S⁺, and holds
        # white noise: both are drawn directly.
        tilt = rng.standard_normal(mixing.shape) / np.sqrt(moments.diagonal(0, 1, 2)[:, None])
        basis = np.linalg.qr(mixing + std * tilt)[0]
        mixing = basis.mT @ mixing
        data = rng.standard_normal(sources.shape, np.float32) * std.astype(np.float32)
        data += mixing.astype(np.float32) @ sources
        return make_batch(data, basis, mixing, sources, family and family_prior(family, basis))

    def _mixings(self, mixings: Array, count: int, rng: np.random.Generator) -> Array:
        # Networks fail on the rare matrices with similar columns. So each column comes from an
        # example of its own, which makes more of them, and they are favoured.
        columns = np.arange(mixings.shape[-1])
        picks = rng.integers(len(mixings), size=(CANDIDATES * count, len(columns)))
        drawn = mixings[picks, :, columns].mT
        values = np.linalg.eigvalsh(drawn.mT @ drawn).clip(TINY)
        condition = np.sqrt(values[:, -1] / values[:, 0])
        odds = np.where(condition < SINGULAR, condition.clip(max=HARDEST), 1e-9)
        drawn = drawn[rng.choice(len(drawn), count, replace=False, p=odds / odds.sum())]
        for index in np.flatnonzero(rng.random(count) < self.shifted):
            # Mostly slight, and in a gain that ripples: examples that almost fit mislead most.
            size, channels = rng.uniform() ** 2, mixings.shape[1]
            ripple = np.cos(np.linspace(0, rng.uniform(0, 60), channels) + rng.uniform(0, 7))
            gain = 1 + LARGEST_RIPPLE * size * ripple[:, None]
            bins = rng.uniform(-1, 1) * size * LARGEST_SHIFT * channels
            drawn[index] = shift_spectra(gain * drawn[index], bins)
        return drawn

    def _sources(self, shape: tuple[int, int, int], rng: np.random.Generator) -> Array:
        count, n_sources, _ = shape
        powers = (1 / _uniform(self.beta, (count,), rng)).tolist()
        sources = np.array([rng.standard_gamma(p, shape[1:], np.float32) ** p for p in powers])
        coin = rng.random(shape, np.float32) - np.float32(0.5)  # its size keeps, its sign signs
        size = np.abs(coin)
        half = _uniform(self.density, (count, n_sources, 1), rng).astype(np.float32) / 2
        kept = size <= np.maximum(half, size.min(axis=-1, keepdims=True))  # one at least
        sources = _unit_rows(np.copysign(sources, coin) * kept)
        for index in np.flatnonzero(rng.random(count) < self.correlated):
            # One source is never absent where the others shine, as with a diffuse glow.
            glow, shares = rng.integers(n_sources), rng.uniform(0, 0.4, n_sources)
            shares[glow] = 0
            sources[index, glow] += shares @ sources[index] * rng.exponential(size=shape[-1])
        gains = 10 ** (_uniform(self.level, (count, n_sources, 1), rng) / 20)
        return sources * gains.astype(np.float32)


def shift_spectra(mixing: Array, bins: float) -> Array:
    """Move the columns up the channels by any number of bins, as a wrong calibration would."""
    channels = np.arange(len(mixing))
    return unit_columns(np.array([np.interp(channels - bins, channels, c) for c in mixing.T]).T)


def _uniform(limits: Range | float, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    return rng.uniform(np.min(limits), np.max(limits), shape)


def _unit_rows(rows: Array) -> Array:
    return rows / np.sqrt(np.vecdot(rows, rows)[..., None] / rows.shape[-1] + TINY)
