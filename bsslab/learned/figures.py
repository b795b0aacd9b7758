"""Static figures of a trained network."""

import numpy as np

from bsslab.arrays import Array
from bsslab.learned.model import Model
from bsslab.palette import NEUTRAL
from bsslab.plotting import Plot


def layers_figure(model: Model, errors: Array, oracle: float) -> Plot:
    """One mixture's error after each layer, beside the learned thresholds and steps."""
    figure = Plot(9.5, 2.9)
    panels, layers = figure.subplots(1, 3), np.arange(1, len(errors) + 1)
    panels[0].semilogy(layers, errors, "k.-", label=model.network.label)
    panels[0].axhline(oracle, color=NEUTRAL, linestyle=":", label="least squares, true A")
    panels[0].legend()
    panels[1].semilogy(layers, model.thresholds)
    panels[2].semilogy(layers, model.steps)
    for axes, label in zip(panels, ("NMSE(S)", "threshold", "step"), strict=True):
        axes.set(xlabel="layer", ylabel=label)
    return figure
