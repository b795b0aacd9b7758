"""The local model behind the default: a coefficient is Gaussian, with its neighbours' variance."""

from typing import NamedTuple

import numpy as np

from bsslab.arrays import Array
from bsslab.problem import Problem


class Energy(NamedTuple):
    """Unmixed coefficients with their local mean square."""

    values: Array
    local: Array
    own: Array  # values · ∂local/∂values: how much a coefficient lifts its own local energy

    def attenuated(self, floor: Array) -> tuple[Array, Array]:
        """The score y / (local energy + floor), and its derivative in y."""
        weight = self.local + floor.astype(self.local.dtype)
        np.reciprocal(weight, out=weight)
        slope = self.own * weight
        np.subtract(1, slope, out=slope)
        slope *= weight
        return np.multiply(self.values, weight, out=weight), slope


def local_energy(problem: Problem, unmixing: Array) -> Energy:
    values = unmixing.astype(problem.coefficients.dtype) @ problem.coefficients
    squares = values * values
    if not problem.clustered:
        return Energy(values, squares, 2 * squares)
    local = np.empty_like(squares)
    for columns, strides in problem.transform.bands:
        # Two 3-point means per axis: 5×5 in an image. A line takes 9 in a row.
        line = len(strides) == 1
        offsets = [stride * step for stride in strides for step in (1, 3 if line else 1)]
        pooled = sum_neighbours(squares[:, columns], offsets)
        np.multiply(pooled, 3.0 ** -len(offsets), out=local[:, columns])
        squares[:, columns] *= 2 / 9 if line else 2 / 3 ** len(strides)
    return Energy(values, local, squares)


def sum_neighbours(rows: Array, offsets: list[int]) -> Array:
    """For each offset in turn, add to every value the two that are so far from it."""
    # Shifting one flat array is several times faster than a filter per axis. It joins the end of
    # a line to the next line, which blurs a weight there and biases nothing.
    size, margin = rows.shape[1], sum(offsets)
    ring = np.empty((len(rows), size + 2 * margin), rows.dtype)
    ring[:, margin : margin + size] = rows
    repeated = rows if margin <= size else np.tile(rows, margin // size + 1)
    ring[:, :margin] = repeated[:, repeated.shape[1] - margin :]
    ring[:, margin + size :] = repeated[:, :margin]
    flat, spare = ring.reshape(-1), np.empty_like(ring).reshape(-1)
    length = len(flat)
    for offset in offsets:
        length -= 2 * offset
        np.add(flat[:length], flat[offset : offset + length], out=spare[:length])
        spare[:length] += flat[2 * offset : 2 * offset + length]
        flat, spare = spare, flat
    return flat.reshape(ring.shape)[:, :size]
