"""CLEAN (Högbom, 1974): fit the tallest peak, subtract it, and never look back."""

from bsslab.sar.fit import refine
from bsslab.sar.joint import peaks, thresholds
from bsslab.sar.patch import Patch, Points


def solve(patch: Patch, kappa: float) -> tuple[Points, bool]:
    """The targets, and whether the search came to its end."""
    points, residual = Points(), patch.data
    for _ in range(patch.data.size // 8 + 1):
        matched = patch.matched(residual)
        floor = kappa * patch.level(matched)
        found, heights = peaks(patch, matched, 0.8 * floor)
        above = (heights > thresholds(patch, points, found.positions, floor)).nonzero()[0]
        if not len(above):
            return points, True
        fit = refine(patch, found.take(above[:1]), residual)
        points, residual = points.join(fit.points), fit.residual
    return points, False
