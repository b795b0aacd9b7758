"""Find the edges of the cone that the samples fill. On such data the start decides the result.

The most extreme samples (SPA, then the swaps of Winter's N-FINDR) are pushed outwards by noise and
by natural variation. So each then climbs, by mean shift, to the middle of its cluster of pure ones.
"""

from functools import partial
from itertools import chain

import numpy as np

from bsslab.arrays import TINY, Array, unit_columns
from bsslab.nonnegative.cone import Cone

BANDWIDTH = 1.5  # in units of the scatter that pure samples should have
CLIMBS = 10
MOST_SAMPLES = 100_000


def cone_edges(cone: Cone) -> Array:
    """A non-negative mixing with unit columns, in the cone's scaled channels."""
    smooth = cone.smooth[:, :: cone.smooth.shape[1] // MOST_SAMPLES | 1]
    signal, noise = smooth[: cone.n_sources], cone.noise_of(smooth)
    white = signal / (np.sqrt(np.mean(signal**2, axis=1, keepdims=True)) + TINY)
    faintest = 8 * noise / (np.sqrt(np.mean(signal[-1] ** 2)) + TINY) + 1e-9

    # An odd sample may be a rare material or a glitch, and a dark one a dark material or noise.
    # Try each view, and keep the one that fits best.
    oddness = np.linalg.norm(smooth[cone.n_sources :], axis=0)
    leverage = np.linalg.norm(white, axis=0)
    ordinary = (oddness <= np.quantile(oddness, 0.98)) & (leverage <= np.quantile(leverage, 0.99))
    choices = {
        tuple(sorted(_extremes(white * kept / (np.abs(white[0]) + faintest + floor))))
        for kept in (True, ordinary)
        for floor in (0, 0.3, 2)
    }
    climbed = {
        index: _climb(smooth, cone.n_sources, noise, index) for index in set(chain(*choices))
    }
    candidates = [
        np.transpose([climbed[index] for index in indices]) for indices in sorted(choices)
    ]
    few = np.ascontiguousarray(smooth[:, :: smooth.shape[1] // 4096 | 1])
    best = min(candidates, key=partial(_misfit, few))
    return unit_columns(np.maximum(cone.basis @ best, 1e-12))


def update_sources(sources: Array, moments: Array, pull: Array) -> None:
    """One proximal step per source, in place, on ½·tr(SᵀMS) − tr(pullᵀS) with S ≥ 0."""
    for j, row in enumerate(sources):
        row += (pull[j] - moments[j] @ sources) / (moments[j, j] + TINY)
        np.maximum(row, 0, out=row)


def _extremes(points: Array) -> list[int]:
    """Samples that span a simplex of locally greatest volume."""
    left, chosen = points.copy(), []
    for _ in points:
        chosen.append(int(np.einsum("ij,ij->j", left, left).argmax()))
        direction = unit_columns(left[:, chosen[-1:]])
        left -= direction * (direction.T @ left)
    for _ in range(5 * len(points)):
        growth = np.abs(np.linalg.pinv(points[:, chosen]) @ points)
        vertex, sample = np.unravel_index(growth.argmax(), growth.shape)
        if growth[vertex, sample] < 1.001:
            break
        chosen[vertex] = int(sample)
    return chosen


def _climb(samples: Array, n_sources: int, noise: float, index: int) -> Array:
    signal, edge = samples[:n_sources], samples[:, index]
    energy, variation = np.einsum("ij,ij->j", signal, signal), None
    for _ in range(CLIMBS):
        along = edge[:n_sources] @ signal / (np.linalg.norm(edge[:n_sources]) + TINY)
        across, visible = np.maximum(energy - along**2, 0), along > 5 * noise
        if variation is None:
            closeness = np.where(visible, (across + 9 * noise**2) / (along**2 + TINY), np.inf)
            count = max(10, len(along) // 100)
            nearest = np.argpartition(closeness, count)[:count]
            variation = _variation(samples[:, nearest], edge, n_sources, noise)
        scatter = noise**2 + (variation + 1e-12) * along**2 + TINY
        distance = across / (2 * BANDWIDTH**2 * scatter)
        near = np.flatnonzero(
            visible & (distance < distance.min(where=visible, initial=np.inf) + 20)
        )
        weights = np.exp(-distance[near]) * along[near] / scatter[near]
        if weights.any():
            edge = samples.take(near, axis=1) @ (weights / weights.max())
    return edge / (np.linalg.norm(edge) + TINY)


def _variation(pure: Array, edge: Array, n_sources: int, noise: float) -> float:
    """How much a material varies, squared and relative, judged where mixing cannot reach."""
    edge = unit_columns(edge[:, None])
    along = edge.T @ pure
    outside, count = (pure - edge * along)[n_sources:], pure.shape[1]
    strongest = np.linalg.eigvalsh(outside @ outside.T).max(initial=0)
    from_noise = noise**2 * (np.sqrt(count) + np.sqrt(len(outside))) ** 2
    return float(max(strongest - from_noise, 0) / (np.sum(along**2) + TINY))


def _misfit(samples: Array, edges: Array) -> float:
    sources = np.maximum(np.linalg.pinv(edges) @ samples, 0)
    moments, pull = edges.T @ edges, edges.T @ samples
    for _ in range(30):
        update_sources(sources, moments, pull)
    return float(np.linalg.norm(samples - edges @ sources, axis=0).sum())
