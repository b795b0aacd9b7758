"""Find the axes of a sparse scatter by turning one pair of whitened rows at a time.

Sparse sources put their samples on the axes, where four times the angle θ of a sample is 0. So a
quarter of the mean 4θ is the turn that a pair needs. It is global: no saddle point can stop it.
"""

import cmath
from collections.abc import Callable
from itertools import combinations
from math import cos, sin
from typing import Any

import numpy as np

from bsslab.arrays import Array, gram, nearest_orthogonal

SETTLED = 0.1  # radians
MOST_SWEEPS = 12
FEW_ROWS, ROUGH_STEPS = 5, 10


def doubled_angles(pair: Array) -> Array:
    """e^(2iθ) for each whitened sample, shortened for small samples, whose angle says little."""
    doubled = np.empty(pair.shape[1:], np.result_type(pair, np.complex64))
    squares = pair * pair
    weight = 1 / (squares[0] + squares[1] + 1)
    doubled.real = (squares[0] - squares[1]) * weight
    doubled.imag = 2 * pair[0] * pair[1] * weight
    return doubled


def axes_rotation(white: Array) -> Array:
    """The rotation that puts the largest samples on the axes."""
    keep = 512 * max(4, len(white))
    if white.shape[1] > keep:
        white = white.take(np.argpartition(np.einsum("ij,ij->j", white, white), -keep)[-keep:], 1)
    rotation = _rough_rotation(white) if len(white) > FEW_ROWS else np.eye(len(white))
    return _turn_pairs(white, rotation, lambda pair: (doubled := doubled_angles(pair)) @ doubled)


def noisy_axes_rotation(white: Array) -> Array:
    """For rows whose signal is white, under strong noise that is not.

    The largest samples are then noise, but the fourth cumulant is blind to it.
    """

    def cumulant(pair: Array) -> complex:
        squares = (pair[0] + 1j * pair[1]) ** 2
        return complex(squares @ squares - 3 * squares.sum() ** 2 / len(squares))

    return _turn_pairs(white, np.eye(len(white)), cumulant)


def _turn_pairs(white: Array, rotation: Array, fourfold: Callable[[Array], Any]) -> Array:
    """`fourfold` gives a number whose argument is a pair's mean 4θ."""
    white = rotation.astype(white.dtype) @ white
    for _ in range(MOST_SWEEPS):
        largest = 0.0
        for pair in map(list, combinations(range(len(white)), 2)):
            rows = white[pair]
            angle = cmath.phase(fourfold(rows)) / 4
            turn = np.array([[cos(angle), sin(angle)], [-sin(angle), cos(angle)]])
            white[pair], rotation[pair] = turn.astype(white.dtype) @ rows, turn @ rotation[pair]
            largest = max(largest, abs(angle))
        if largest < SETTLED:
            break
    return rotation


def _rough_rotation(white: Array) -> Array:
    """Raise Σy⁴ by turning all rows at once, which costs far less than a sweep over many pairs."""
    size, energy = len(white), np.einsum("ij,ij->j", white, white)
    shortened, rotation = white / np.sqrt(energy + 1), np.eye(size)
    # Steps are longer without the part of the gradient that any rotation has.
    common = 2 * float(np.sum((energy / (energy + 1)) ** 2)) / (size * (size + 2)) * np.eye(size)
    for _ in range(ROUGH_STEPS):
        rows = rotation.astype(white.dtype) @ shortened
        rotation = nearest_orthogonal(gram(rows * rows * rows, rows) - common) @ rotation
    return rotation
