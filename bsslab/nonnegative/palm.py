"""Non-negative PALM, after Dereure, Kervazo et al. (ISBI 2023). It minimises

    ½‖X − A·S‖² + ‖R ⊙ S‖₁   with A ≥ 0, S ≥ 0 and ‖A_j‖ ≤ 1.

Each source is a block with its own step size, so a faint one moves as fast as a bright one.
R is κ·MAD, times a gain per source, times a weight that vanishes where the start saw the source.
The formulas for the gain and the weight are this project's.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array, column_change, unit_columns
from bsslab.nonnegative.cone import Cone
from bsslab.nonnegative.start import cone_edges, update_sources
from bsslab.options import start_matrix

SWEEPS = 3  # per product with the data, which costs more than they do


class State(NamedTuple):
    mixing: Array
    sources: Array
    thresholds: Array  # sources × 1
    penalty: Array
    change: Array | float = np.inf


def init(cone: Cone, rng: np.random.Generator) -> State:
    options, mixing = cone.options, _start(cone, rng)
    unmixing = np.linalg.pinv(cone.basis.T @ mixing)
    thresholds = np.full((cone.n_sources, 1), options.kappa * cone.noise_of(cone.samples))
    seen = np.maximum(unmixing @ cone.smooth, 0)
    if options.gain:
        # A faint source can afford less shrinkage. A stronger contrast would make it so cheap
        # that it takes over its neighbours' light.
        peaks = seen.max(axis=1, keepdims=True) + TINY
        thresholds *= (peaks / peaks.max()) ** 0.1
    penalty = thresholds
    if options.reweight:
        penalty = reweighted(thresholds, seen, unmixing, cone.noise_of(cone.smooth))
    return State(mixing, np.maximum(unmixing @ cone.samples, 0), thresholds, penalty)


def reweighted(thresholds: Array, seen: Array, unmixing: Array, noise: float) -> Array:
    """Thresholds that vanish where a source is `seen` well above the noise."""
    doubt = 3 * noise * np.linalg.norm(unmixing, axis=1, keepdims=True)
    return thresholds / (1 + (seen / (doubt + 1e-12)) ** 4)


def step(cone: Cone, state: State, rng: np.random.Generator) -> State:
    mixing, sources = state.mixing.copy(), state.sources.copy()
    pull = (mixing.T @ cone.basis) @ cone.samples - state.penalty
    for _ in range(SWEEPS):
        update_sources(sources, mixing.T @ mixing, pull)

    moments, with_data = sources @ sources.T, cone.basis @ (cone.samples @ sources.T)
    for j in np.tile(np.flatnonzero(np.diag(moments)), SWEEPS):
        moved = mixing[:, j] + (with_data[:, j] - mixing @ moments[j]) / moments[j, j]
        np.maximum(moved, 1e-12, out=moved)
        mixing[:, j] = moved / max(1, (moved @ moved) ** 0.5)
    return state._replace(
        mixing=mixing, sources=sources, change=column_change(mixing, state.mixing)
    )


def _start(cone: Cone, rng: np.random.Generator) -> Array:
    start = "edges" if cone.options.start is None else cone.options.start
    if isinstance(start, str):
        if start == "edges":
            return cone_edges(cone)
        if start == "random":
            return unit_columns(rng.random((len(cone.basis), cone.n_sources)))
        raise ValueError(
            f"With nonnegative=True, start is 'edges', 'random' or a matrix: {start!r}."
        )
    matrix = start_matrix(start, cone.observations, cone.n_sources)
    return unit_columns(np.maximum(matrix, 1e-12) / cone.channel_noise[:, None])
