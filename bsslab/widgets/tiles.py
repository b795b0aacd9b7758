"""Any number of labelled images or waveforms, of any shape, with gaps where they are NaN."""

from collections.abc import Sequence
from html import escape

import ipywidgets as widgets
import numpy as np

from bsslab.arrays import TINY, Array
from bsslab.palette import SOURCE_COLOURS
from bsslab.widgets.lab import row
from bsslab.widgets.pictures import (
    CLEAR,
    FIRST_SOURCE,
    GREYS,
    PLAIN,
    UNDERLINE,
    blank_picture,
    png_url,
    wav,
    waveform,
)

SIDE, TRACE = 124, (52, 264)  # pixels
LOWEST_SOUND, LONGEST_SOUND = 3000, 20  # Hz, and seconds


class Tiles:
    """Like a Strip, but it wraps, keeps each image's proportions, and names every tile."""

    def __init__(self, coloured: bool) -> None:
        self._coloured, self._row = coloured, row()
        self._caption = widgets.HTML().add_class("bsslab-caption")
        self._tiles: list[_Tile] = []
        self.widget = widgets.VBox([self._caption, self._row])

    def show(
        self,
        caption: str,
        signals: Sequence[Array] | Array,
        labels: Sequence[str],
        rate: float | None = None,
    ) -> None:
        """With a rate that can be heard, each waveform gets a player."""
        self._tiles += [_Tile() for _ in range(len(signals) - len(self._tiles))]
        for index, (tile, signal, label) in enumerate(
            zip(self._tiles, signals, labels, strict=False)
        ):
            ink = FIRST_SOURCE + index % len(SOURCE_COLOURS) if self._coloured else PLAIN
            tile.show(np.squeeze(signal), label, ink, rate)
        self._row.children = [tile.widget for tile in self._tiles[: len(signals)]]
        self._caption.value = escape(caption)

    def clear(self) -> None:
        self.show("", [], [])


class _Tile:
    def __init__(self) -> None:
        self._label, self._image = widgets.HTML(), blank_picture()
        self._label.layout.margin = "0 2px"
        size = {"width": f"{TRACE[1]}px"}
        self.player = widgets.Audio(format="wav", autoplay=False, loop=False, layout=size)
        self.widget = widgets.VBox()

    def show(self, signal: Array, label: str, ink: int, rate: float | None) -> None:
        parts = [self._label, self._image]
        canvas = _trace(signal, ink) if signal.ndim == 1 else _picture(signal, ink)
        self._label.value, self._image.value = escape(label[:22]), png_url(canvas)
        if signal.ndim == 1 and rate and rate >= LOWEST_SOUND:
            sound = signal[: int(LONGEST_SOUND * rate)]
            self.player.value = wav(_filled(sound) - _filled(sound).mean(), round(rate))
            parts.append(self.player)
        self.widget.children = parts


def _filled(signal: Array) -> Array:
    known = np.isfinite(signal)
    return np.where(known, signal, signal[known].mean() if known.any() else 0)


def _trace(signal: Array, ink: int) -> Array:
    if len(signal) < 8 * TRACE[1]:  # so that neighbouring columns join up
        places = np.linspace(0, len(signal) - 1, 16 * TRACE[1])
        signal = np.interp(places, np.arange(len(signal)), signal)
    filled = _filled(signal)
    drawn = waveform((filled - filled.min()) / (np.ptp(filled) + TINY), *TRACE)
    drawn &= np.logical_or.reduceat(
        np.isfinite(signal), np.arange(TRACE[1]) * len(signal) // TRACE[1]
    )
    return np.where(drawn, ink, CLEAR).astype(np.uint8)


def _picture(image: Array, ink: int) -> Array:
    """Of a volume, the middle slice."""
    while image.ndim > 2:
        image = image[len(image) // 2]
    sides = (max(8, SIDE * length // max(image.shape)) for length in image.shape)
    image = image[np.ix_(*(np.arange(k) * n // k for k, n in zip(sides, image.shape, strict=True)))]
    low, high = np.quantile(filled := _filled(image), [0.002, 0.998])
    levels = ((filled - low) / (high - low + TINY)).clip(0, 1) * (GREYS - 1)
    canvas = np.where(np.isfinite(image), levels, CLEAR).astype(np.uint8)
    return np.pad(canvas, ((0, UNDERLINE), (0, 0)), constant_values=ink)
