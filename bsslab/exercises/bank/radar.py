"""Lesson 8."""

# A mistake may call the very function that it decorates, whose type mypy does not know yet.
# mypy: disable-error-code="has-type"

from typing import Any

import numpy as np

from bsslab.arrays import Array
from bsslab.exercises.exercise import between, exercise, numbers
from bsslab.prox import mad, soft_threshold


def _complex(rng: np.random.Generator, count: int) -> Array:
    return numbers(rng, count) + 1j * numbers(rng, count)


@exercise(
    inputs=lambda rng: (np.append(_complex(rng, 4), [0, 0.1j]), between(rng, 0.3, 0.9)),
    hints=(
        "Shrink the modulus as you would a positive number, and leave the phase alone.",
        "np.abs gives the modulus. np.sign(z) is z/|z|, and is 0 at 0.",
        "Multiply np.sign(z) by np.maximum(np.abs(z) - lam, 0).",
    ),
    mistakes={
        "You shrank the real and imaginary parts apart, which turns the phase. Shrink |z|.":
            lambda z, lam: soft_threshold(z.real, lam) + 1j * soft_threshold(z.imag, lam),
        "The phase is lost. Multiply by z/|z|.": lambda z, lam: np.abs(complex_soft(z, lam)),
        "Right, except at z = 0, where z/|z| is 0/0. np.sign(z) is safe.":
            lambda z, lam: np.where(z == 0, np.nan, complex_soft(z, lam)),
    },
)  # fmt: skip
def complex_soft(z: Array, lam: float) -> Array:
    return soft_threshold(np.abs(z), lam) * np.exp(1j * np.angle(z))


def _shift_problem(rng: np.random.Generator) -> tuple[Any, ...]:
    start = rng.uniform(-0.2, 0.2, 6).round(2)
    return (
        start,
        _complex(rng, 6),
        numbers(rng, 5, 6),
        _complex(rng, 5),
        0.05,
        between(rng, 0.4, 0.6),
    )


@exercise(
    inputs=_shift_problem,
    hints=(
        "Correlate the residual with the derivative atoms, and keep the part in phase with α.",
        "Ψ is real here, so Ψᴴr is Psi.T @ r. The bar over α is alpha.conj().",
        "Add step * np.real(alpha.conj() * (Psi.T @ r)) to delta, and np.clip it to ±spacing / 2.",
    ),
    mistakes={
        "Conjugate α. Without that, the shift depends on the target's phase.":
            lambda delta, alpha, *rest: cbp_shift(delta, alpha.conj(), *rest),
        "Clip to ±Δ/2. Further out, Taylor's formula is poor and the next atom is nearer.":
            lambda *given: cbp_shift(*given[:-1], np.inf),
        "The limit is half the spacing, not all of it.":
            lambda *given: cbp_shift(*given[:-1], 2 * given[-1]),
        "The sign is wrong. r is the data minus the model, so this term is added.":
            lambda delta, alpha, *rest: cbp_shift(delta, -alpha, *rest),
        "A shift is real. Take the real part before you add it.":
            lambda delta, alpha, Psi, r, step, spacing:
                np.clip(delta + step * alpha.conj() * (r @ Psi), -spacing / 2, spacing / 2),
    },
)  # fmt: skip
def cbp_shift(
    delta: Array, alpha: Array, Psi: Array, r: Array, step: float, spacing: float
) -> Array:
    downhill = (r.conj() @ (Psi * alpha)).real
    return np.clip(delta + step * downhill, -spacing / 2, spacing / 2)


@exercise(
    inputs=lambda rng: (np.append(_complex(rng, 8), 30),),
    hints=(
        "Half of the clutter lies above the median of |x|. Put ½ into Rayleigh's law.",
        "exp(−κ²) = ½ gives κ = √(ln 2), so the median of |x| is σ·√(ln 2).",
    ),
    mistakes={
        "The MAD is for real noise centred on zero. |x| is not: use its median.":
            lambda x: mad(np.abs(x)),
        "One bright target ruins a mean. Use the median of |x|.":
            lambda x: np.sqrt(np.mean(np.abs(x) ** 2)),
        "That is the median itself, which is σ·√(ln 2).": lambda x: np.median(np.abs(x)),
        "That is the spread of the real part alone. Our σ² is E|n|², twice its square.":
            lambda x: clutter_level(x) / np.sqrt(2),
    },
    tolerance=3e-3,
)  # fmt: skip
def clutter_level(x: Array) -> float:
    return float(np.median(np.abs(x)) / np.sqrt(np.log(2)))
