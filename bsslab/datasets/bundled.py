"""Real photographs and voices that ship with the package. data/CREDITS.md gives their terms."""

import wave
from functools import lru_cache
from pathlib import Path

import numpy as np

from bsslab.arrays import Array

FOLDER = Path(__file__).parent / "data"
PHOTOS = ("astronaut", "camera", "text", "hubble", "brick", "cell", "grass", "gravel", "retina")
VOICES = ("novel", "cards", "numbers")
SAMPLE_RATE = 16000


def photos(*names: str, size: int = 128) -> Array:
    """Grey photographs between 0 and 1, as names × size × size."""
    return np.stack([_photo(_known(name, PHOTOS), size) for name in names or PHOTOS[:2]])


def voices(*names: str) -> Array:
    """Three seconds of speech at SAMPLE_RATE, as names × samples."""
    return np.stack([_voice(_known(name, VOICES)) for name in names or VOICES])


def _known(name: str, choices: tuple[str, ...]) -> str:
    if name not in choices:
        raise ValueError(f"There is no {name!r}. Choose from: {', '.join(choices)}.")
    return name


@lru_cache(maxsize=16)
def _photo(name: str, size: int) -> Array:
    from PIL import Image

    with Image.open(FOLDER / f"{name}.png") as image:
        return (
            np.asarray(image.convert("F").resize((size, size), Image.Resampling.BOX), float) / 255
        )


@lru_cache(maxsize=len(VOICES))
def _voice(name: str) -> Array:
    with wave.open(str(FOLDER / f"{name}.wav")) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 32768
    return samples - samples.mean()
