"""Explore how PALM's accuracy depends on its two thresholds."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import ipywidgets as widgets
import numpy as np
import traitlets

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.palette import NEUTRAL
from bsslab.sensitivity import UNTUNED, filling_map, untuned_scores
from bsslab.tracking import Snapshot, track
from bsslab.widgets.charts import Chart, set_lines
from bsslab.widgets.controls import log_slider, seed_box, slider
from bsslab.widgets.lab import Lab, button, call, row
from bsslab.widgets.runs import CriterionChart, describe, script
from bsslab.widgets.score_map import ScoreMap, Window

if TYPE_CHECKING:
    from bsslab.plotting import Plot

CELLS = 30
WIDEST = 1000
MILLI = 1e-3  # the axes and sliders count λ in thousandths
WINDOW = f"four numbers from 0 to {WIDEST}: λ₁ and λ₂ from and to, × 1000"
MARKERS = (("#009E73", "dashed"), ("#CC79A7", "dotted"), ("#56B4E9", "dash_dotted"))


class Frame(NamedTuple):
    axes: tuple[Array, Array]
    scores: Array
    picked: tuple[float, float]
    run: Snapshot | None
    untuned: dict[str, float]


class SensitivityLab(Lab):
    hint = (
        "click a bright cell, then a dark one, to watch PALM run. Change the seed or the SNR, "
        "and see whether the best cell stays. Then set the angle to 90°."
    )

    snr = slider("SNR (dB)", 60, 10, 80, 1)
    density = slider("Non-zero share", 0.1, 0.02, 0.5, 0.01)
    angle = slider("Angle (°)", 60, 10, 90, 1)
    lam_1 = log_slider("λ₁ × 1000", 3, 0.01, 300)
    lam_2 = log_slider("λ₂ × 1000", 3, 0.01, 300)
    seed = seed_box()
    window = traitlets.Tuple((0.3, 9.0, 0.3, 9.0), help=WINDOW).tag(linked=True)

    def build(self) -> Sequence[widgets.Widget]:
        self._map = ScoreMap("λ₁ × 1000", "λ₂ × 1000", self._pick, self._zoom)
        self._map.tools.children += (
            button("Zoom in", self._zoom_in),
            button("Zoom out", self._zoom_out),
        )
        self._criterion = CriterionChart("of the outlined cell", (400, 140))
        self._cut = Chart("Along the map's diagonal", "λ₁ × 1000", "C_A (dB)", (400, 160))
        self._diagonal = self._cut.add_lines([NEUTRAL], stroke_width=3)
        self._markers = [self._cut.add_lines([c], line_style=style) for c, style in MARKERS]
        self._key = widgets.HTML()
        self._map_for: tuple[object, ...] = ()
        right = widgets.VBox([self._criterion.widget, self._cut.widget, self._key])
        return [row(self._map.widget, right)]

    def frames(self) -> Iterator[Frame]:
        scene, window, picked = self._scene(), self.window, (self.lam_1, self.lam_2)
        truth, axes, seed = datasets.spike_pair(**scene), _axes(window), scene["seed"]
        if self._map_for != (scene, window):  # picking a cell leaves the map's work intact
            self._filling = filling_map(
                truth.X, truth.mixing, MILLI * axes[0], MILLI * axes[1], seed
            )
            self._scores = next(self._filling)
            self._untuned: dict[str, float] = {}
            self._map_for = (scene, window)
        while np.isnan(self._scores).any():
            self._scores = next(self._filling)
            yield Frame(axes, self._scores, picked, None, self._untuned)
        for run in track(truth, method="palm", lam=MILLI * np.array(picked), seed=seed):
            yield Frame(axes, self._scores, picked, run, self._untuned)
        if len(self._untuned) < len(UNTUNED):
            for untuned in untuned_scores(truth.X, truth.mixing, seed):
                self._untuned = untuned
                yield Frame(axes, self._scores, picked, run, untuned)
        for scores in self._filling:
            self._scores = scores
            yield Frame(axes, self._scores, picked, run, self._untuned)
        yield Frame(axes, self._scores, picked, run, self._untuned)

    def draw(self, frame: Frame) -> str:
        self._map.show(*frame.axes, frame.scores, frame.picked)
        span = frame.axes[0][[0, -1]]
        self._cut.limit(span, (0, 60))
        set_lines(self._diagonal, frame.axes[0], np.diag(frame.scores))
        key = []
        for label, lines, (colour, _) in zip(UNTUNED, self._markers, MARKERS, strict=True):
            score = frame.untuned.get(label, np.nan)
            set_lines(lines, span, np.full(2, score))
            key.append(f'<b style="color:{colour}">━</b> {label} {score:.1f}'.replace("nan", "…"))
        self._key.value = " ".join(key)
        if frame.run is None:
            return "Filling the map"
        self._criterion.show([frame.run])
        return f"{describe(frame.run)}; best cell {frame.scores.max():.1f} dB"

    def code(self) -> str:
        lam = (MILLI * self.lam_1, MILLI * self.lam_2)
        axes = ", ".join(
            f"np.linspace({MILLI * low:g}, {MILLI * high:g}, {CELLS})"
            for low, high in (self.window[:2], self.window[2:])
        )
        scene = call("datasets.spike_pair", **self._scene())
        return (
            f"import numpy as np\n{script(scene, '2', method='palm', lam=lam, seed=self.seed)}\n"
            f"lambdas = {axes}\n"
            f"scores = bsslab.sensitivity_map(mixture.X, mixture.mixing, *lambdas, {self.seed})\n"
            "print(scores.max())"
        )

    def arrays(self) -> dict[str, Array]:
        (first, second), scores = self.player.frame[:2]
        return {"lambdas_1": MILLI * first, "lambdas_2": MILLI * second, "scores": scores}

    def figure(self) -> "Plot":
        from bsslab.plotting import sensitivity_figure

        *axes, scores = self.arrays().values()
        return sensitivity_figure({"PALM": scores}, *axes)

    def _scene(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("snr", "density", "angle", "seed")}

    def _pick(self, *cell: float) -> None:
        self.lam_1, self.lam_2 = np.clip(cell, 0.01, 300).tolist()
        self.player.replay()

    @traitlets.validate("window")
    def _check_window(self, proposal: Any) -> Window:
        edges = proposal.value
        if len(edges) != 4 or not all(0 <= edges[k] < edges[k + 1] <= WIDEST for k in (0, 2)):
            raise traitlets.TraitError(f"window takes {WINDOW}.")
        return edges

    def _zoom(self, window: Window) -> None:
        left, right, bottom, top = (min(max(edge, 0.01), WIDEST) for edge in window)
        if left < right and bottom < top:
            self.window = (left, right, bottom, top)

    def _zoom_in(self) -> None:
        """Halve the window about the outlined cell: the keyboard's way to brush."""
        left, right, bottom, top = self.window
        x, y = (right - left) / 4, (top - bottom) / 4
        self._zoom((self.lam_1 - x, self.lam_1 + x, self.lam_2 - y, self.lam_2 + y))

    def _zoom_out(self) -> None:
        top = min(2 * max(self.window), 300)
        self.window = (top / CELLS, top) * 2


def _axes(window: Window) -> tuple[Array, Array]:
    return np.linspace(*window[:2], CELLS), np.linspace(*window[2:], CELLS)
