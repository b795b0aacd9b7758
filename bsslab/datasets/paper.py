"""The experiments of Mohammad-Djafari and Ichir (2002), with the astronaut in Lena's place."""

import numpy as np

from bsslab.datasets.bundled import photos
from bsslab.datasets.mixtures import Mixture, mix, scene_noise

MIXINGS = {
    2: [[0.9088, 0.4928], [0.4172, 0.8702]],
    3: [[0.8211, 0.4053], [0.3769, 0.7997], [0.4287, 0.4428]],
}


def photo_pair(
    *names: str, channels: int = 2, snr: float = 30, size: int = 64, seed: int = 0
) -> Mixture:
    """Two real photos in grey levels from 0 to 255, in a simulated mixture with the paper's A."""
    if channels not in MIXINGS:
        raise ValueError(f"The paper's mixtures have 2 or 3 channels, not {channels!r}.")
    sources = 255 * photos(*names, size=size)
    return mix(sources, np.array(MIXINGS[channels]), snr, scene_noise(seed))
