"""Curves, drawn by bqplot."""

from collections.abc import Sequence
from html import escape
from typing import Any

import bqplot
import ipywidgets as widgets
import numpy as np

from bsslab.arrays import Array
from bsslab.palette import SOURCE_COLOURS

MARGINS = {"top": 6, "bottom": 42, "left": 56, "right": 18}  # the defaults clip the labels
OFF_CHART = -1e6
LETTER = 7  # pixels


class Chart:
    """A captioned pair of axes. The key is in the caption, where it hides no data."""

    def __init__(
        self,
        caption: str,
        x_label: str,
        y_label: str,
        size: tuple[int, int] = (290, 210),
        key: str = "",
    ) -> None:
        self.scales = {"x": bqplot.LinearScale(), "y": bqplot.LinearScale()}
        style: dict[str, Any] = {"grid_lines": "none", "tick_format": "~g"}
        self.axes = [
            bqplot.Axis(scale=self.scales["x"], label=x_label, label_offset="32px", **style),
            bqplot.Axis(
                scale=self.scales["y"], label=y_label, label_offset="42px", side="left", **style
            ),
        ]
        self.figure = bqplot.Figure(
            axes=self.axes,
            fig_margin=MARGINS,
            padding_y=0,
            display_toolbar=False,
            layout={"width": f"{size[0]}px", "height": f"{size[1]}px"},
        ).add_class("bsslab-chart")
        text = f'<span class="bsslab-caption">{escape(caption)}</span> {escape(key)}'
        self.widget = widgets.VBox([widgets.HTML(text), self.figure])
        self._width = size[0] - MARGINS["left"] - MARGINS["right"]
        self.limit((0, 1), (0, 1))

    def add_lines(self, colours: Sequence[str] = SOURCE_COLOURS, **style: Any) -> bqplot.Lines:
        lines = bqplot.Lines(scales=self.scales, colors=list(colours), **style)
        set_lines(lines, np.empty(0), np.empty(0))
        self.figure.marks = [*self.figure.marks, lines]
        return lines

    def limit(self, x: Sequence[float] | Array, y: Sequence[float] | Array) -> None:
        """Fix the ranges, and put ticks at round numbers."""
        for axis, (low, high) in zip(self.axes, (x, y), strict=True):
            with axis.scale.hold_sync():
                axis.scale.min, axis.scale.max = float(low), float(high)
            ticks = round_ticks(low, high)
            letters = max(len(f"{tick:g}") for tick in ticks) + 1
            crowded = axis is self.axes[0] and len(ticks) * letters * LETTER > self._width
            axis.tick_values = ticks[:: 1 + crowded]


def fold(box: widgets.Box, folded: bool) -> None:
    """Hide or show a box of charts. Under `display: none`, bqplot would measure them as 0 wide."""
    (box.add_class if folded else box.remove_class)("bsslab-folded")


def set_lines(lines: bqplot.Lines, x: Array, y: Array) -> None:
    x, y = np.asarray(x), np.asarray(y)
    if isinstance(lines, bqplot.Lines) and not (y.size and np.isfinite(y[..., -1]).all()):
        # bqplot writes invalid SVG for a curve that is empty or ends in a gap.
        ending = [np.nan, OFF_CHART] if y.size else [OFF_CHART]
        x = np.append(x, np.zeros(len(ending)))
        y = np.concatenate([y, np.broadcast_to(ending, (*y.shape[:-1], len(ending)))], axis=-1)
    with lines.hold_sync():
        lines.x, lines.y = np.asarray(x, np.float32), np.asarray(y, np.float32)


def round_ticks(low: float, high: float) -> Array:
    """At most six multiples of 1, 2 or 5 times a power of ten."""
    unit = 10 ** np.floor(np.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5 * unit * factor >= high - low)
    return np.arange(np.ceil(low / step - 1e-9), np.floor(high / step + 1e-9) + 1) * step


def round_up(value: float) -> float:
    """The next 1, 2 or 5 times a power of ten, so that a growing axis seldom moves."""
    unit = 10 ** np.floor(np.log10(max(value, 1e-12)))
    return float(next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= value))
