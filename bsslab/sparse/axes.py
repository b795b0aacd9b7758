"""Find the axes of a sparse scatter by turning one pair of whitened rows at a time.

Sparse sources put their samples on the axes, where four times the angle θ of a sample is 0. So a
quarter of the mean 4θ is the turn that a pair needs. It is global: no saddle point can stop it.
"""

from itertools import combinations

import numpy as np

from bsslab.arrays import Array

SETTLED = 0.1  # radians
MOST_SWEEPS = 12


def doubled_angles(pair: Array) -> Array:
    """e^(2iθ) for each whitened sample, shortened for small samples, whose angle says little."""
    doubled = np.empty(pair.shape[1], np.result_type(pair, np.complex64))
    squares = pair * pair
    weight = 1 / (squares[0] + squares[1] + 1)
    doubled.real = (squares[0] - squares[1]) * weight
    doubled.imag = 2 * pair[0] * pair[1] * weight
    return doubled


def axes_rotation(white: Array) -> Array:
    """The rotation that puts the largest samples on the axes."""
    keep = 1024 * max(2, len(white))
    if white.shape[1] > keep:
        white = white.take(np.argpartition(np.einsum("ij,ij->j", white, white), -keep)[-keep:], 1)
    rotation, white = np.eye(len(white)), white.copy()
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for pair in map(list, combinations(range(len(white)), 2)):
            rows = white[pair]
            doubled = doubled_angles(rows)
            angle = float(np.angle(doubled @ doubled)) / 4
            turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
            white[pair], rotation[pair] = turn.astype(white.dtype) @ rows, turn @ rotation[pair]
            largest = max(largest, abs(angle))
        if largest < SETTLED:
            break
    return rotation
