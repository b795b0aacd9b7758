"""Mix two sources, see the mixing in a scatter plot, and undo it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from bsslab import datasets
from bsslab.arrays import Array
from bsslab.scatter import scatter_points
from bsslab.tracking import Snapshot, track
from bsslab.widgets.clouds import Clouds
from bsslab.widgets.controls import choice, seed_box, slider
from bsslab.widgets.lab import Lab, call, row
from bsslab.widgets.pictures import Strip
from bsslab.widgets.runs import describe, script, snapshot_arrays, snapshot_figure

if TYPE_CHECKING:
    from bsslab.plotting import Plot

SOURCES = {"Photos": "photos", "Voices": "voices", "Simulated, shape β_s": "ge"}
METHODS: dict[str, dict[str, Any]] = {
    "auto": {},
    "gmca": {"method": "gmca"},
    "fastica": {"method": "fastica", "transform": "identity"},
    "pca": {"method": "pca"},
}
LABELS = ("Sparsity (default)", "Sparsity (GMCA)", "ICA on samples", "PCA")


class MixingLab(Lab):
    hint = (
        "drag the angles together until the mixtures look alike, then lower the SNR. "
        "Which scatter plot still shows two directions?"
    )

    sources = choice("Sources", "photos", SOURCES)
    method = choice("Method", "auto", dict(zip(LABELS, METHODS, strict=True)))
    seed = seed_box()
    angle_0 = slider("Angle 0 (°)", 25, 0, 180, 1)
    angle_1 = slider("Angle 1 (°)", 65, 0, 180, 1)
    snr = slider("SNR (dB)", 40, 0, 60, 1)
    beta_s = slider("Sparsity β_s", 0.5, 0.3, 2, 0.05)

    def build(self) -> Sequence[widgets.Widget]:
        self._strips = [Strip("Sources"), Strip("Mixtures", coloured=False), Strip("Separated")]
        self._clouds = Clouds()
        key = widgets.HTML(
            "Each dot is one sample, or one of the larger coefficients, of the two mixtures."
            "<br><br><b>Wide lines:</b> the true columns of A.<br><b>Dashes:</b> the estimate.",
            layout={"width": "200px", "margin": "30px 0 0 10px"},
        )
        return [
            row(*(strip.widget for strip in self._strips)),
            row(self._clouds.widget, key),
        ]

    def unused(self) -> set[str]:
        return set() if self.sources == "ge" else {"beta_s"}

    def frames(self) -> Iterator[tuple[Snapshot, list[Array], bool]]:
        name, audible = self.sources, self.sources == "voices"
        mixture = datasets.example(name, **self._example())
        domains = ("identity", "lapped" if audible else "haar")
        points = [scatter_points(mixture.X, domain, count=700) for domain in domains]
        for snapshot in track(mixture, **self._settings()):
            yield snapshot, points, audible

    def draw(self, frame: tuple[Snapshot, list[Array], bool]) -> str:
        snapshot, points, audible = frame
        stacks = (snapshot.truth.sources, snapshot.truth.X, snapshot.sources)
        for strip, signals in zip(self._strips, stacks, strict=True):
            strip.show(signals)
            if snapshot.current.stop_reason or not audible:
                strip.offer_sound(signals if audible else None, datasets.SAMPLE_RATE)
        captions = ("Samples", "Lapped coefficients" if audible else "Wavelet coefficients")
        clouds = dict(zip(captions, points, strict=True))
        self._clouds.show(clouds, snapshot.truth.mixing, snapshot.mixing)
        return describe(snapshot)

    def code(self) -> str:
        example = call("datasets.example", repr(self.sources), **self._example())
        return script(example, "2", **self._settings())

    def arrays(self) -> dict[str, Array]:
        return snapshot_arrays(self.player.frame[0])

    def figure(self) -> "Plot":
        return snapshot_figure({"separated": self.player.frame[0]})

    def _example(self) -> dict[str, Any]:
        shape = {"beta": self.beta_s} if self.sources == "ge" else {}
        return {"angles": (self.angle_0, self.angle_1), "snr": self.snr, **shape, "seed": self.seed}

    def _settings(self) -> dict[str, Any]:
        return {**METHODS[self.method], "seed": self.seed}
