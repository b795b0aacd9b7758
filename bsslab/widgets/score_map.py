"""A map of scores over two parameters, on which to click a cell or brush a window."""

from collections.abc import Callable
from typing import Any

import bqplot
import ipywidgets as widgets
import numpy as np
from bqplot.interacts import BrushSelector

from bsslab.arrays import Array
from bsslab.widgets.charts import MARGINS, Chart, set_lines

Window = tuple[float, float, float, float]  # left, right, bottom, top


class ScoreMap(Chart):
    def __init__(
        self,
        x_label: str,
        y_label: str,
        on_pick: Callable[[float, float], None],
        on_zoom: Callable[[Window], None],
    ) -> None:
        super().__init__("C_A (dB)", x_label, y_label, (400, 340))
        self._colour = bqplot.ColorScale(scheme="viridis", min=0, max=50)
        scales = {"column": self.scales["x"], "row": self.scales["y"], "color": self._colour}
        self._cells = bqplot.GridHeatMap(
            color=np.full((2, 2), np.nan), scales=scales, stroke=None, null_color="#8A8A8A"
        )
        self._cells.on_element_click(self._clicked)
        self._on_pick, self._centres = on_pick, (np.zeros(2), np.zeros(2))
        self.figure.marks = [self._cells]
        self._outline = self.add_lines(["#D55E00"], stroke_width=3)
        bar = bqplot.ColorAxis(scale=self._colour, side="right", num_ticks=3)
        self.figure.axes, self.figure.fig_margin = [*self.axes, bar], {**MARGINS, "right": 64}

        self._on_zoom = on_zoom
        self._brush = BrushSelector(x_scale=self.scales["x"], y_scale=self.scales["y"])
        self._brush.observe(self._brushed, "brushing")
        self._zoom = widgets.ToggleButton(description="Brush to zoom", layout={"width": "auto"})
        self._zoom.observe(self._switch_tool, "value")
        self.tools = widgets.HBox([self._zoom])
        self.widget.children = [*self.widget.children, self.tools]

    def show(self, xs: Array, ys: Array, scores: Array, picked: tuple[float, float]) -> None:
        """scores[i, j] is drawn at (xs[i], ys[j])."""
        half = np.array([xs[1] - xs[0], ys[1] - ys[0]]) / 2
        self.limit(xs[[0, -1]] + [-half[0], half[0]], ys[[0, -1]] + [-half[1], half[1]])
        self._centres = (xs, ys)
        with self._cells.hold_sync(), self._cells.hold_trait_notifications():
            # bqplot places a cell by its top left corner.
            self._cells.column, self._cells.row = xs - half[0], ys + half[1]
            self._cells.color = scores.T
        corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
        set_lines(self._outline, *(np.array(picked)[:, None] + half[:, None] * corners))

    def _clicked(self, _: object, click: dict[str, Any]) -> None:
        xs, ys = self._centres
        self._on_pick(xs[click["data"]["columnNum"]], ys[click["data"]["rowNum"]])

    def _switch_tool(self, _: object) -> None:
        self.figure.interaction = self._brush if self._zoom.value else None

    def _brushed(self, _: object) -> None:
        if self._brush.brushing or self._brush.selected is None:
            return
        (left, bottom), (right, top) = np.sort(self._brush.selected, axis=0).tolist()
        self._brush.selected, self._zoom.value = None, False
        if left < right and bottom < top:
            self._on_zoom((left, right, bottom, top))
