"""Complex continuous basis pursuit, by PALM (Kervazo and Ladjal, GRETSI 2022).

    min ½‖x − Φ·α − Ψᵥ·(δᵥ ⊙ α) − Ψₕ·(δₕ ⊙ α)‖² + ‖Λ ⊙ α‖₁,   α complex, δ real, |δ| ≤ Δ/2

δ is the shift itself, in pixels, from a grid of step Δ = 1/ρ.
"""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar import bp
from bsslab.sar.grid import Grid, shrink

START = 100  # iterations of FISTA, at most


def residual_of(grid: Grid, alpha: Array, shifts: Array) -> Array:
    moved = sum(grid.forward(shifts[axis] * alpha, axis) for axis in (0, 1))
    return grid.patch.data - grid.forward(alpha) - moved


def alpha_descent(grid: Grid, shifts: Array, residual: Array) -> Array:
    """Minus the gradient of the data term in α."""
    return grid.adjoint(residual) + sum(shifts[d] * grid.adjoint(residual, d) for d in (0, 1))


def shift_descent(grid: Grid, alpha: Array, residual: Array) -> Array:
    """Minus its gradient in δ, which is real."""
    return np.array([(alpha.conj() * grid.adjoint(residual, axis)).real for axis in (0, 1)])


def iterate(grid: Grid, kappa: float) -> Iterator[bp.State]:
    for state in islice(bp.iterate(grid, kappa), START):
        yield state._replace(converged=False)
    alpha, thresholds, half = state.alpha, state.thresholds, grid.step / 2
    shifts, ahead, run = np.zeros((2, *grid.shape)), alpha, 0
    # ‖Φ·α + Ψ·(δ ⊙ α)‖ ≤ ‖[Φ, w·Ψ]‖·‖[α, δ ⊙ α/w]‖ for any w.
    moving = sum(axis.size > 1 for axis in grid.axes)
    step = 1 / min(
        grid.lipschitz((1, w, w)) * (1 + moving * (half / w) ** 2) for w in np.geomspace(0.05, 1, 8)
    )
    shift_step = 1 / grid.lipschitz((0, 1, 1))
    for iteration in count(1):
        residual = residual_of(grid, ahead, shifts)
        if iteration in bp.MAP_UPDATES:
            thresholds = grid.thresholds(residual, kappa)
        new = shrink(ahead + step * alpha_descent(grid, shifts, residual), step * thresholds)
        # Each δ has its own step, 1/|α|²: one step for all would leave the faint targets behind.
        descent = shift_descent(grid, new, residual_of(grid, new, shifts))
        moved = (shifts + shift_step * descent / (np.abs(new) ** 2 + TINY)).clip(-half, half)
        still = bp.at_rest(new - ahead, step * thresholds)
        still &= bp.at_rest((moved - shifts) * new, shift_step * thresholds)
        run = run + 1 if np.vdot(ahead - new, new - alpha).real <= 0 else 0
        alpha, ahead, shifts = new, new + run / (run + 3) * (new - alpha), moved
        yield bp.State(alpha, shifts, thresholds, still)
        if still:
            return
