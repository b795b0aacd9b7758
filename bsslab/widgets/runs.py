"""What the labs that follow a solver share: its status line, its curves and its export."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
import numpy as np

from bsslab.arrays import Array, unit_columns
from bsslab.tracking import Snapshot
from bsslab.widgets.charts import Chart, round_up, set_lines
from bsslab.widgets.lab import call, row
from bsslab.widgets.pictures import Strip

if TYPE_CHECKING:
    from bsslab.plotting import Plot

IMPORTS = "import bsslab\nfrom bsslab import datasets\n\n"
SIDES = (("#D55E00", "solid"), ("#56B4E9", "dashed"))  # apart from the first sources' colours


class CriterionChart(Chart):
    """C_A against the iteration, for one run or two."""

    def __init__(self, key: str = "", size: tuple[int, int] = (290, 210)) -> None:
        super().__init__("Accuracy", "iteration", "C_A (dB)", size, key)
        self._lines = [self.add_lines([colour], line_style=style) for colour, style in SIDES]

    def show(self, snapshots: Sequence[Snapshot]) -> None:
        end = round_up(max(5, *(snapshot.iterations[-1] for snapshot in snapshots)))
        best = max(snapshot.criterion.max() for snapshot in snapshots)
        self.limit((0, end), (0, 10 * np.ceil(max(best, 25) / 10 + 0.05)))
        for lines, snapshot in zip(self._lines, snapshots, strict=False):
            set_lines(lines, *held(snapshot, snapshot.criterion, end))


class FactorViews:
    """True and estimated sources beside the true and estimated columns of A."""

    def __init__(self, caption: str, x_label: str, tile: int = 128) -> None:
        self._true, self._found = Strip("Simulated sources", tile), Strip("Separated", tile)
        key = "(wide: true, dashed: estimate)"
        self._chart = Chart(caption, x_label, "weight", (380, 2 * tile + 24), key)
        self._true_lines = self._chart.add_lines(stroke_width=6, opacities=[0.35] * 7)
        self._found_lines = self._chart.add_lines(line_style="dashed")
        self.widget = row(widgets.VBox([self._true.widget, self._found.widget]), self._chart.widget)
        self._shown: Snapshot | None = None

    def show(self, snapshot: Snapshot) -> None:
        if snapshot is self._shown:
            return
        self._shown, true = snapshot, unit_columns(snapshot.truth.mixing)
        # A few bright knots would leave the rest of a map black.
        top = 0.998 if snapshot.sources.ndim > 2 else 1
        limits = [(0, np.quantile(source, top)) for source in snapshot.truth.sources]
        self._true.show(snapshot.truth.sources, limits=limits)
        self._found.show(snapshot.sources, limits=limits)
        self._chart.limit((0, len(true) - 1), (-0.15 * true.max(), 1.15 * true.max()))
        set_lines(self._true_lines, np.arange(len(true)), true.T)
        set_lines(self._found_lines, np.arange(len(true)), snapshot.mixing.T)


def script(mixture: str, *arguments: str, **settings: Any) -> str:
    """Python that simulates, separates and prints the score."""
    return (
        f"{IMPORTS}mixture = {mixture}\n"
        f"result = {call('bsslab.separate', 'mixture.X', *arguments, **settings)}\n"
        "print(bsslab.metrics.mixing_criterion(result.mixing, mixture.mixing))"
    )


def held(snapshot: Snapshot, values: Array, end: float) -> tuple[Array, Array]:
    """A finished run's curve goes on level to the end of the axis, for comparison."""
    last = end if snapshot.current.stop_reason else snapshot.iterations[-1] + 0.01 * end
    return np.append(snapshot.iterations, last), np.concatenate([values, values[-1:]]).T


def side_by_side(*runs: Iterator[Snapshot]) -> Iterator[list[Snapshot]]:
    """Advance runs together. One that has ended stays at its last snapshot."""
    latest = [next(run) for run in runs]
    yield latest
    while not all(snapshot.current.stop_reason for snapshot in latest):
        latest = [next(run, snapshot) for run, snapshot in zip(runs, latest, strict=True)]
        yield latest


def describe(snapshot: Snapshot) -> str:
    current = snapshot.current
    state = current.result.stop_reason
    return f"C_A {snapshot.criterion[-1]:.1f} dB, iteration {current.iteration}, {state}"


def snapshot_arrays(snapshot: Snapshot, suffix: str = "") -> dict[str, Array]:
    truth = snapshot.truth
    return {
        "X": truth.X,
        "true_mixing": truth.mixing,
        "true_sources": truth.sources,
        f"mixing{suffix}": snapshot.mixing,
        f"sources{suffix}": snapshot.sources,
        f"iterations{suffix}": snapshot.iterations,
        f"criterion{suffix}": snapshot.criterion,
    }


def snapshot_figure(snapshots: Mapping[str, Snapshot]) -> "Plot":
    from bsslab.plotting import gallery

    truth = next(iter(snapshots.values())).truth
    estimates = {label: snapshot.sources for label, snapshot in snapshots.items()}
    return gallery(
        {"sources": truth.sources, "mixtures": truth.X[: len(truth.sources)], **estimates}
    )
