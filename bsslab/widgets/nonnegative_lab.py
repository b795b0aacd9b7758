"""Unmix tumours, a landscape or a reaction, and switch the solver's parts off one by one."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.tracking import Snapshot, track
from bsslab.widgets.controls import choice, log_slider, seed_box, slider, switch
from bsslab.widgets.lab import Lab, call
from bsslab.widgets.runs import FactorViews, describe, script, snapshot_arrays, snapshot_figure

if TYPE_CHECKING:
    from bsslab.plotting import Plot

SCENES = {"Tumours": "tumours", "Landscape": "landscape", "Chemical reaction": "reaction"}
MOST_ITERATIONS = 500


class NonnegativeLab(Lab):
    hint = (
        "raise the imbalance until the faintest tumour is lost. Then go back to 30, and take away "
        "the reweighting, the gain, the sparsity (κ = 0) or the good start."
    )

    scene = choice("Scene", "tumours", SCENES)
    start = choice("Start", "edges", {"Edges of the cone": "edges", "Random": "random"})
    seed = seed_box()
    imbalance = log_slider("Imbalance", 30, 1, 300)
    snr = slider("SNR (dB)", 25, 10, 50, 1)
    kappa = slider("κ", 3, 0, 10, 0.1)
    reweight = switch("Reweighting", True)
    gain = switch("Adaptive gain", True)

    def build(self) -> Sequence[widgets.Widget]:
        self._views = FactorViews("Columns of A", "channel (frame or band)", tile=104)
        return [self._views.widget]

    def unused(self) -> set[str]:
        return set() if self.scene == "tumours" else {"imbalance"}

    def frames(self) -> Iterator[Snapshot]:
        return track(getattr(datasets, self.scene)(**self._scene()), **self._settings())

    def draw(self, frame: Snapshot) -> str:
        self._views.show(frame)
        return f"{describe(frame)}; worst NMSE {frame.nmse.max():.3f}"

    def code(self) -> str:
        scene = call(f"datasets.{self.scene}", **self._scene())
        return script(scene, "len(mixture.sources)", **self._settings())

    def arrays(self) -> dict[str, Array]:
        return snapshot_arrays(self.player.frame)

    def figure(self) -> "Plot":
        return snapshot_figure({"separated": self.player.frame})

    def _scene(self) -> dict[str, Any]:
        imbalance = {"imbalance": self.imbalance} if self.scene == "tumours" else {}
        return {**imbalance, "snr": self.snr, "seed": self.seed}

    def _settings(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("start", "kappa", "reweight", "gain", "seed")}
        return {"nonnegative": True, **own, "max_iter": MOST_ITERATIONS}
