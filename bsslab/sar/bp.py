"""Basis pursuit on an oversampled grid: min ½‖x − Φ·α‖² + ‖Λ ⊙ α‖₁, over complex α.

ISTA, and FISTA (Beck and Teboulle, 2009) with restarts (O'Donoghue and Candès, 2015).
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.grid import Grid, shrink

TOLERANCE = 0.01  # of Λ, on the conditions for a minimum
MAP_UPDATES = range(10, 101, 10)  # the iterations at which Λ is estimated again from the residual


class State(NamedTuple):
    alpha: Array
    shifts: Array | None  # 2 × the grid, in pixels: CBP's δ
    thresholds: Array
    converged: bool


def iterate(grid: Grid, kappa: float, accelerate: bool = True) -> Iterator[State]:
    data, step = grid.patch.data, 1 / grid.lipschitz((1, 0, 0))
    alpha = ahead = np.zeros(grid.shape, complex)
    thresholds, run = grid.thresholds(data, kappa), 0
    for iteration in count(1):
        residual = data - grid.forward(ahead)
        if iteration in MAP_UPDATES:
            thresholds = grid.thresholds(residual, kappa)
        new = shrink(ahead + step * grid.adjoint(residual), step * thresholds)
        run = run + 1 if accelerate and np.vdot(ahead - new, new - alpha).real <= 0 else 0
        still = at_rest(new - ahead, step * thresholds) and iteration > MAP_UPDATES[0]
        alpha, ahead = new, new + run / (run + 3) * (new - alpha)
        yield State(alpha, None, thresholds, still)
        if still:
            return


def at_rest(move: Array, scale: Array) -> bool:
    return bool((np.abs(move) <= TOLERANCE * scale + TINY).all())
