"""Images, waveforms and sounds, sent as PNG and WAV bytes: far quicker than plotting marks."""

import wave
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from io import BytesIO

import ipywidgets as widgets
import numpy as np
from PIL import Image, ImageColor

from bsslab.arrays import TINY, Array
from bsslab.palette import NEUTRAL, SOURCE_COLOURS

GREYS = 240  # the rest of a PNG's palette holds the colours, and one transparent entry
CLEAR, PLAIN, FIRST_SOURCE = GREYS, GREYS + 1, GREYS + 2
PALETTE = bytes(np.repeat(np.linspace(0, 255, GREYS).astype(np.uint8), 3)) + bytes(
    level for colour in ("#000", NEUTRAL, *SOURCE_COLOURS) for level in ImageColor.getrgb(colour)
)
GAP, UNDERLINE = 6, 4


class Strip:
    """A captioned row of images or waveforms. Sources are underlined in their colour."""

    def __init__(self, caption: str, tile: int = 128, coloured: bool = True) -> None:
        self._tile, self._coloured = tile, coloured
        self._caption = widgets.HTML(escape(caption)).add_class("bsslab-caption")
        self._image = blank_picture()
        self._sounds = widgets.HBox()
        self.widget = widgets.VBox([self._caption, self._image, self._sounds])

    def show(
        self,
        signals: Array,
        caption: str | None = None,
        limits: Sequence[Sequence[float]] | Array | None = None,
    ) -> None:
        """Each signal spans its own range of values, unless `limits` gives a (low, high) each."""
        height = self._tile if signals.ndim > 2 else self._tile * 3 // 4
        canvas = np.full((height + UNDERLINE, len(signals) * (self._tile + GAP)), CLEAR, np.uint8)
        for index, signal in enumerate(signals):
            low, high = (signal.min(), signal.max()) if limits is None else limits[index]
            levels = ((signal - low) / (high - low + TINY)).clip(0, 1)
            ink = FIRST_SOURCE + index % len(SOURCE_COLOURS) if self._coloured else PLAIN
            tile = canvas[:, index * (self._tile + GAP) :][:, : self._tile]
            if signal.ndim == 1:
                tile[:height][waveform(levels, height, self._tile)] = ink
            else:
                tile[:height] = _resample((levels * (GREYS - 1)).astype(np.uint8), self._tile)
                tile[height:] = ink
        self._image.value = png_url(canvas)
        if caption is not None:
            self._caption.value = escape(caption)

    def offer_sound(self, signals: Array | None, rate: int) -> None:
        """Put a player under each waveform, or none."""
        self._sounds.layout.display = "none" if signals is None else None
        if signals is None:
            return
        sounds = [wav(signal, rate) for signal in signals]
        if not self._sounds.children:
            layout = {"width": f"{self._tile}px", "margin": f"0 {GAP}px 4px 0"}
            self._sounds.children = [
                widgets.Audio(value=sound, format="wav", autoplay=False, loop=False, layout=layout)
                for sound in sounds
            ]
        for player, sound in zip(self._sounds.children, sounds, strict=True):
            player.value = sound


def blank_picture() -> widgets.Image:
    clear = png_url(np.full((1, 1), CLEAR, np.uint8))
    image = widgets.Image(value=clear, format="url", layout={"align_self": "flex-start"})
    return image.add_class("bsslab-strip")


def png_url(indices: Array) -> bytes:
    """Plain bytes would go through a blob, which the browser paints some 15 ms later."""
    image, buffer = Image.fromarray(indices), BytesIO()
    image.putpalette(PALETTE)
    # Line drawings shrink well; noisy pictures do not, and the attempt costs milliseconds.
    image.save(buffer, "PNG", compress_level=int(indices.min() >= GREYS), transparency=CLEAR)
    return b"data:image/png;base64," + b64encode(buffer.getvalue())


def wav(signal: Array, rate: int) -> bytes:
    buffer = BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes((signal * (24000 / (np.abs(signal).max() + TINY))).astype(np.int16).data)
    return buffer.getvalue()


def _resample(image: Array, size: int) -> Array:
    rows, columns = (np.arange(size) * length // size for length in image.shape)
    return image[rows][:, columns]


def waveform(levels: Array, height: int, width: int) -> Array:
    """The pixels between the least and greatest sample of each column."""
    starts, heights = np.arange(width) * len(levels) // width, (1 - levels) * (height - 1)
    rows = np.arange(height)[:, None]
    top, bottom = np.minimum.reduceat(heights, starts), np.maximum.reduceat(heights, starts)
    return (rows >= np.floor(top)) & (rows <= np.ceil(bottom))
