"""Separate a simulated supernova remnant, and rerun the published table."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from bsslab import chandra, datasets
from bsslab.arrays import Array
from bsslab.tracking import Snapshot, track
from bsslab.widgets.controls import choice, seed_box, slider, switch
from bsslab.widgets.lab import Lab, call
from bsslab.widgets.runs import FactorViews, describe, script, snapshot_arrays, snapshot_figure

if TYPE_CHECKING:
    from bsslab.plotting import Plot

GUIDED = "With example spectra"
EXAMPLES = {"count": 300, "channels": 12, "seed": 10000}  # a seed that no scene has
TABLE_SEEDS = 3


class ChandraLab(Lab):
    hint = (
        "raise the correlation and watch every blind method leak. Then choose the example "
        "spectra. Tick the box to rerun the table for this scene."
    )

    method = choice("Method", "Default", {name: name for name in (*chandra.CONTENDERS, GUIDED)})
    noise = choice("Noise", "gaussian", {"Gaussian": "gaussian", "Photon counts": "poisson"})
    seed = seed_box()
    correlation = slider("Correlation", 0.1, 0, 1, 0.05)
    snr = slider("SNR (dB)", 30, 0, 60, 1)
    table = switch("Rerun the table", False)

    def build(self) -> Sequence[widgets.Widget]:
        self._views = FactorViews("Spectra", "energy band, 1 to 8 keV")
        self._table = widgets.HTML().add_class("bsslab-table")
        self._examples = datasets.remnant_spectra(**EXAMPLES)[:, :, :3]
        self._table_for: tuple[object, ...] = ()
        return [self._views.widget, self._table]

    def frames(self) -> Iterator[tuple[Snapshot, chandra.Scores]]:
        scene, seed, rerun = self._scene(), self.seed, self.table
        if self._table_for != (scene, seed):  # the other controls leave its work intact
            self._table_for = (scene, seed)
            self._scores: chandra.Scores = {}
            self._filling = chandra.filling_table(range(seed, seed + TABLE_SEEDS), **scene)
        truth = datasets.remnant(snr=self.snr, seed=seed, **scene)
        settings = chandra.CONTENDERS.get(self.method, {"spectra": self._examples})
        for snapshot in track(truth, seed=seed, **settings):
            yield snapshot, self._scores
        for scores in self._filling if rerun else ():
            self._scores = scores
            yield snapshot, scores

    def draw(self, frame: tuple[Snapshot, chandra.Scores]) -> str:
        self._views.show(frame[0])
        self._table.value = _table_html(frame[1])
        return describe(frame[0])

    def code(self) -> str:
        scene = call("datasets.remnant", snr=self.snr, seed=self.seed, **self._scene())
        examples = call("datasets.remnant_spectra", **EXAMPLES)
        guide = [f"spectra={examples}[:, :, :3]"] if self.method == GUIDED else []
        return script(scene, "3", *guide, seed=self.seed, **chandra.CONTENDERS.get(self.method, {}))

    def arrays(self) -> dict[str, Array]:
        snapshot, scores = self.player.frame
        cells = {f"C_A {name} {snr} dB": np.array(values) for (name, snr), values in scores.items()}
        return snapshot_arrays(snapshot) | cells

    def figure(self) -> "Plot":
        return snapshot_figure({"separated": self.player.frame[0]})

    def _scene(self) -> dict[str, Any]:
        return {"correlation": self.correlation, "noise": self.noise}


def _table_html(scores: chandra.Scores) -> str:
    def cell(name: str, column: int) -> str:
        runs = scores.get((name, chandra.SNRS[column]))
        ours = f"{np.median(runs):.1f}" if runs else "…"
        if runs and len(runs) == TABLE_SEEDS:
            ours = f"<b>{ours}</b> ±{np.ptp(runs) / 2:.1f}"
        published = f" ({chandra.PUBLISHED[name][column]})" if name in chandra.PUBLISHED else ""
        return f"<td>{ours}{published}</td>"

    invitation = "" if scores else " Tick the box to fill in ours."
    head = "".join(f"<th>SNR {snr} dB</th>" for snr in chandra.SNRS)
    body = "".join(
        f"<tr><th>{name}</th>{''.join(cell(name, k) for k in range(len(chandra.SNRS)))}</tr>"
        for name in chandra.CONTENDERS
    )
    return (
        f"C_A in dB: <b>median</b> ± half the range over {TABLE_SEEDS} seeds (published, on other "
        f"data).{invitation}<table><tr><th></th>{head}</tr>{body}</table>"
    )
