"""Move a radar target between the pixels, and watch basis pursuit and CBP look for it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import bqplot
import ipywidgets as widgets
import numpy as np

from bsslab import sar
from bsslab.arrays import Array
from bsslab.palette import NEUTRAL, SOURCE_COLOURS
from bsslab.sar.api import MAX_ITER
from bsslab.sar.scoring import MEDIAN_ERROR
from bsslab.sar.studies import Pursuit, nearest_error, pursuits, taylor
from bsslab.widgets.charts import Chart, set_lines
from bsslab.widgets.controls import choice, seed_box, slider, switch
from bsslab.widgets.lab import Lab, call, row

if TYPE_CHECKING:
    from bsslab.plotting import Plot

LENGTH, STEP_AT = 160, 100  # samples; the clutter steps up at the second
VIEW = np.linspace(27.5, 37.5, 201)
SIZE = (274, 200)
COLOURS = dict(zip(("BP", "CBP", "Joint"), SOURCE_COLOURS, strict=False))
TRUE = SOURCE_COLOURS[3]
SNRS = (10, 50)
LONGEST_TRAIL = 60  # runs


class Frame(NamedTuple):
    scene: sar.Scene
    settings: dict[str, Any]  # the lab's parameters when the run began
    bp: Pursuit
    cbp: Pursuit
    joint: sar.Targets


class CBPLab(Lab):
    hint = (
        "drag the pink target from a pixel to halfway between two. Count the spikes of BP and of "
        "CBP as you raise ρ. Then add a second target, and bring it closer. Rise "
        "brightens the clutter on the right of the Λ-map."
    )

    position = slider("Position (px)", 31.2, 29, 33, 0.01)
    snr = slider("SNR (dB)", 30, *SNRS, 1)
    rho = slider("Grid ρ", 2, 1, 8, 1)
    kappa = slider("Threshold κ", 3.5, 2, 8, 0.1)
    pair = switch("Second target", False)
    distance = slider("Distance (px)", 1.5, 0.2, 4, 0.05)
    phase = slider("Its phase (°)", 90, 0, 180, 5)
    step = slider("Rise (dB)", 0, 0, 18, 1)
    level = choice("Clutter level", "map", {"estimated: Λ-map": "map", "known": "known"})
    seed = seed_box()

    def build(self) -> Sequence[widgets.Widget]:
        self._signal = Chart("Samples", "position (px)", "|x|", SIZE, "(curve: without clutter)")
        self._curve = self._signal.add_lines([TRUE], stroke_width=1)
        self._samples = self._signal.add_lines([NEUTRAL], stroke_width=4)
        self._handle = _dots(self._signal, TRUE, 160, enable_move=True, restrict_x=True)
        self._handle.on_drag(self._dragged)
        self._handle.on_drag_end(self._dragged)
        self._handle.observe(self._pin_handle, "x")
        self._spikes = {
            name: Chart(name, "position (px)", "|α|", SIZE, key)
            for name, key in (("BP", "(dashed: the truth)"), ("CBP", "(cross: the joint fit)"))
        }
        self._truths = [c.add_lines([TRUE], line_style="dashed") for c in self._spikes.values()]
        self._stems = [c.add_lines([COLOURS[n]], stroke_width=3) for n, c in self._spikes.items()]
        self._joint = _dots(self._spikes["CBP"], COLOURS["Joint"], 70, marker="cross")

        key = "(dots: grid; dashes: Taylor)"
        self._taylor = Chart("Sinc", "position (px)", "h", SIZE, key)
        self._sincs = [
            self._taylor.add_lines([colour], line_style=style)
            for colour, style in ((TRUE, "solid"), (NEUTRAL, "dotted"), (COLOURS["CBP"], "dashed"))
        ]
        self._map = Chart("Λ-map", "position (px)", "dB", SIZE, "(grey: |x|; orange: CBP's Λ)")
        self._whole = self._map.add_lines([NEUTRAL], stroke_width=1)
        self._threshold = self._map.add_lines([COLOURS["CBP"]])
        key = "(line: best possible median)"
        self._errors = Chart("Error", "SNR (dB)", "log₁₀ error (px)", SIZE, key)
        self._errors.limit((SNRS[0] - 2, SNRS[1] + 2), (-4, 0))
        bound = MEDIAN_ERROR[1] * sar.cramer_rao(SNRS)
        set_lines(self._errors.add_lines([NEUTRAL]), np.array(SNRS), np.log10(bound))
        self._marks = [
            _dots(self._errors, colour, 30, marker=marker)
            for colour, marker in zip(COLOURS.values(), ("square", "circle", "cross"), strict=True)
        ]
        self._trail: dict[tuple[float, ...], list[float]] = {}
        self._trail_settings: dict[str, Any] = {}
        return [
            row(self._signal.widget, *(chart.widget for chart in self._spikes.values())),
            row(self._taylor.widget, self._map.widget, self._errors.widget),
        ]

    def unused(self) -> set[str]:
        return set() if self.pair else {"distance", "phase"}

    def frames(self) -> Iterator[Frame]:
        settings = {name: getattr(self, name) for name in self.controls}
        clutter = np.where(np.arange(LENGTH) < STEP_AT, 1, 10 ** (self.step / 20))
        scene = sar.simulate(LENGTH, clutter=clutter, **self._targets())
        known = scene.clutter if self.level == "known" else None
        joint = sar.extract_targets(scene.image, psf=sar.PSF(), kappa=self.kappa, noise_std=known)
        for runs in pursuits(scene.image, int(self.rho), self.kappa, known):
            yield Frame(scene, settings, *runs, joint)

    def draw(self, frame: Frame) -> str:
        scene, runs = frame.scene, (frame.bp, frame.cbp)
        truth, height = scene.positions[:, 0], float(np.abs(scene.amplitudes[0]))
        curve = np.abs(
            sum(a * scene.psf[0](VIEW - p) for p, a in zip(truth, scene.amplitudes, strict=True))
        )
        top = 1.15 * max(height, curve.max()) + 1
        for chart in (self._signal, *self._spikes.values()):
            chart.limit(VIEW[[0, -1]], (0, top))
        set_lines(self._curve, VIEW, curve)
        _set_stems(self._samples, np.arange(LENGTH), np.abs(scene.image))
        set_lines(self._handle, truth[:1], np.array([height]))
        for truths, stems, run in zip(self._truths, self._stems, runs, strict=True):
            _set_stems(truths, truth, np.abs(scene.amplitudes))
            _set_stems(stems, run.places, run.spikes)
        set_lines(self._joint, frame.joint.positions[:, 0], np.abs(frame.joint.amplitudes))

        near = truth[0] + np.linspace(-3, 3, 121)
        self._taylor.limit(near[[0, -1]], (-0.5, 1.3))
        sincs = taylor(near, truth[0], int(frame.settings["rho"]))
        for lines, values in zip(self._sincs, sincs.values(), strict=True):
            set_lines(lines, near, values)
        self._map.limit((0, LENGTH), (-10, 55))
        set_lines(self._whole, np.arange(LENGTH), 20 * np.log10(np.abs(scene.image)).clip(-0.5))
        places = np.linspace(0, LENGTH, len(frame.cbp.thresholds))
        set_lines(self._threshold, places, 20 * np.log10(frame.cbp.thresholds))

        estimates = (frame.bp.positions, frame.cbp.positions, frame.joint.positions)
        errors = [nearest_error(positions, truth[0]) for positions in estimates]
        done = all(run.state.converged for run in runs)
        iteration = max(run.iteration for run in runs)
        self._draw_trail(frame.settings, errors if done or iteration == MAX_ITER else None)
        scores = "; ".join(
            f"{name} {1000 * error:.1f} ({len(positions)} found)"
            for name, error, positions in zip(COLOURS, errors, estimates, strict=True)
        )
        state = "converged" if done else f"iteration {iteration} of {MAX_ITER}"
        return f"Error in px/1000: {scores}; {state}"

    def code(self) -> str:
        known = ", noise_std=clutter" if self.level == "known" else ""
        arguments = (str(LENGTH), "clutter=clutter")
        return (
            "import numpy as np\nimport bsslab\nfrom bsslab import sar\n\n"
            f"clutter = np.where(np.arange({LENGTH}) < {STEP_AT}, 1, 10 ** ({self.step} / 20))\n"
            f"scene = {call('sar.simulate', *arguments, **self._targets())}\n"
            f"for method, rho in (('fista', {int(self.rho)}), ('cbp', {int(self.rho)}), "
            "('auto', None)):\n    found = bsslab.sar.extract_targets(\n"
            "        scene.image, method, psf=sar.PSF(), rho=rho, "
            f"kappa={self.kappa}{known}\n    )\n"
            f"    print(1000 * np.abs(found.positions - {self.position}).min(initial=np.inf))"
        )

    def arrays(self) -> dict[str, Array]:
        frame = self.player.frame
        arrays = {"signal": frame.scene.image, "true_positions": frame.scene.positions[:, 0]}
        for name, run in (("bp", frame.bp), ("cbp", frame.cbp)):
            parts = ("places", "spikes", "thresholds", "positions")
            arrays |= {f"{name}_{part}": getattr(run, part) for part in parts}
        return arrays | {"joint_positions": frame.joint.positions[:, 0]}

    def figure(self) -> "Plot":
        from bsslab.sar.figures import spikes_figure

        frame = self.player.frame
        return spikes_figure(frame.scene, {"BP": frame.bp, "CBP": frame.cbp}, VIEW[[0, -1]])

    def _targets(self) -> dict[str, Any]:
        count = 1 + self.pair
        return {
            "targets": [self.position, round(self.position + self.distance, 6)][:count],
            "phases": [0.0, round(float(np.radians(self.phase)), 6)][:count],
            "snr": self.snr,
            "seed": self.seed,
        }

    def _draw_trail(self, settings: dict[str, Any], errors: list[float] | None) -> None:
        """Runs that differ only in SNR, position and seed stay on the chart together."""
        rest = dict(settings)
        run = tuple(rest.pop(name) for name in ("snr", "position", "seed"))
        if rest != self._trail_settings:
            self._trail, self._trail_settings = {}, rest
        if errors:
            self._trail = dict([*self._trail.items(), (run, errors)][-LONGEST_TRAIL:])
        snrs = np.array([key[0] for key in self._trail])
        logs = np.log10(np.reshape(list(self._trail.values()), (-1, 3)).clip(1.2e-4, 0.9))
        for marks, column in zip(self._marks, logs.T, strict=True):
            set_lines(marks, snrs, column)

    def _dragged(self, _: object, event: dict[str, Any]) -> None:
        limits: Any = self.traits()["position"]
        self.position = float(np.clip(round(event["point"]["x"], 2), limits.min, limits.max))

    def _pin_handle(self, _: object) -> None:
        """Dropped past the slider's end, it starts no run that would draw it again."""
        self._handle.x = np.array([self.position], np.float32)


def _dots(chart: Chart, colour: str, size: int, **style: Any) -> bqplot.Scatter:
    dots = bqplot.Scatter(scales=chart.scales, colors=[colour], default_size=size, **style)
    chart.figure.marks = [*chart.figure.marks, dots]
    return dots


def _set_stems(lines: bqplot.Lines, places: Array, heights: Array) -> None:
    """One broken line: up each stem, then a gap."""
    shown = (heights > 0) & (places >= VIEW[0]) & (places <= VIEW[-1])
    set_lines(lines, np.repeat(places[shown], 3), np.outer(heights[shown], [0, 1, np.nan]).ravel())
