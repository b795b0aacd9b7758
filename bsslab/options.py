"""The settings of the hand-tuned methods, and their validation."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from bsslab.arrays import Array
from bsslab.observations import Observations


@dataclass(frozen=True)
class Options:
    """See docs/separating.md for which method reads which."""

    lam: ArrayLike | None = None  # λ in the data's units, one or one per source; None: κ·MAD
    kappa: float = 3.0
    per_scale: bool = False
    amca: bool = False
    reweight: bool = False
    gain: bool = False
    inertia: float = 0.0
    start: ArrayLike | None = None  # a mixing matrix, "pca" or "random"
    tol: float | None = None

    def __post_init__(self) -> None:
        _check_range("kappa", self.kappa, np.inf)
        _check_range("inertia", self.inertia, 1)
        if self.tol is not None:
            _check_range("tol", self.tol, np.inf)
        if self.lam is not None:
            for value in np.ravel(self.lam).tolist():
                _check_range("lam", value, np.inf)


def start_matrix(start: ArrayLike, observations: Observations, n_sources: int) -> Array:
    """The user's starting mixing, checked, on the channels that were kept."""
    matrix, expected = np.asarray(start, float), (len(observations.original), n_sources)
    if matrix.shape != expected or not np.isfinite(matrix).all():
        raise ValueError(f"start must be a finite matrix of shape {expected}, not {matrix.shape}.")
    if np.linalg.matrix_rank(matrix[observations.channels]) < n_sources:
        raise ValueError("The columns of start are not independent. Give distinct directions.")
    return matrix[observations.channels]


def check_count(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def _check_range(name: str, value: object, limit: float) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < limit:
        upper = "finite" if limit == np.inf else f"below {limit}"
        raise ValueError(f"{name} must be a number, at least 0 and {upper}, not {value!r}.")
