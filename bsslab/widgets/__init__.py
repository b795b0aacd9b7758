"""Interactive labs for JupyterLab. They draw what the algorithm package computes."""

from bsslab.widgets.chandra_lab import ChandraLab
from bsslab.widgets.ge_lab import GELab
from bsslab.widgets.mixing_lab import MixingLab
from bsslab.widgets.nonnegative_lab import NonnegativeLab
from bsslab.widgets.sensitivity_lab import SensitivityLab
from bsslab.widgets.separation_lab import SeparationLab

__all__ = ["ChandraLab", "GELab", "MixingLab", "NonnegativeLab", "SensitivityLab", "SeparationLab"]
