"""Race two methods on one mixture."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.methods import METHODS
from bsslab.tracking import Snapshot, track
from bsslab.widgets.charts import Chart, round_up, set_lines
from bsslab.widgets.controls import choice, log_slider, seed_box, slider, switch
from bsslab.widgets.lab import Lab, call, row
from bsslab.widgets.pictures import Strip
from bsslab.widgets.runs import (
    IMPORTS,
    SIDES,
    CriterionChart,
    describe,
    held,
    side_by_side,
    snapshot_arrays,
    snapshot_figure,
)

if TYPE_CHECKING:
    from bsslab.plotting import Plot

SOURCES = {"Photos": "photos", "Simulated spikes": "spikes", "Simulated, β_s = 0.5": "ge"}
CHOICES = {method.label: name for name, method in METHODS.items()}
MOST_ITERATIONS = 2000
KEY = "(left solid, right dashed)"


class SeparationLab(Lab):
    hint = (
        "press Play to watch GMCA's thresholds fall. Then put pALS on the left, untick κ·MAD, "
        "and search for a good λ by hand."
    )

    left = choice("Left method", "gmca", CHOICES)
    right = choice("Right method", "newton", CHOICES)
    sources = choice("Sources", "photos", SOURCES)
    kappa = slider("κ", 3, 0, 10, 0.1)
    lam = log_slider("λ", 0.1, 1e-3, 10)
    use_mad = switch("λ = κ·MAD", True)
    snr = slider("SNR (dB)", 30, 0, 60, 1)
    seed = seed_box()

    def build(self) -> Sequence[widgets.Widget]:
        self._estimates = [Strip("", tile=128) for _ in SIDES]
        self._errors = [Strip("Error (estimate − truth), magnified 2×", tile=128) for _ in SIDES]
        self._criterion = CriterionChart(KEY, (410, 190))
        self._thresholds = Chart(
            "Finest thresholds", "iteration", "λ (data units)", (410, 190), KEY
        )
        self._threshold_lines = [self._thresholds.add_lines(line_style=style) for _, style in SIDES]
        sides = zip(self._estimates, self._errors, strict=True)
        return [
            row(*(widgets.VBox([estimate.widget, error.widget]) for estimate, error in sides)),
            row(self._criterion.widget, self._thresholds.widget),
        ]

    def unused(self) -> set[str]:
        used = self._settings(self.left).keys() | self._settings(self.right).keys()
        takes_lam = any("lam" in METHODS[name].options for name in (self.left, self.right))
        return ({"kappa", "lam"} - used) | (set() if takes_lam else {"use_mad"})

    def frames(self) -> Iterator[list[Snapshot]]:
        mixture = datasets.example(self.sources, snr=self.snr, seed=self.seed)
        return side_by_side(*(track(mixture, **self._settings(m)) for m in (self.left, self.right)))

    def draw(self, frame: list[Snapshot]) -> str:
        self._criterion.show(frame)
        end = self._criterion.scales["x"].max
        highest = max(np.nan_to_num(snapshot.thresholds).max() for snapshot in frame)
        self._thresholds.limit((0, end), (0, round_up(highest or 1)))
        limits = np.array([(source.min(), source.max()) for source in frame[0].truth.sources])
        for side, snapshot in enumerate(frame):
            set_lines(self._threshold_lines[side], *held(snapshot, snapshot.thresholds, end))
            self._errors[side].show(snapshot.errors, limits=np.diff(limits) * [-0.25, 0.25])
            caption = f"{snapshot.current.run.method.label}: {describe(snapshot)}"
            self._estimates[side].show(snapshot.sources, caption, limits)
        return " ".join(note for snapshot in frame for note in snapshot.current.result.warnings)

    def code(self) -> str:
        example = call("datasets.example", repr(self.sources), snr=self.snr, seed=self.seed)
        runs = "".join(
            f"{side} = {call('bsslab.separate', 'mixture.X', '3', **self._settings(method))}\n"
            for side, method in (("left", self.left), ("right", self.right))
        )
        return (
            f"{IMPORTS}mixture = {example}\n{runs}for result in (left, right):\n"
            "    print(bsslab.metrics.mixing_criterion(result.mixing, mixture.mixing))"
        )

    def arrays(self) -> dict[str, Array]:
        left, right = self.player.frame
        return snapshot_arrays(left, "_left") | snapshot_arrays(right, "_right")

    def figure(self) -> "Plot":
        left, right = self.player.frame
        labels = (
            f"left: {left.current.run.method.label}",
            f"right: {right.current.run.method.label}",
        )
        return snapshot_figure(dict(zip(labels, (left, right), strict=True)))

    def _settings(self, name: str) -> dict[str, Any]:
        method, settings = METHODS[name], {"method": name, "seed": self.seed}
        if "lam" in method.options and not self.use_mad:
            settings["lam"] = self.lam
        elif "kappa" in method.options:
            settings["kappa"] = self.kappa
        if method.max_iter > MOST_ITERATIONS:
            settings["max_iter"] = MOST_ITERATIONS
        return settings
