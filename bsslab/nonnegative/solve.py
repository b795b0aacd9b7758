"""Non-negative least squares for many samples at once, by block principal pivoting.

After Júdice and Pires (1994), and Kim and Park (2011).
"""

import numpy as np

from bsslab.arrays import Array, strips

FULL_EXCHANGES = 6  # then one variable at a time, which is slower but cannot cycle


def solve_nonnegative(moments: Array, pull: Array) -> Array:
    """The S ≥ 0 that minimises ½·tr(SᵀMS) − tr(pullᵀS)."""
    moments = moments + 1e-12 * np.trace(moments) * np.eye(len(moments))
    sources = np.linalg.inv(moments) @ pull
    negative = np.flatnonzero((sources < 0).any(axis=0))
    for part in strips(moments.size, len(negative)):
        columns = negative[part]
        sources[:, columns] = _pivot(moments, pull[:, columns].T, sources[:, columns].T > 0).T
    return sources


def _pivot(moments: Array, pull: Array, free: Array) -> Array:
    """Samples are rows here. `free` is the guess of which sources are above zero."""
    n_sources, found, left = len(moments), np.zeros_like(pull), np.arange(len(pull))
    slack = 1e-10 * np.abs(pull).max(axis=1, keepdims=True)
    for exchange in range(FULL_EXCHANGES + 20 * n_sources):
        systems = np.where(free[:, :, None] & free[:, None], moments, np.eye(n_sources))
        solved = np.linalg.solve(systems, (pull * free)[..., None])[..., 0]
        found[left] = solved.clip(0)
        wrong = np.where(free, solved < 0, pull - solved @ moments > slack)
        if exchange >= FULL_EXCHANGES:
            wrong &= wrong.cumsum(axis=1) == 1
        if not (again := wrong.any(axis=1)).any():
            break
        left, pull, slack, free = left[again], pull[again], slack[again], (free ^ wrong)[again]
    return found
