"""Sparse blind source separation: find A and S in X = A·S + N."""

from bsslab import datasets, diagnostics, metrics
from bsslab.api import iterate, separate
from bsslab.gennorm import fit_ge
from bsslab.methods import METHODS
from bsslab.result import Separation, SeparationWarning
from bsslab.sensitivity import sensitivity_map
from bsslab.sweeps import sweep

__version__ = "0.1.0"

__all__ = [
    "METHODS",
    "Separation",
    "SeparationWarning",
    "datasets",
    "diagnostics",
    "fit_ge",
    "iterate",
    "metrics",
    "sensitivity_map",
    "separate",
    "sweep",
]
