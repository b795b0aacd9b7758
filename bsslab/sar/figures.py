"""Static pictures of complex scenes and their targets."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bsslab.arrays import TINY, Array
from bsslab.palette import NEUTRAL, SOURCE_COLOURS
from bsslab.plotting import Plot

if TYPE_CHECKING:
    from bsslab.sar.result import Targets
    from bsslab.sar.simulation import Scene
    from bsslab.sar.studies import Pursuit

TRUE, FOUND = SOURCE_COLOURS[4], SOURCE_COLOURS[1]
LONGEST = 1024  # pixels drawn along an axis


def decibels(values: Array) -> Array:
    return 20 * np.log10(np.abs(np.nan_to_num(values, posinf=0, neginf=0)).astype(float) + TINY)


def targets_figure(found: "Targets") -> Plot:
    images = {
        "Input and detections": found.targets + found.background,
        "Targets": found.targets,
        "Background": found.background,
    }
    valid = found.clutter > 0
    high = decibels(images["Input and detections"][valid]).max()
    low = np.clip(np.median(decibels(found.clutter[valid])) - 10, high - 80, high - 10)
    flat = 1 in found.targets.shape or found.targets.ndim == 1
    figure = Plot(8, 5) if flat else Plot(10.5, 3.4)
    panels = figure.subplots(*((3, 1) if flat else (1, 3)), sharex=True, sharey=True)
    for axes, (title, image) in zip(panels, images.items(), strict=True):
        axes.set_title(title)
        if flat:
            axes.plot(decibels(image.ravel()), color=SOURCE_COLOURS[0], linewidth=0.7)
            axes.set(ylim=(low, high + 8), ylabel="dB")
        else:
            draw_scene(axes, image, (low, high))
    if flat:
        panels[0].plot(found.positions.sum(axis=1), decibels(found.amplitudes), "x", color=FOUND)
        panels[-1].set_xlabel("position (px)")
    else:
        mark(panels[0], found.positions, "o", FOUND)
        figure.colorbar(panels[-1].images[0], label="dB")
    return figure


def draw_scene(axes: Axes, image: Array, limits: tuple[float, float] = (-5, 30)) -> None:
    """The magnitude in dB. A large scene is reduced by maxima, so that no target is lost."""
    rows, columns = image.shape
    size = np.abs(np.nan_to_num(image, posinf=0, neginf=0))
    for axis, length in enumerate(image.shape):
        size = np.maximum.reduceat(size, np.arange(0, length, -(-length // LONGEST)), axis)
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    axes.imshow(decibels(size), "gray", vmin=limits[0], vmax=limits[1], extent=extent)
    axes.set(
        xlabel="column (px)", ylabel="row (px)", aspect=1 if 0.2 < rows / columns < 5 else "auto"
    )


def mark(axes: Axes, positions: Array, symbol: str, colour: str, label: str = "") -> None:
    size = 9 if len(positions) < 100 else 4
    axes.plot(*positions.T[::-1], symbol, color=colour, fillstyle="none", ms=size, label=label)


def spikes_figure(scene: "Scene", runs: Mapping[str, "Pursuit"], view: ArrayLike) -> Plot:
    """A signal's samples, then each method's spikes, against the true targets."""
    figure = Plot(3.2 * (1 + len(runs)), 2.7)
    panels = figure.subplots(1, 1 + len(runs), sharex=True, sharey=True)
    stems = {"Samples |x|": (np.arange(len(scene.image)), np.abs(scene.image))}
    stems |= {f"{name}: |α|": (run.places, run.spikes) for name, run in runs.items()}
    colours = (NEUTRAL, *SOURCE_COLOURS)
    for axes, (title, (places, heights)), colour in zip(
        panels, stems.items(), colours, strict=False
    ):
        truth = (scene.positions[:, 0], 0, np.abs(scene.amplitudes))
        axes.vlines(*truth, color=SOURCE_COLOURS[3], linestyle="--", linewidth=1, label="truth")
        axes.vlines(places, 0, heights, color=colour, linewidth=2.5)
        axes.set(title=title, xlabel="position (px)", xlim=view, ylim=(0, None))
    panels[0].legend()
    return figure
