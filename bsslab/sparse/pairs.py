"""The linear solve of a relative Newton step, which splits into one 2×2 system per pair."""

import numpy as np

from bsslab.arrays import Array


def solve_pairs(gradient: Array, across: Array, along: Array, margin: float) -> Array:
    """Solve across_ij·E_ij + along_ij·E_ji = gradient_ij for all i ≠ j.

    `across` is raised until each block is positive definite by the factor `margin`, so that the
    step leads away from saddle points.
    """
    across = across * np.maximum(1, margin * np.sqrt(along * along.T / (across * across.T)))
    update = (gradient * across.T - along * gradient.T) / (across * across.T - along * along.T)
    np.fill_diagonal(update, 0)
    return update
