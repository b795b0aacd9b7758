"""WAV, FLAC and OGG, through soundfile."""

import re
from pathlib import Path

import numpy as np
import soundfile

from bsslab.io.data import Data, ReadError, Wishes
from bsslab.io.values import check_size, masked

SUBTYPES = {".wav": "FLOAT", ".flac": "PCM_24", ".ogg": "VORBIS"}
PEAK = 0.95
BLOCK = 2**16  # libsndfile's Vorbis encoder overflows its stack on long writes


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    with soundfile.SoundFile(path) as sound:
        # A recorder that streams leaves the greatest length in the header, which promises nothing.
        cut = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
        if (cut and int(cut[2]) < int(cut[1]) < 0x7FFF0000) or sound.frames > 2**62:
            raise ReadError("The header promises more sound than the file holds. Copy it again.")
        check_size((sound.channels, sound.frames), 8, wishes)
        values = sound.read(always_2d=True).T
        names = ["left", "right"] if sound.channels == 2 else []
        tags = sound.copy_metadata()
        return Data(masked(values, wishes), names, sample_rate=sound.samplerate, header=tags)


def write(paths: list[Path], data: Data) -> None:
    """A file per source. One gain, applied only if needed, keeps them all from clipping."""
    assert data.sample_rate
    sources, suffix = np.nan_to_num(data.values), data.paths[0].suffix.lower()
    sources *= PEAK / max(np.abs(sources).max(), PEAK)
    settings = {"subtype": SUBTYPES[suffix], "format": suffix[1:]}
    for path, source in zip(paths, sources, strict=True):
        with soundfile.SoundFile(path, "w", round(data.sample_rate), 1, **settings) as sound:
            for tag, text in data.header.items():
                if text and tag != "software":
                    setattr(sound, tag, text)
            for start in range(0, len(source), BLOCK):
                sound.write(source[start : start + BLOCK])
