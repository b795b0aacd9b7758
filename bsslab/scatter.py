"""The points of a two-channel scatter plot, in the sample domain or a sparse one."""

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.domain import choose_domain


def scatter_points(X: Array, transform: str = "identity", count: int = 1200) -> Array:
    """About `count` centred points, 2 × count, scaled so that nearly all lie within radius 1."""
    rows = X[:2].reshape(2, -1)
    domain = choose_domain(rows - rows.mean(axis=1, keepdims=True), X.shape[1:], transform)
    points = domain.details[:, domain.transform.bands[0].columns]  # the finest scale is sparsest
    if transform != "identity":
        # Most coefficients sit unseen at the origin, so spend the points on the larger ones.
        keep = min(points.shape[1], max(count, points.shape[1] // 16))
        points = points[:, np.sort(np.argpartition(np.hypot(*points), -keep)[-keep:])]
    points = points[:, :: points.shape[1] // count | 1]
    return points / (np.quantile(np.hypot(*points), 0.95) + TINY)
