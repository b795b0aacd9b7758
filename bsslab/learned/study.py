"""The experiments of Fahes et al. (2022), on simulated spectra: trials, their score, and tuning."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bsslab import datasets
from bsslab.api import iterate, last_iterate
from bsslab.arrays import Array, unit_columns
from bsslab.datasets import Mixture
from bsslab.datasets.mixtures import scene_noise
from bsslab.learned.simulation import shift_spectra
from bsslab.metrics import align
from bsslab.result import Separation

SAMPLES, BETA = 500, 0.3
MAP_SIZE = 64
TUNED_LAM = 0.032  # PALM's best on the training spectra at 30 dB, as lesson 9 finds
TRAINING_SEED = 20000  # one that no trial has


def training_spectra() -> Array:
    """The 750 simulated matrices on which the shipped weights were trained."""
    return datasets.remnant_spectra(750, seed=TRAINING_SEED)


def trial(
    seed: int = 0,
    snr: float = 30,
    shift: float = 0,
    correlation: float | None = None,
    mixing: Array | None = None,
) -> Mixture:
    """A test mixture, with new spectra unless they are given, moved by `shift` bins.

    The sources are independent spikes, or maps of a remnant if they have a `correlation`.
    """
    mixing = datasets.remnant_spectra(seed=seed)[0] if mixing is None else mixing
    if correlation is None:
        sources = datasets.ge_sources((mixing.shape[1], SAMPLES), BETA, seed)
    else:
        sources = datasets.remnant_maps(MAP_SIZE, correlation, seed)
    return datasets.mix(sources, shift_spectra(mixing, shift), snr, scene_noise(seed))


def error(result: Separation, truth: Mixture) -> float:
    """NMSE(S) = ‖Ŝ − S‖² / ‖S‖² over all sources, with order and sign matched, but not scale."""
    return _relative(align(result.mixing, truth.mixing).rows(result.sources), truth.sources)


def oracle_error(truth: Mixture) -> float:
    """NMSE(S) of least squares with the true A."""
    return _relative(np.tensordot(np.linalg.pinv(truth.mixing), truth.X, 1), truth.sources)


def palm(X: Array, lam: float, mixings: Array) -> Separation:
    """Plain PALM from the mean of the example spectra, which is where LPALM starts."""
    start = unit_columns(mixings.mean(axis=0))
    return last_iterate(X, start.shape[1], method="palm", lam=lam, start=start).result


def palm_errors(truth: Mixture, start: Array, iterations: Sequence[int]) -> Array:
    """NMSE(S) of PALM at its tuned λ, after each of these numbers of iterations."""
    settings: dict[str, Any] = {"lam": TUNED_LAM, "start": start, "tol": 0}
    run = iterate(truth.X, start.shape[1], method="palm", max_iter=max(iterations), **settings)
    return np.array([error(step.result, truth) for step in run if step.iteration in iterations])


def tuned(
    solve: Callable[[Array, float], Separation], values: Sequence[float], trials: Sequence[Mixture]
) -> float:
    """The value for which `solve(X, value)` has the least median error on the trials."""
    return min(values, key=lambda value: np.median([error(solve(t.X, value), t) for t in trials]))


def _relative(estimate: Array, truth: Array) -> float:
    return float(np.sum((estimate - truth) ** 2) / np.sum(truth**2))
