"""The pictures of LPALMLab: the factors, and curves over the training steps and the layers."""

from typing import TYPE_CHECKING, NamedTuple

import ipywidgets as widgets
import numpy as np

from bsslab.arrays import Array
from bsslab.datasets import Mixture
from bsslab.metrics import align
from bsslab.palette import NEUTRAL
from bsslab.result import Separation
from bsslab.widgets.charts import Chart, round_up, set_lines
from bsslab.widgets.lab import row
from bsslab.widgets.pictures import Strip
from bsslab.widgets.runs import SIDES

if TYPE_CHECKING:
    from bsslab.learned import Model

TILE, SMALL = 112, (204, 200)
PALM_ITERATIONS = (1, 3, 6, 12, 25)


class Pass(NamedTuple):
    """One mixture's way through a network."""

    truth: Mixture
    model: "Model"
    results: list[Separation]  # per layer
    errors: Array  # NMSE(S) per layer
    oracle: float  # that of least squares with the true A
    palm: Array  # that of PALM, after PALM_ITERATIONS

    def factors(self, layer: int) -> tuple[Array, Array]:
        """A and S after a layer, counted from 1, in the order and sign of the truth."""
        result = self.results[layer - 1]
        match = align(result.mixing, self.truth.mixing)
        return match.columns(result.mixing), match.rows(result.sources)


class NetworkViews:
    def __init__(self) -> None:
        self._true, self._found = Strip("Simulated sources", TILE), Strip("Separated", TILE)
        key = "(wide: true, dashed: estimate)"
        self._spectra = Chart("Spectra", "energy bin", "weight", (340, 2 * TILE + 24), key)
        self._true_lines = self._spectra.add_lines(stroke_width=6, opacities=[0.35] * 4)
        self._found_lines = self._spectra.add_lines(line_style="dashed")
        self._training = Chart("Training", "step", "loss (dB)", SMALL, "(dashed: held out)")
        self._losses = [self._training.add_lines([c], line_style=style) for c, style in SIDES]
        self._error = Chart("Error", "layer", "NMSE(S) (dB)", SMALL, "(dashed: PALM)")
        self._errors = self._error.add_lines([SIDES[0][0]])
        self._palm = self._error.add_lines([SIDES[1][0]], line_style="dashed")
        self._oracle = self._error.add_lines([NEUTRAL], line_style="dotted")
        learned = [
            Chart("Learned thresholds", "layer", "log₁₀ threshold", SMALL),
            Chart("Learned steps", "layer", "log₁₀ step", SMALL),
        ]
        self._learned = [(chart, chart.add_lines(stroke_width=1.5)) for chart in learned]
        self._cursors = [(c, c.add_lines([NEUTRAL])) for c in (self._error, *learned)]
        self.widgets = [
            row(widgets.VBox([self._true.widget, self._found.widget]), self._spectra.widget),
            row(*(chart.widget for chart in (self._training, self._error, *learned))),
        ]
        self._shown: Pass | None = None
        self._layer = 0

    def show(self, run: Pass, layer: int) -> None:
        if run is self._shown and layer == self._layer:
            return
        if run is not self._shown:
            self._show_curves(run)
        self._shown, self._layer = run, layer
        mixing, sources = run.factors(layer)
        self._found.show(sources, f"After layer {layer}", _limits(run.truth.sources))
        set_lines(self._found_lines, np.arange(len(mixing)), mixing.T)
        for chart, cursor in self._cursors:
            scale = chart.scales["y"]
            set_lines(cursor, np.array([layer, layer]), np.array([scale.min, scale.max]))

    def _show_curves(self, run: Pass) -> None:
        true, history = run.truth.mixing, run.model.history
        self._true.show(run.truth.sources, limits=_limits(run.truth.sources))
        self._spectra.limit((0, len(true) - 1), (-0.1, 0.55))
        set_lines(self._true_lines, np.arange(len(true)), true.T)

        losses = decibels(np.array([history["train"], history["validation"]]))
        losses = losses.clip(max=5)  # a divergence would flatten the rest
        self._training.limit((0, round_up(max(50, history["step"][-1]))), _span(losses, 5))
        for lines, loss in zip(self._losses, losses, strict=True):
            known = np.isfinite(loss)  # there is no training loss before the first step
            lines.visible = bool(known.any())
            if lines.visible:
                set_lines(lines, history["step"][known], loss[known])

        layers = np.arange(1, len(run.errors) + 1)
        errors, oracle = decibels(run.errors), decibels(np.full(len(layers), run.oracle))
        palm, depth = decibels(run.palm), (0, len(layers) + 1)
        self._error.limit(depth, _span(np.concatenate([errors, oracle, palm]), 10))
        set_lines(self._palm, np.array(PALM_ITERATIONS)[: len(palm)], palm)
        set_lines(self._errors, layers, errors)
        set_lines(self._oracle, layers, oracle)
        values = (run.model.thresholds, run.model.steps)
        for (chart, lines), logs in zip(self._learned, np.log10(values), strict=True):
            chart.limit(depth, _span(logs, 0.5))
            set_lines(lines, layers, logs.T)


def decibels(ratio: Array) -> Array:
    return 10 * np.log10(ratio)


def _span(values: Array, unit: float) -> tuple[float, float]:
    low, high = np.nanmin(values) / unit, np.nanmax(values) / unit
    return unit * np.floor(low - 0.05), unit * np.ceil(high + 0.05)


def _limits(sources: Array) -> list[tuple[float, float]]:
    if sources.ndim > 2:  # a few bright knots would leave the rest of a map black
        return [(0, np.quantile(source, 0.998)) for source in sources]
    return [(-np.abs(source).max(), np.abs(source).max()) for source in sources]
