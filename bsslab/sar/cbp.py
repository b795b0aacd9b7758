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
    moved = sum(grid.forward(shifts[axis] * alpha, axis) for axis in grid.moving)
    return grid.patch.data - grid.forward(alpha) - moved


def alpha_descent(grid: Grid, shifts: Array, residual: Array) -> Array:
    """Minus the gradient of the data term in α."""
    return grid.adjoint(residual) + sum(shifts[d] * grid.adjoint(residual, d) for d in grid.moving)


def shift_descent(grid: Grid, alpha: Array, residual: Array) -> Array:
    """Minus its gradient in δ, which is real."""
    return np.array([(alpha.conj() * grid.adjoint(residual, axis)).real for axis in (0, 1)])


def iterate(grid: Grid, kappa: float) -> Iterator[bp.State]:
    for state in islice(bp.iterate(grid, kappa), START):
        yield state._replace(converged=False)
    alpha, thresholds, half = state.alpha, state.thresholds, grid.step / 2
    shifts = aim = np.zeros((2, *grid.shape))
    ahead, run = alpha, 0
    # ‖Φ·α + Ψ·(δ ⊙ α)‖ ≤ ‖[Φ, w·Ψ]‖·‖[α, δ ⊙ α/w]‖ for any w.
    moving = len(grid.moving)
    step = 1 / min(
        grid.lipschitz((1, w, w)) * (1 + moving * (half / w) ** 2) for w in np.geomspace(0.05, 1, 8)
    )
    shift_step = 1 / grid.lipschitz((0, 1, 1))
    for iteration in count(1):
        residual = residual_of(grid, ahead, aim)
        if iteration in bp.MAP_UPDATES:
            thresholds = grid.thresholds(residual, kappa)
        new = shrink(ahead + step * alpha_descent(grid, aim, residual), step * thresholds)
        # Each δ has its own step, 1/|α|²: one step for all would leave the faint targets behind.
        descent, powers = shift_descent(grid, new, residual_of(grid, new, aim)), np.abs(new) ** 2
        moved = (aim + shift_step * descent / (powers + TINY)).clip(-half, half)
        still = bp.at_rest(new - ahead, step * thresholds)
        still &= bp.at_rest((moved - aim) * new, shift_step * thresholds)
        # Inertia, as in FISTA, for as long as it points downhill.
        uphill = np.vdot(ahead - new, new - alpha).real / step
        uphill += np.vdot(powers * (aim - moved), moved - shifts) / shift_step
        run = run + 1 if uphill <= 0 else 0
        ahead = new + run / (run + 3) * (new - alpha)
        aim = (moved + run / (run + 3) * (moved - shifts)).clip(-half, half)
        alpha, shifts = new, moved
        yield bp.State(alpha, shifts, thresholds, still)
        if still:
            return
