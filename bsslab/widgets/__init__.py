"""Interactive labs for JupyterLab. They draw what the algorithm package computes."""

from bsslab.widgets.mixing_lab import MixingLab
from bsslab.widgets.separation_lab import SeparationLab

__all__ = ["MixingLab", "SeparationLab"]
