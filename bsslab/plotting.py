"""Static figures, for papers and for the lessons as they read without a kernel."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bsslab.arrays import Array, unit_columns
from bsslab.palette import NEUTRAL, SOURCE_COLOURS, source_colour
from bsslab.scatter import scatter_points

PER_ROW = 5


class Plot(Figure):
    """A figure that shows in a notebook, and that pyplot does not hold on to."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def add_subplot(self, *position: Any, **settings: Any) -> Axes:
        axes = super().add_subplot(*position, **settings)
        axes.set_prop_cycle(color=SOURCE_COLOURS)
        return axes

    def png(self, dpi: int = 80) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=dpi)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


def separation_figure(sources: Array, mixing: Array) -> Plot:
    """Each source above its column of the mixing matrix."""
    columns, rows = min(len(sources), PER_ROW), -(-len(sources) // PER_ROW)
    figure = Plot(2.6 * columns, 3.7 * rows)
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[2, 1] * rows)
    for index, source in enumerate(sources):
        row, column = divmod(index, PER_ROW)
        axes = figure.add_subplot(grid[2 * row, column], title=f"Source {index}")
        draw_signal(axes, source, source_colour(index))
        axes = figure.add_subplot(grid[2 * row + 1, column], xlabel="channel", ylabel="weight")
        axes.plot(mixing[:, index], ".-" if len(mixing) < 30 else "-", color=source_colour(index))
        axes.axhline(0, color=NEUTRAL, linewidth=0.5)
        axes.locator_params(axis="x", integer=True)
    return figure


def gallery(rows: Mapping[str, Array], size: float = 1.9) -> Plot:
    """A labelled row of pictures or waveforms for each stack of signals."""
    columns, flat = max(map(len, rows.values())), next(iter(rows.values())).ndim == 2
    figure = Plot(
        size * columns * (2 if flat else 1) + 0.3, size * len(rows) * (0.6 if flat else 1)
    )
    grid = figure.add_gridspec(len(rows), columns)
    for row, (label, signals) in enumerate(rows.items()):
        for column, signal in enumerate(signals):
            axes = figure.add_subplot(grid[row, column])
            draw_signal(axes, signal, source_colour(column))
            axes.set(xticks=[], yticks=[], xlabel="", ylabel="" if column else label)
    return figure


def scatter_figure(X: Array, mixing: Array, transforms: Sequence[str] = ("identity",)) -> Plot:
    """Channel 1 against channel 0 in each domain, with the directions of the mixing's columns."""
    figure = Plot(3.3 * len(transforms), 3.4)
    for axes, name in zip(
        figure.subplots(1, len(transforms), squeeze=False)[0], transforms, strict=True
    ):
        draw_scatter(axes, X, mixing, name)
        axes.set_title("samples" if name == "identity" else f"{name} coefficients")
    return figure


def sensitivity_figure(maps: Mapping[str, Array], lambdas_1: Array, lambdas_2: Array) -> Plot:
    """Titled maps of C_A on one colour scale. A cross marks the best cell of each."""
    figure = Plot(3.1 * len(maps) + 0.9, 3.1)
    panels = figure.subplots(1, len(maps), squeeze=False)[0]
    top = max(np.nanmax(scores, initial=1) for scores in maps.values())
    for axes, (title, scores) in zip(panels, maps.items(), strict=True):
        cells = axes.pcolormesh(lambdas_1, lambdas_2, scores.T, vmin=0, vmax=top)
        i, j = np.unravel_index(np.nan_to_num(scores).argmax(), scores.shape)
        axes.plot(
            lambdas_1[i], lambdas_2[j], "x", color="#D55E00", markeredgewidth=2, clip_on=False
        )
        axes.set(title=title, xlabel="λ₁", ylabel="λ₂")
        axes.locator_params(nbins=4)
    figure.colorbar(cells, label="C_A (dB)")
    return figure


def law_figure(centres: Array, histogram: Array, curves: Mapping[str, Array]) -> Plot:
    """Densities over a histogram, on a log scale."""
    figure = Plot(5.5, 3.4)
    axes = figure.subplots()
    axes.semilogy(centres, histogram, ".", color=NEUTRAL, label="data")
    for label, curve in curves.items():
        axes.plot(centres, curve, label=label)
    limits = (np.nanmin(histogram) / 3, np.nanmax(histogram) * 5)
    axes.set(xlabel="coefficient", ylabel="density", ylim=limits)
    axes.legend()
    return figure


def draw_scatter(axes: Axes, X: Array, mixing: Array, transform: str = "identity") -> None:
    axes.plot(*scatter_points(X, transform), ".", markersize=2, color=NEUTRAL)
    for index, column in enumerate(unit_columns(mixing).T):
        axes.axline((0, 0), tuple(column), color=source_colour(index), linewidth=1.2)
    axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect=1, xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    axes.set(xlabel="channel 0 (scaled)", ylabel="channel 1 (scaled)")


def draw_signal(axes: Axes, signal: Array, colour: str) -> None:
    """A waveform, an image, or the middle slice of a volume."""
    signal = np.squeeze(signal)
    if signal.ndim == 1:
        axes.plot(signal, color=colour, linewidth=0.6)
        axes.set_xlabel("sample")
        return
    while signal.ndim > 2:
        signal = signal[len(signal) // 2]
    low, high = np.nanquantile(signal, [0.001, 0.999])
    axes.imshow(signal, cmap="gray", vmin=low, vmax=high, interpolation="antialiased")
    axes.set(xticks=[], yticks=[])


def summary_html(
    summary: str,
    reasons: Mapping[str, str],
    figure: Plot,
    shown: str = "The sources and the mixing",
) -> str:
    headline, *warnings = map(escape, summary.splitlines())
    notes = [*warnings, *(escape(f"{name}: {reason}") for name, reason in reasons.items())]
    picture = b64encode(figure.png()).decode()
    return (
        f"<p><b>{headline}</b></p><ul>{''.join(f'<li>{note}</li>' for note in notes)}</ul>"
        f'<img alt="{shown}" src="data:image/png;base64,{picture}">'
    )
