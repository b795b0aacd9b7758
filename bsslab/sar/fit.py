"""Maximum likelihood for amplitudes and continuous positions, by damped Gauss-Newton steps.

The real parameters of k targets come in four blocks: Re a, Im a, rows, columns. An atom is a
product of two 1-D atoms, so each entry of JᴴJ is a product of two 1-D inner products.
"""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.sar.patch import FAINTEST, Patch, Points

# The guard against close pairs of huge, cancelling amplitudes: how far an amplitude may exceed
# the image around it, with an exact PSF and with one that is not.
EXACT_CAP, INEXACT_CAP = 4.0, 1.4
STIFFNESS = 30.0
OUTSIDE = 16.0  # pixels: a target just off the edge still throws sidelobes in


class Fit(NamedTuple):
    points: Points
    residual: Array
    cost: float  # the whitened residual's energy
    gradient: Array  # Re Jᴴ·residual
    hessian: Array  # Re JᴴJ


def evaluate(patch: Patch, points: Points, data: Array | None = None) -> Fit:
    count, amplitudes = len(points.amplitudes), points.amplitudes
    rows, columns = (np.hstack(pair) for pair in patch.atoms(points.positions))
    model = patch.masked((rows[:, :count] * amplitudes) @ columns[:, :count].T)
    residual = (patch.data if data is None else data) - model
    weighted = patch.weighted(residual)
    # Column j of the Jacobian is factor[j] · rows[:, down[j]] ⊗ columns[:, across[j]].
    down, across = (
        (np.arange(count) + count * np.array(slope)[:, None]).ravel()
        for slope in ([0, 0, 1, 0], [0, 0, 0, 1])
    )
    factor = np.concatenate([np.ones(count), np.full(count, 1j), amplitudes, amplitudes])
    projections = np.vecdot(columns.T[across], (rows.conj().T @ weighted)[down])
    gram = _gram(patch, rows, columns, down, across)
    return Fit(
        points,
        residual,
        np.vdot(residual, weighted).real,
        (factor.conj() * projections).real,
        (factor.conj()[:, None] * gram * factor).real,
    )


def refine(
    patch: Patch, points: Points, data: Array | None = None, steps: int = 25, enough: float = 0.0
) -> Fit:
    """Move all the targets at once, until a step gains far less than the noise, or `enough`."""
    fit, count, damping = evaluate(patch, points, data), len(points.amplitudes), 1e-4
    if not count:
        return fit
    caps = amplitude_caps(patch, points.positions)
    stiffness, last = STIFFNESS * patch.norm**2, np.array(patch.data.shape) - 1

    def objective(fit: Fit) -> float:
        return fit.cost + stiffness * np.sum((np.abs(fit.points.amplitudes) - caps).clip(0) ** 2)

    for _ in range(steps):
        positions, amplitudes = fit.points
        gradient, hessian = fit.gradient.copy(), fit.hessian.copy()
        for k in np.flatnonzero(np.abs(amplitudes) > 0.99 * caps):
            size, pair = np.abs(amplitudes[k]), [k, count + k]
            outwards = np.array([amplitudes[k].real, amplitudes[k].imag]) / size
            gradient[pair] -= stiffness * max(size - caps[k], 0) * outwards
            if size > caps[k] or gradient[pair] @ outwards > 0:
                hessian[np.ix_(pair, pair)] += stiffness * np.outer(outwards, outwards)
        hessian.flat[:: 4 * count + 1] += damping * fit.hessian.diagonal() + TINY
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < max(enough, 0.02 * (fit.cost / fit.residual.size + FAINTEST**2)):
            break
        real, imaginary, *moves = step.reshape(4, count)
        moved = positions + np.transpose(moves).clip(-0.4 / patch.bands, 0.4 / patch.bands)
        trial = Points(moved.clip(-OUTSIDE, last + OUTSIDE), amplitudes + real + 1j * imaginary)
        if objective(tried := evaluate(patch, trial, data)) < objective(fit):
            gain, fit, damping = objective(fit) - objective(tried), tried, max(damping / 10, 1e-9)
            if patch.error and gain < 0.1 * count * fit.cost / fit.residual.size:
                break  # an inexact model creeps on for ever, and gains nothing real
        else:
            damping = max(10 * damping, 1e-3)
    return fit


def amplitude_caps(patch: Patch, positions: Array) -> Array:
    # Beyond the edge only the tail shows, which is fainter than the peak by π times the distance.
    tails = np.maximum(2 * np.pi * patch.beyond(positions), 1).prod(axis=1)
    return (INEXACT_CAP if patch.error else EXACT_CAP) * tails * patch.brightness(positions)


def covariance(fit: Fit) -> Array:
    """The inverse Fisher information, in clutter of unit level."""
    scale = np.sqrt(fit.hessian.diagonal())
    scale = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    scales = np.outer(scale, scale)
    return np.linalg.inv(fit.hessian * scales + 1e-12 * np.eye(len(scale))) * scales / 2


def _gram(patch: Patch, rows: Array, columns: Array, down: Array, across: Array) -> Array:
    rows, columns = (
        atoms if axis.root is None else axis.root @ atoms
        for axis, atoms in zip(patch.axes, (rows, columns), strict=True)
    )
    if patch.valid is None:
        return (rows.conj().T @ rows)[down][:, down] * (columns.conj().T @ columns)[across][
            :, across
        ]
    # A mask is not separable, but each set of rows that are masked alike is.
    gram = np.zeros((len(down), len(down)), complex)
    for alike, seen in patch.row_groups:
        left, right = rows[alike], columns[seen]
        gram += (left.conj().T @ left)[down][:, down] * (right.conj().T @ right)[across][:, across]
    return gram
