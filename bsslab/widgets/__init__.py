"""Interactive labs for JupyterLab. They draw what the algorithm package computes."""

from bsslab.widgets.cbp_lab import CBPLab
from bsslab.widgets.chandra_lab import ChandraLab
from bsslab.widgets.explorer import Explorer
from bsslab.widgets.ge_lab import GELab
from bsslab.widgets.lpalm_lab import LPALMLab
from bsslab.widgets.mcmc_lab import MCMCLab
from bsslab.widgets.mixing_lab import MixingLab
from bsslab.widgets.nonnegative_lab import NonnegativeLab
from bsslab.widgets.sensitivity_lab import SensitivityLab
from bsslab.widgets.separation_lab import SeparationLab

__all__ = [
    "CBPLab",
    "ChandraLab",
    "Explorer",
    "GELab",
    "LPALMLab",
    "MCMCLab",
    "MixingLab",
    "NonnegativeLab",
    "SensitivityLab",
    "SeparationLab",
]
