"""Point targets in complex radar images: x = targets + background."""

from bsslab.sar.api import METHODS, extract_targets
from bsslab.sar.clutter import clutter_level, threshold_factor
from bsslab.sar.psf import PSF
from bsslab.sar.result import Targets
from bsslab.sar.scoring import cramer_rao, match
from bsslab.sar.simulation import Scene, simulate

__all__ = [
    "METHODS",
    "PSF",
    "Scene",
    "Targets",
    "clutter_level",
    "cramer_rao",
    "extract_targets",
    "match",
    "simulate",
    "threshold_factor",
]
