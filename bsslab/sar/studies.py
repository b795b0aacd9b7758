"""Experiments on simulated scenes, for the lab, the lesson and the benchmarks."""

from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.sar import bp, cbp
from bsslab.sar.api import MAX_ITER, extract_targets
from bsslab.sar.grid import Grid
from bsslab.sar.patch import Patch, Response
from bsslab.sar.scoring import match
from bsslab.sar.simulation import Scene


class Pursuit(NamedTuple):
    """A method on a signal, at one iteration."""

    grid: Grid
    state: bp.State
    iteration: int

    @property
    def places(self) -> Array:
        """Of the spikes, with their shifts."""
        shifts = self.state.shifts
        return self.grid.places[:, 0, 0] + (0 if shifts is None else shifts[0, :, 0])

    @property
    def spikes(self) -> Array:
        return np.abs(self.state.alpha[:, 0])

    @property
    def thresholds(self) -> Array:
        return self.state.thresholds[:, 0]

    @property
    def positions(self) -> Array:
        """Of the targets that the spikes make."""
        return self.grid.points(self.state.alpha, self.state.thresholds, self.state.shifts)[0][:, 0]


class Score(NamedTuple):
    error: float  # the median over the true targets, in pixels
    found: float  # the share of them with an estimate of their own within the radius
    all_found: float  # the share of scenes in which they all had one
    false_alarms: float  # per scene
    calibration: float  # the rms of the errors over their reported std: 1 is right


def pursuits(
    signal: Array, rho: int, kappa: float, noise_std: Array | None
) -> Iterator[tuple[Pursuit, Pursuit]]:
    """FISTA and CBP side by side, an iteration at a time, with the ideal sinc."""
    level = None if noise_std is None else noise_std[:, None]
    valid = np.ones((len(signal), 1), bool)
    grid = Grid(Patch(signal[:, None], valid, (Response(), Response()), noise_std=level), rho)

    def follow(states: Iterator[bp.State]) -> Iterator[Pursuit]:
        return (Pursuit(grid, state, k) for k, state in enumerate(islice(states, MAX_ITER), 1))

    latest: Any = (None, None)
    for pair in zip_longest(follow(bp.iterate(grid, kappa)), follow(cbp.iterate(grid, kappa))):
        latest = tuple(new or old for new, old in zip(pair, latest, strict=True))
        yield latest


def taylor(t: Array, position: float, rho: int) -> dict[str, Array]:
    """A sinc, the nearest atom of a grid of step 1/ρ, and that atom moved to first order."""
    psf, nearest = Response().psf, round(position * rho) / rho
    atom, slope = psf.baseband(t - nearest)
    return {
        "true": psf(t - position).real,
        "grid": atom,
        "taylor": atom - (position - nearest) * slope,
    }


def nearest_error(positions: Array, true_position: float) -> float:
    return float(np.abs(positions - true_position).min(initial=np.inf))


def score(
    scenes: Iterable[Scene],
    method: str = "auto",
    *,
    known_psf: bool = False,
    known_noise: bool = False,
    radius: float = 0.5,
    **settings: Any,
) -> Score:
    """Run a method on each scene, and compare with the truth. `settings` go to extract_targets."""
    matches, ratios = [], []
    for scene in scenes:
        known = {"psf": scene.psf} if known_psf else {}
        given: dict[str, Any] = known | ({"noise_std": scene.clutter} if known_noise else {})
        found = extract_targets(scene.image, method, **given, **settings)
        matches.append(pairs := match(found.positions, scene.positions, radius))
        errors = found.positions[pairs.found] - scene.positions[pairs.true]
        ratios += (errors / found.position_std[pairs.found]).ravel().tolist()
    errors = np.concatenate([pairs.errors for pairs in matches])
    return Score(
        float(np.median(errors)) if len(errors) else np.nan,
        float(np.isfinite(errors).mean()) if len(errors) else np.nan,
        float(np.mean([np.isfinite(pairs.errors).all() for pairs in matches])),
        float(np.mean([pairs.false_alarms for pairs in matches])),
        float(np.sqrt(np.mean(np.square(ratios)))) if ratios else np.nan,
    )
