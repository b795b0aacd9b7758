"""Unrolled networks for sparse separation: a few iterations of a solver, with learned settings."""

try:
    import safetensors  # noqa: F401
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"bsslab.learned needs {error.name}, which comes with the 'learn' extra: "
        "pip install 'bsslab[learn]'",
        name=error.name,
    ) from None

from bsslab.learned.model import MODELS, Model, load, pretrained
from bsslab.learned.simulation import Simulation
from bsslab.learned.training import Training, train

__all__ = ["MODELS", "Model", "Simulation", "Training", "load", "pretrained", "train"]
