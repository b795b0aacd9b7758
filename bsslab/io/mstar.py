"""MSTAR chips: a text header, then big-endian magnitudes and phases."""

import re
from pathlib import Path

import numpy as np

from bsslab.io.data import Data, Wishes
from bsslab.io.values import masked, stored


def read(path: Path, wishes: Wishes, kind: str) -> Data:
    with path.open("rb") as file:
        text = file.read(2**14).partition(b"[EndofPhoenixHeader]")[0].decode("latin-1")
    header = dict(re.findall(r"^(\w+)= *(.*)$", text, re.MULTILINE))
    offset = int(header["PhoenixHeaderLength"]) + int(header.get("native_header_length", 0))
    shape = (2, 1, int(header["NumberOfRows"]), int(header["NumberOfColumns"]))
    magnitude, phase = stored(path, offset, shape, ">f4")
    chip = masked(magnitude * np.exp(1j * phase), wishes)
    return Data(chip, [header.get("Polarization", "0")], header=header)
