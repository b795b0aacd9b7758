"""Race two methods on one mixture."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.exercises.own_step import LABEL, arguments_of, iterate_step
from bsslab.methods import METHODS
from bsslab.tracking import Snapshot, follow, track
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
OWN = "own"
OWN_IMPORTS = (
    "from bsslab.exercises.own_step import iterate_step\nfrom bsslab.solver import finish\n"
)
KEY = "(left solid, right dashed)"


class SeparationLab(Lab):
    """With `step`, a function of yours joins the left menu: see `exercises.own_step`."""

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

    def __init__(self, step: Callable[..., Any] | None = None, **parameters: Any) -> None:
        self._step: Any = step
        if step is not None:
            self._own_options = {"kappa", "lam"} & set(arguments_of(step))
            if "lam" in self._own_options:  # which may be κ·MAD
                self._own_options.add("kappa")
            menu = choice("Left method", OWN, {LABEL: OWN} | CHOICES)
            self.add_traits(left=menu.tag(order=self.trait_metadata("left", "order")))
            self.hint = "press Reset, then Play. Both sides get the same data. Try other seeds."
        super().__init__(**parameters)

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
        takes_lam = any("lam" in self._options(name) for name in (self.left, self.right))
        return ({"kappa", "lam"} - used) | (set() if takes_lam else {"use_mad"})

    def frames(self) -> Iterator[list[Snapshot]]:
        mixture = datasets.example(self.sources, snr=self.snr, seed=self.seed)
        return side_by_side(*(self._track(mixture, name) for name in (self.left, self.right)))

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
        runs = f"left = {self._call(self.left)}\nright = {self._call(self.right)}\n"
        own = OWN_IMPORTS * (self.left == OWN)
        return (
            f"{own}{IMPORTS}mixture = {example}\n{runs}for result in (left, right):\n"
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

    def _track(self, mixture: datasets.Mixture, name: str) -> Iterator[Snapshot]:
        if name == OWN:
            return follow(mixture, iterate_step(self._step, mixture.X, 3, **self._settings(name)))
        return track(mixture, **self._settings(name))

    def _call(self, name: str) -> str:
        if name != OWN:
            return call("bsslab.separate", "mixture.X", "3", **self._settings(name))
        step = getattr(self._step, "__name__", "step")
        return f"finish({call('iterate_step', step, 'mixture.X', '3', **self._settings(name))})"

    def _options(self, name: str) -> set[str]:
        return self._own_options if name == OWN else set(METHODS[name].options)

    def _settings(self, name: str) -> dict[str, Any]:
        options = self._options(name)
        settings = {"seed": self.seed} if name == OWN else {"method": name, "seed": self.seed}
        if "lam" in options and not self.use_mad:
            settings["lam"] = self.lam
        elif "kappa" in options:
            settings["kappa"] = self.kappa
        if name != OWN and METHODS[name].max_iter > MOST_ITERATIONS:
            settings["max_iter"] = MOST_ITERATIONS
        return settings
