"""Sparse blind source separation: find A and S in X = A·S + N."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bsslab import datasets, diagnostics, metrics
from bsslab.api import iterate, separate
from bsslab.gennorm import fit_ge
from bsslab.methods import METHODS
from bsslab.result import Separation, SeparationWarning
from bsslab.sensitivity import sensitivity_map
from bsslab.sweeps import sweep

if TYPE_CHECKING:
    from bsslab import learned as learned
    from bsslab import sar as sar
    from bsslab.bayes import Posterior, sample
    from bsslab.io import read
    from bsslab.storage import load

__version__ = "0.3.0"

__all__ = [
    "METHODS",
    "Posterior",
    "Separation",
    "SeparationWarning",
    "datasets",
    "diagnostics",
    "fit_ge",
    "iterate",
    "load",
    "metrics",
    "read",
    "sample",
    "sensitivity_map",
    "separate",
    "sweep",
]

# Loaded on first use, so that the command starts quickly and torch stays optional.
_HOMES = {"Posterior": "bayes", "sample": "bayes", "read": "io", "load": "storage"}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"bsslab.{_HOMES[name]}"), name)
    if name in ("bayes", "io", "learned", "sar"):
        return import_module(f"bsslab.{name}")
    raise AttributeError(f"module 'bsslab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "learned", "sar"]
